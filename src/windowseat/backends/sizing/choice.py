"""Picks the window for a model on a machine."""

from dataclasses import dataclass
from typing import Literal

from windowseat.backends.sizing.machine import MIB, Machine
from windowseat.backends.sizing.shape import ModelShape, OllamaSettings
from windowseat.fitting.budget import COMFORTABLE_WINDOW, LEAST_WINDOW

# Coarse steps give the same window from day to day, though free memory wavers.
STEPS = tuple(LEAST_WINDOW * half // 2 << doubling for doubling in range(10) for half in (2, 3))
CPU_WINDOW = 8192  # a CPU takes minutes to read this much afresh
SPARE_RAM = 512 * MIB
SPARE_VRAM = {"ollama": 512 * MIB, "llama-server": 1024 * MIB}  # what each engine leaves free on a GPU


@dataclass(frozen=True)
class MemoryUse:
    """The bytes that loaded models hold."""

    vram: int = 0
    ram: int = 0

    def __add__(self, other: "MemoryUse") -> "MemoryUse":
        return MemoryUse(self.vram + other.vram, self.ram + other.ram)


@dataclass(frozen=True)
class WindowChoice:
    """The largest window for a model, and where the model then runs."""

    window: int
    place: Literal["gpu", "split", "cpu"]
    limit: Literal["trained", "memory", "speed"]  # what forbids a larger window
    fits: bool


def choose(
    shape: ModelShape, tuning: OllamaSettings, machine: Machine, own: MemoryUse, others: MemoryUse
) -> WindowChoice:
    """A model's own memory counts as free. Other models stay loaded, unless that would cramp this one."""
    beside, alone = (_choose(shape, tuning, machine, freed) for freed in (own, own + others))
    is_enough = beside.fits and beside.place == alone.place and beside.window >= min(alone.window, CPU_WINDOW)
    return beside if is_enough else alone


def step_under(window: float) -> int:
    """The largest step below `window`, or 0."""
    return max((step for step in STEPS if step < window), default=0)


def _choose(shape: ModelShape, tuning: OllamaSettings, machine: Machine, freed: MemoryUse) -> WindowChoice:
    kept_free = (SPARE_VRAM[tuning.engine] + tuning.overhead) * len(machine.gpus)
    all_vram = sum(gpu.total for gpu in machine.gpus) - kept_free
    vram = min(sum(gpu.free for gpu in machine.gpus) + freed.vram - kept_free, all_vram)
    ram = machine.ram.free + freed.ram - SPARE_RAM

    def largest(room: int, most: int) -> int:
        windows = [*(step for step in STEPS if step < most), most]
        return max((window for window in windows if shape.cost(window, tuning).total <= room), default=0)

    if shape.weights < (all_vram if machine.unified else vram):  # macOS pages other programs out to make room
        # To spill a layer or two is better than to fall below Ollama's own least window.
        fitting = largest(vram, shape.trained)
        window = min(max(fitting, COMFORTABLE_WINDOW), shape.trained)
        return WindowChoice(window, "gpu", "trained" if window == shape.trained else "memory", window == fitting)
    fitting = largest(ram + (freed.vram if machine.unified else max(vram, 0)), min(CPU_WINDOW, shape.trained))
    window = fitting or min(LEAST_WINDOW, shape.trained)
    place: Literal["split", "cpu"] = "split" if machine.gpus else "cpu"
    if window == shape.trained:
        return WindowChoice(window, place, "trained", bool(fitting))
    return WindowChoice(window, place, "speed" if window == CPU_WINDOW else "memory", bool(fitting))
