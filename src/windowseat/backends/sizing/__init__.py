"""The largest window that a machine holds. `shape` and `choice` are arithmetic; `machine` and `host` look around."""

from windowseat.backends.sizing.choice import CPU_WINDOW, Choice, Held, choose, step_under
from windowseat.backends.sizing.host import Host, find_host
from windowseat.backends.sizing.machine import GIB, MIB, Machine, Memory, read_machine
from windowseat.backends.sizing.shape import Cost, Shape, Tuning, read_shape

__all__ = [
    "CPU_WINDOW",
    "GIB",
    "MIB",
    "Choice",
    "Cost",
    "Held",
    "Host",
    "Machine",
    "Memory",
    "Shape",
    "Tuning",
    "choose",
    "find_host",
    "read_machine",
    "read_shape",
    "step_under",
]
