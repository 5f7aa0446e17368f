"""Finds the Ollama process behind an address.

A loopback port proves nothing: it may lead through a tunnel, or into a virtual machine as Docker Desktop's do.
Ollama's API tells neither its hardware nor its settings, so both are read from the process.
"""

import ipaddress
import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from windowseat.backends.sizing.machine import Machine, output_of, read_machine
from windowseat.backends.sizing.shape import ELEMENT_BYTES, Engine, OllamaSettings


@dataclass(frozen=True)
class Host:
    """The machine and the settings of an Ollama that runs here."""

    machine: Machine
    tuning: OllamaSettings


def find_host(url: str, engine: Engine) -> Host | None:
    """None unless the Ollama at `url` runs on this machine."""
    if (process := _ollama_at(url)) is None:
        return None
    environment = _environment(process)
    return Host(read_machine(process.pid, environment), read_settings(environment, engine))


def find_store(url: str) -> Path | None:
    """The folder of its models. None unless the Ollama at `url` runs on this machine."""
    if (process := _ollama_at(url)) is None:
        return None
    environment = _environment(process)
    return Path(environment.get("OLLAMA_MODELS") or Path(environment.get("HOME") or Path.home(), ".ollama", "models"))


def read_settings(environment: Mapping[str, str], engine: Engine) -> OllamaSettings:
    def text(name: str) -> str:
        return environment.get(f"OLLAMA_{name}", "").strip().strip("\"'").lower()

    def number(name: str) -> int:
        return int(text(name)) if text(name).isdecimal() else 0

    return OllamaSettings(
        window=number("CONTEXT_LENGTH"),
        slots=number("NUM_PARALLEL") or 1,
        cache_type=text("KV_CACHE_TYPE") if text("KV_CACHE_TYPE") in ELEMENT_BYTES else "f16",
        flash=text("FLASH_ATTENTION") not in ("0", "f", "false") if text("FLASH_ATTENTION") else None,
        overhead=number("GPU_OVERHEAD"),
        engine=engine,
    )


def _ollama_at(url: str) -> psutil.Process | None:
    address = urlsplit(url)
    return _ollama_on(address.port or 80) if _is_this_machine(address.hostname or "") else None


def _is_this_machine(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return address.is_loopback or address.is_unspecified


def _ollama_on(port: int) -> psutil.Process | None:
    processes = list(psutil.process_iter(["name", "cmdline"]))
    ollamas = {process: _listens(process, port) for process in processes if _serves_ollama(process)}
    if proven := next((process for process, listens in ollamas.items() if listens), None):
        return proven
    # A service or a container belongs to another user, whose sockets are hidden. A tunnel is usually our own.
    hidden = next((process for process, listens in ollamas.items() if listens is None), None)
    return hidden if hidden and not any(_listens(process, port) for process in processes) else None


def _serves_ollama(process: psutil.Process) -> bool:
    name = process.info["name"] or ""
    arguments = process.info["cmdline"] or ["serve"]
    return name.removesuffix(".exe") == "ollama" and not {"serve", "start"}.isdisjoint(arguments)


def _listens(process: psutil.Process, port: int) -> bool | None:
    """None if we may not look."""
    try:
        return any(c.status == psutil.CONN_LISTEN and c.laddr.port == port for c in process.net_connections("tcp"))
    except psutil.AccessDenied:
        return None
    except psutil.Error:
        return False


def _environment(process: psutil.Process) -> Mapping[str, str]:
    with suppress(psutil.Error):
        return process.environ()
    service = shlex.split(output_of("systemctl", "show", "--value", "--property=Environment", "ollama"))
    return dict(entry.partition("=")[::2] for entry in service) or os.environ
