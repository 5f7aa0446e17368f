"""Runs chat requests against a model server."""

from windowseat.engine.engine import Engine, Exchange

__all__ = ["Engine", "Exchange"]
