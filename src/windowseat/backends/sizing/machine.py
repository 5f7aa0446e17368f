"""The memory that this machine has for a model: its GPUs, and its RAM within a container's limit."""

import csv
import platform
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import psutil

MIB, GIB = 2**20, 2**30
ROOT = Path("/")
INTEGRATED = 2 * GIB  # an AMD GPU with no more than this is part of the CPU, and Ollama passes it over
HIP_VARIABLES = ("HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "CUDA_VISIBLE_DEVICES")  # the first that is set counts
# Where each version of cgroups keeps a limit, the use of it, and the prefix of its sums in memory.stat.
CGROUPS = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


@dataclass(frozen=True)
class Memory:
    """The bytes of one GPU, or of the RAM."""

    name: str
    total: int
    free: int


@dataclass(frozen=True)
class Machine:
    """The memory that a model can be loaded into."""

    ram: Memory
    gpus: tuple[Memory, ...] = ()
    unified: bool = False  # the GPU's memory is a share of the RAM


def read_machine(pid: int | None = None, environment: Mapping[str, str] = MappingProxyType({})) -> Machine:
    """As one process finds it, by default this one. That process's environment may hide GPUs."""
    system = psutil.virtual_memory()
    limits = [Memory("RAM", system.total, system.available), *_container_limits(pid)]
    tightest = min(limits, key=lambda limit: limit.total)
    ram = Memory(tightest.name, tightest.total, min(limit.free for limit in limits))
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return Machine(ram, (_apple(ram),), unified=True)
    return Machine(ram, tuple(_nvidia(environment.get("CUDA_VISIBLE_DEVICES"))) or _amd(environment))


def output_of(*argv: str) -> str:
    """Empty if the command is missing or fails."""
    try:
        return subprocess.run(argv, capture_output=True, check=True, timeout=10, errors="replace").stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def _nvidia(visible: str | None) -> Iterator[Memory]:
    query = "--query-gpu=index,uuid,name,memory.total,memory.free"
    lines = output_of("nvidia-smi", query, "--format=csv,noheader,nounits").splitlines()
    wanted = _names(visible or "")
    for row in csv.reader(lines, skipinitialspace=True):
        with suppress(ValueError):  # a warning, or "[N/A]" from a GPU with no memory of its own
            index, uuid, name, total, free = row
            if visible is None or index in wanted or uuid.startswith(tuple(wanted)):
                yield Memory(name, int(total) * MIB, int(free) * MIB)


def _amd(environment: Mapping[str, str]) -> tuple[Memory, ...]:
    """ROCm's runtime picks among all cards, and HIP then numbers those anew and picks again."""
    devices = [file.parent for file in ROOT.glob("sys/class/drm/card*/device/mem_info_vram_total")]
    devices.sort(key=lambda device: (len(device.parent.name), device))
    by_hip = next(filter(None, map(environment.get, HIP_VARIABLES)), None)
    choices = list(filter(None, [environment.get("ROCR_VISIBLE_DEVICES"), by_hip]))
    for choice in choices:
        devices = _picked(devices, _names(choice))
    cards = [card for device in devices for card in _amd_card(device) if card.total > INTEGRATED]
    by_vulkan = [name for name in _names(environment.get("GGML_VK_VISIBLE_DEVICES", "")) if name.isdecimal()]
    if by_vulkan and not choices:  # Vulkan has numbers of its own, so it may mean any of them
        return tuple(sorted(cards, key=lambda card: card.free)[: len(by_vulkan)])
    return tuple(cards)


def _picked(devices: Sequence[Path], names: Sequence[str]) -> list[Path]:
    """By number or by UUID."""
    known = {str(at): device for at, device in enumerate(devices)}
    for device in devices:
        with suppress(OSError):
            known[f"GPU-{(device / 'unique_id').read_text().strip()}"] = device
    return list(dict.fromkeys(known[name] for name in names if name in known))


def _amd_card(device: Path) -> Iterator[Memory]:
    with suppress(OSError, ValueError):
        total, used = (int((device / f"mem_info_vram_{name}").read_text()) for name in ("total", "used"))
        yield Memory(f"AMD GPU ({device.parent.name})", total, total - used)


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


def _apple(ram: Memory) -> Memory:
    chosen = int(output_of("sysctl", "-n", "iogpu.wired_limit_mb") or 0) * MIB
    share = chosen or (ram.total * 2 // 3 if ram.total <= 32 * GIB else ram.total * 3 // 4)
    return Memory("Apple unified memory", share, min(share, ram.free))


def _container_limits(pid: int | None) -> Iterator[Memory]:
    """A limit may be set on the process's own group or on any above it."""
    with suppress(OSError):
        for line in (ROOT / f"proc/{pid or 'self'}/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller in CGROUPS:
                group = Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError, KeyError):  # no such group in here, or "max"
                        yield _limit(ROOT / "sys/fs/cgroup" / controller / folder, *CGROUPS[controller])


def _limit(group: Path, limit_file: str, usage_file: str, prefix: str) -> Memory:
    limit = int((group / limit_file).read_text())
    usage = int((group / usage_file).read_text())
    stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    cached_files = int(stat[f"{prefix}active_file"]) + int(stat[f"{prefix}inactive_file"])
    return Memory("RAM (container limit)", limit, max(limit - usage + cached_files, 0))
