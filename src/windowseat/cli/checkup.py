"""What `doctor` finds. It loads no model, and sends none a prompt."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from windowseat.backends.fleet import Fleet
from windowseat.backends.ollama import Ollama, OllamaModel
from windowseat.backends.ollama_window import WindowForecast
from windowseat.backends.remote import RemoteModel
from windowseat.backends.sizing import CPU_WINDOW, Host, find_host, read_machine
from windowseat.backends.upstream import Model, Upstream
from windowseat.conversation import ChatRequest, Json, Message, Prompt, arrange
from windowseat.errors import InvalidRequest, WindowseatError
from windowseat.fitting.budget import COMFORTABLE_WINDOW, LEAST_RESERVE, LEAST_WINDOW, Budget
from windowseat.settings import Settings
from windowseat.tokens import Estimate, Meter

PATIENCE = 30  # seconds, for each answer
WHY = {
    "setting": "set in Windowseat",
    "model": "set in the Modelfile",
    "server": "the server's own",
    "trained": "the trained maximum",
    "memory": "the most that memory holds",
    "speed": "a CPU reads more too slowly",
    "unlimited": "hosted, so not trimmed until it refuses",
}
SAVE_MEMORY = "Close other programs, or use a smaller model or quantisation."
QUANTISE = " OLLAMA_FLASH_ATTENTION=1 with OLLAMA_KV_CACHE_TYPE=q8_0 halves the cache."


@dataclass
class Checkup:
    """One run of `doctor` over all upstreams."""

    settings: Settings
    wanted: str  # a pattern for the models to look at
    system: str | None
    problems: list[Json] = field(default_factory=list)

    async def run(self) -> Json:
        async with aclosing(Fleet(self.settings)) as fleet:
            upstreams = [await self._upstream(fleet, name) for name in fleet.servers]
        if self.wanted and not self.problems and not any(upstream["models"] for upstream in upstreams):
            self._note("error", self.wanted, "No upstream has such a chat model.", "Leave the name out to see all.")
        return {"version": 1, "hardware": asdict(read_machine()), "upstreams": upstreams, "problems": self.problems}

    async def _upstream(self, fleet: Fleet, name: str) -> Json:
        found: Json = {"name": name, "reached": False, **dict.fromkeys(["url", "kind", "hosted", "host"]), "models": []}
        try:
            upstream = await fleet.upstream(name)
            found.update(url=upstream.api.address, kind=upstream.server.kind, hosted=upstream.server.hosted)
            with upstream.api.reachable():
                names = [entry["name"] for entry in await asyncio.wait_for(upstream.listing(), PATIENCE)]
            host = (
                find_host(upstream.api.address, await upstream.api.engine()) if isinstance(upstream, Ollama) else None
            )
        except WindowseatError as error:
            self._fail(name, error)
            return found
        self._judge_server(name, upstream, host, names)
        for its_name in names:
            if _matches(its_name, [self.wanted or "*"]) and _matches(its_name, upstream.server.models or ["*"]):
                try:
                    with upstream.api.reachable():
                        model = await asyncio.wait_for(self._model(upstream, its_name, host), PATIENCE)
                    if model:
                        found["models"].append(model)
                except WindowseatError as error:
                    self._fail(its_name, error)
        return found | {"reached": True, "host": host and asdict(host)}

    def _judge_server(self, name: str, upstream: Upstream, host: Host | None, models: list[str]) -> None:
        server = upstream.server
        if not models:
            remedy = "Get one with `ollama pull`." if server.kind == "ollama" else "Load one on the server."
            self._note("warning", name, "It has no models.", remedy)
        if server.kind == "ollama" and not (host or server.window or server.hosted):
            problem = "This Ollama runs elsewhere, or in a virtual machine, so its memory cannot be measured."
            self._note("warning", name, problem, "Its own window applies. For a larger one, set --window.")

    async def _model(self, upstream: Upstream, name: str, host: Host | None) -> Json | None:
        model = await upstream.model(name)
        request = ChatRequest(name, arrange([Message.of("user", ".")]))
        if isinstance(model, OllamaModel):
            if not model.chats:
                return None
            found = self._on_ollama(name, await model.window.forecast(upstream.server.window, host), host)
            found["counting"] = "vocabulary" if model.vocabulary else "estimate"
            tokens = self._system_tokens(Meter(model.vocabulary.count if model.vocabulary else Estimate()))
        else:
            assert isinstance(model, RemoteModel)
            found, tokens = await self._on_another(model, request)
        self._judge_window(name, found["window"])
        return {"name": name} | found | {"room": self._room(model, request, found["window"], tokens)}

    def _on_ollama(self, name: str, forecast: WindowForecast, host: Host | None) -> Json:
        window, choice, cost, runner = forecast.window, forecast.choice, forecast.cost, forecast.runner
        if choice and host and window:
            saving = SAVE_MEMORY + (QUANTISE if host.tuning.cache_type == "f16" else "")
            if choice.place == "split" and choice.fits:
                self._note("warning", name, "Its weights do not fit the free VRAM, so it will be slow.", SAVE_MEMORY)
            elif not choice.fits:
                self._note("warning", name, f"It does not fit free memory at a window of {choice.window}.", saving)
            elif window > choice.window and choice.limit == "memory":
                remedy = f"Set {choice.window}, or leave the window unset."
                self._note("warning", name, f"A window of {window} is more than free memory holds.", remedy)
            elif window < choice.window and forecast.source == "server":
                problem = f"OLLAMA_CONTEXT_LENGTH holds it to {window}, though {choice.window} would fit."
                self._note("warning", name, problem, "Unset that for Ollama, or set --window.")
            if runner and choice.place == "gpu" and not runner.vram:
                remedy = f"Look for the GPU in Ollama's log. Until it is used, the window is {CPU_WINDOW} at most."
                self._note("warning", name, "Ollama runs it on the CPU, though there is a GPU.", remedy)
        why = WHY[choice.limit if choice and forecast.source == "hardware" else forecast.source]
        return {
            "server_window": forecast.server_window,
            "window": window,
            "window_source": forecast.source,
            "why": why if window else "Ollama tells it once the model is loaded",
            "memory": cost and asdict(cost) | {"total": cost.total, "place": choice and choice.place},
            "loaded": runner and asdict(runner),
        }

    async def _on_another(self, model: RemoteModel, request: ChatRequest) -> tuple[Json, int]:
        found: Json = dict.fromkeys(["server_window", "window", "memory", "loaded"])
        found.update(window_source="server", why="the server tells it once the model is loaded", counting="estimate")
        tokens = self._system_tokens(Meter(Estimate()))
        if not await _is_loaded(model):
            return found, tokens
        resolved, source = await RemoteModel.resolve(model, request, model.upstream.server.window)
        window = None if source == "unlimited" else resolved.window
        found.update(server_window=await model.reported_window(), window=window, window_source=source, why=WHY[source])
        prompt = Prompt((Message.of("system", self.system or "."), *request.conversation.messages))
        if not model.hosted and (counted := await model.count(request, prompt)):
            return found | {"counting": "server"}, counted.tokens
        return found, tokens

    def _system_tokens(self, meter: Meter) -> int:
        return meter.prompt_frame + meter.message(Message.of("system", self.system or ""))

    def _judge_window(self, name: str, window: int | None) -> None:
        if window and window < COMFORTABLE_WINDOW:
            is_refused = window < LEAST_WINDOW
            problem = f"A window of {window} " + ("cannot hold a chat." if is_refused else "leaves little for memory.")
            remedy = f"Raise it to {COMFORTABLE_WINDOW} or more, or use a model that allows that."
            self._note("error" if is_refused else "warning", name, problem, remedy)

    def _room(self, model: Model, request: ChatRequest, window: int | None, system: int) -> Json | None:
        if self.system is None or not window or window < LEAST_WINDOW:
            return None
        reserve = Budget(window, thinking=model.thinks(request)).reserve
        left = min(window - reserve, model.upstream.server.max_input_tokens or window) - system
        problem = f"The system prompt takes {system} of its {window} tokens"
        remedy = "Shorten it, give it tiers, or raise the window."
        if system + LEAST_RESERVE >= window:
            self._note("error", model.name, f"{problem}, so every request would be refused.", remedy)
        elif left < system:
            self._note("warning", model.name, f"{problem}, more than is left for the chat.", remedy)
        return {"system": system, "reserve": reserve, "left": max(left, 0)}

    def _fail(self, about: str, error: WindowseatError) -> None:
        """Our own messages give the cause and then the remedy. A server's may give only the cause."""
        problem, _, remedy = str(error).partition(". ")
        has_remedy = isinstance(error, InvalidRequest) or error.code != "upstream_error"
        if remedy and has_remedy:
            self._note("error", about, f"{problem}.", remedy)
        else:
            self._note("error", about, str(error), "See that the address is right, and read the server's log.")

    def _note(self, level: Literal["error", "warning"], about: str, problem: str, remedy: str) -> None:
        self.problems.append({"level": level, "about": about, "problem": problem, "remedy": remedy})


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(form, pattern) for form in (name, name.removesuffix(":latest")) for pattern in patterns)


async def _is_loaded(model: RemoteModel) -> bool:
    """LM Studio and llama.cpp's router load on demand, and the router does so when asked for a window."""
    if model.upstream.server.kind == "lmstudio":
        return await model.reported_window() is not None
    if model.upstream.server.kind == "llama.cpp":
        states = [entry.get("status") or {} for entry in await model.upstream.entries() if entry["id"] == model.name]
        return all(state.get("value", "loaded") == "loaded" for state in states)
    return True
