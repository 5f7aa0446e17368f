"""Runs chat requests against a model server."""

from windowseat.engine.engine import Engine, PendingReply

__all__ = ["Engine", "PendingReply"]
