"""The window of one model on Ollama. Each change reloads the model, so the window only grows."""

import asyncio
import logging
import re
import time
from dataclasses import dataclass, replace

from windowseat.backends.ollama_api import OllamaApi
from windowseat.backends.sizing import (
    CPU_WINDOW,
    GIB,
    Footprint,
    Host,
    MemoryUse,
    ModelShape,
    OllamaSettings,
    WindowChoice,
    choose,
    find_host,
    step_under,
)
from windowseat.conversation import ChatRequest, Json, Prompt
from windowseat.errors import UpstreamError
from windowseat.fitting.budget import COMFORTABLE_WINDOW, LEAST_WINDOW
from windowseat.wire.fields import without
from windowseat.wire.ollama import write_request

log = logging.getLogger("windowseat")

OUT_OF_MEMORY = re.compile(r"memory|allocat|resource limitations|signal: killed", re.IGNORECASE)
DEFAULT_BY_VRAM = {47 * GIB: 262_144, 23 * GIB: 32_768}
JUST_USED = 1.0  # seconds. An agent's next step comes sooner, and need not ask whether its model is still loaded.


@dataclass(frozen=True)
class Runner:
    """A loaded model, as /api/ps tells of it."""

    window: int
    size: int
    vram: int

    @property
    def held(self) -> MemoryUse:
        return MemoryUse(self.vram, self.size - self.vram)


@dataclass(frozen=True)
class WindowForecast:
    """What a first request would bring about. None stands for what cannot be known without a load."""

    window: int | None
    source: str
    server_window: int | None
    choice: WindowChoice | None
    cost: Footprint | None
    runner: Runner | None


class WindowSizer:
    """Chooses one model's window, and checks the choice by loading it."""

    def __init__(self, api: OllamaApi, name: str, shown: Json, shape: ModelShape | None, hosted: bool) -> None:
        info = shown.get("model_info") or {}
        configured = re.search(r"^num_ctx +(\d+)$", shown.get("parameters") or "", re.MULTILINE)
        self._api = api
        self._name = name
        self._weights = _weights(shown)
        self._shape = shape
        self._hosted = hosted
        self._trained: int | None = info.get(f"{info.get('general.architecture')}.context_length")
        self._configured = int(configured[1]) if configured else 0
        self._lock = asyncio.Lock()
        self._is_sizable = shape is not None and not hosted
        self._planned = 0  # what the arithmetic last allowed
        self._sized = 0  # what then did load
        self._last_used = 0, -JUST_USED  # the window that the last reply left loaded, and when
        self._held = 0  # the largest other window that did

    async def choose(self, request: ChatRequest, setting: int | None) -> tuple[int, str]:
        """The window for a request, and where it came from."""
        given = {"setting": setting, "request": request.window, "model": self._configured}
        found = next(((window, source) for source, window in given.items() if window), None)
        window, source = found or await self._by_default(request)
        if (held := max(self._held, self._sized)) > window and source != "model":
            window = held
            source = "held"
        return self._clamped(window, source)

    async def loaded(self) -> int | None:
        """The window that the model is loaded with now, or 0. None if the server does not tell."""
        window, since = self._last_used
        if time.monotonic() - since < JUST_USED:
            return window
        try:
            runner, _ = await self._runners()
        except UpstreamError:  # a gateway may pass on the chat routes alone
            return None
        return (runner.window or None) if runner else 0

    def note_use(self, window: int) -> None:
        self._last_used = window, time.monotonic()

    def hold(self, window: int) -> None:
        if window != self._sized:
            self._held = max(self._held, window)

    async def forecast(self, setting: int | None, host: Host | None) -> WindowForecast:
        """As `choose`, but it loads nothing."""
        own, others = (None, MemoryUse()) if self._hosted else await self._runners()
        choice = self._plan(host, own, others) if host and self._is_sizable else None
        default = self._trained if self._hosted else _default_on(host) if host else own and own.window
        sized = choice.window if choice and host and not host.tuning.window else None
        known = {"setting": setting, "model": self._configured, "hardware": sized, "server": default}
        window, source = next((self._clamped(w, source) for source, w in known.items() if w), (None, "server"))
        server_window = self._clamped(self._configured or default or 0, "server")[0] or None
        cost = self._shape.cost(window, host.tuning if host else OllamaSettings()) if self._shape and window else None
        return WindowForecast(window, source, server_window, choice, cost, own)

    def _clamped(self, window: int, source: str) -> tuple[int, str]:
        return (self._trained, "trained") if self._trained and window > self._trained else (window, source)

    async def _by_default(self, request: ChatRequest) -> tuple[int, str]:
        async with self._lock:
            if self._is_sizable and not (self._sized and (await self._runners())[0]):
                self._sized = await self._size(request)
                self._is_sizable = bool(self._sized)
        if self._sized:
            return self._sized, "hardware"
        if self._held:
            return self._held, "held"
        if self._hosted and self._trained:
            return self._trained, "server"
        if (runner := await self._load(request)) and runner.window:
            return runner.window, "server"
        raise UpstreamError(f"Ollama does not report the window of {self._name}. Set it with --window.")

    async def _size(self, request: ChatRequest) -> int:
        """Loads the model with the largest window that fits. 0 leaves the choice to the server."""
        host = await asyncio.to_thread(find_host, self._api.address, await self._api.engine())
        if host is None or host.tuning.window:
            return 0
        choice = self._plan(host, *await self._runners())
        # Unless there is more room than last time, what was learned then still holds.
        window = choice.window if choice.window > self._planned else self._sized
        while window > self._held:
            smaller = await self._try(replace(request, window=window), window, choice, host)
            if smaller in (0, window):
                window = smaller
                break
            log.info("%s does not fit memory with a window of %d. Trying %d.", self._name, window, smaller)
            window = smaller
        self._planned = choice.window
        return window

    def _plan(self, host: Host, own: Runner | None, others: MemoryUse) -> WindowChoice:
        assert self._shape
        choice = choose(self._shape, host.tuning, host.machine, own.held if own else MemoryUse(), others)
        if own and own.vram >= own.size and own.window >= choice.window and not self._shape.mlx:  # proven to fit
            return replace(choice, window=own.window, place="gpu", fits=True)
        return choice

    async def _try(self, request: ChatRequest, window: int, choice: WindowChoice, host: Host) -> int:
        """The same window if it loads as planned, or else the one to try next."""
        assert self._shape
        try:
            runner = await self._load(request)
        except UpstreamError as error:
            if not OUT_OF_MEMORY.search(str(error)):
                raise
            if window > LEAST_WINDOW:
                return max(step_under(window // 2 + 1), LEAST_WINDOW)
            cause = f"{self._name} does not fit memory even with a window of {window}: {error}"
            raise UpstreamError(f"{cause}. Close other programs, or use a smaller model.", error.status) from None
        if runner is None or not runner.vram:
            return min(window, CPU_WINDOW)
        if not host.machine.gpus:  # Ollama uses a GPU that we cannot measure
            return 0
        if runner.vram >= runner.size or choice.place != "gpu":
            return window
        # All but the weights grows with the window.
        share = (runner.vram - self._shape.weights) / max(runner.size - self._shape.weights, 1)
        return min(max(step_under(window * share), COMFORTABLE_WINDOW), window)

    async def _load(self, request: ChatRequest) -> Runner | None:
        loading = replace(request, stream=False, extra=without(request.extra, "keep_alive"))  # 0 would unload it
        await self._api.call("/api/chat", write_request(loading, Prompt(())))
        return (await self._runners())[0]

    async def _runners(self) -> tuple[Runner | None, MemoryUse]:
        """This model's runner, and what all the others hold."""
        loaded = (await self._api.call("/api/ps")).get("models") or ()
        # Models made from the same weights share a runner, which keeps the name that it was loaded by.
        own = [entry for entry in loaded if entry["name"].lower() == self._name.lower()]
        own += [entry for entry in loaded if _weights(entry) == self._weights]
        others = sum((_runner(entry).held for entry in loaded if entry not in own[:1]), MemoryUse())
        return _runner(own[0]) if own else None, others


def _default_on(host: Host) -> int:
    vram = sum(gpu.total - host.tuning.overhead for gpu in host.machine.gpus)
    return host.tuning.window or next((window for least, window in DEFAULT_BY_VRAM.items() if vram >= least), 4096)


def _runner(entry: Json) -> Runner:
    return Runner(*(entry.get(key) or 0 for key in ("context_length", "size", "size_vram")))


def _weights(entry: Json) -> Json:
    return without(entry.get("details") or {}, "parent_model")
