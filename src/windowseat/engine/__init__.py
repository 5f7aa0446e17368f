"""Runs chat requests against a model server."""

from windowseat.engine.engine import Engine, Reply

__all__ = ["Engine", "Reply"]
