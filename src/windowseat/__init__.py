"""Fits every chat request into the window that a local model really has.

The names below are the public interface. Every module inside the package is private.
"""

from windowseat.errors import ContextOverflow, InvalidRequest, WindowseatError
from windowseat.library import Fitted, fit

__all__ = ["ContextOverflow", "Fitted", "InvalidRequest", "WindowseatError", "fit"]
