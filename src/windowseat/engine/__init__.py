"""Runs chat requests against a model server. `Engine.chat` is the place to start reading."""

from windowseat.engine.engine import Engine
from windowseat.engine.turn import Turn

__all__ = ["Engine", "Turn"]
