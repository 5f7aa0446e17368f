"""Fits every chat request into the window that a local model really has.

The names below are the public interface. Every module inside the package is private.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from windowseat.errors import ContextOverflow, InvalidRequest, NotFound, WindowseatError
from windowseat.library.fit import Fitted, fit

# ONNX Runtime reads this once, as it loads. Without it, it keeps a device id and sends events to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "AsyncWindowseat",
    "ContextOverflow",
    "Fitted",
    "InvalidRequest",
    "NotFound",
    "Reply",
    "Windowseat",
    "WindowseatError",
    "fit",
]

if TYPE_CHECKING:
    from windowseat.library.blocking import Windowseat
    from windowseat.library.seat import AsyncWindowseat, Reply
else:

    def __getattr__(name: str) -> object:
        """These load the engine, which `fit` does without."""
        if name not in __all__:
            raise AttributeError(f"module 'windowseat' has no attribute {name!r}")
        return getattr(import_module("windowseat.library.blocking"), name)
