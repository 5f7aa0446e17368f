"""Runs chat requests against a model server."""

from windowseat.engine.engine import Engine
from windowseat.engine.fitted import PendingReply

__all__ = ["Engine", "PendingReply"]
