"""The largest window that a machine holds. `shape` and `choice` are arithmetic; `machine` and `host` look around."""

from windowseat.backends.sizing.choice import CPU_WINDOW, MemoryUse, WindowChoice, choose, step_under
from windowseat.backends.sizing.host import Host, find_host, find_store
from windowseat.backends.sizing.machine import GIB, MIB, Machine, Memory, read_machine
from windowseat.backends.sizing.shape import (
    Engine,
    Footprint,
    ModelShape,
    OllamaSettings,
    has_rewindable_cache,
    read_shape,
)

__all__ = [
    "CPU_WINDOW",
    "GIB",
    "MIB",
    "Engine",
    "Footprint",
    "Host",
    "Machine",
    "Memory",
    "MemoryUse",
    "ModelShape",
    "OllamaSettings",
    "WindowChoice",
    "choose",
    "find_host",
    "find_store",
    "has_rewindable_cache",
    "read_machine",
    "read_shape",
    "step_under",
]
