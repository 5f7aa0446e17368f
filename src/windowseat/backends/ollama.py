"""Models on an Ollama server: their windows, and what a prompt costs on them."""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from cachetools import LRUCache

from windowseat.backends.ollama_api import OllamaApi
from windowseat.backends.ollama_store import stored_vocabulary
from windowseat.backends.ollama_window import WindowSizer
from windowseat.backends.profiles import profile_of
from windowseat.backends.sizing import Engine, ModelShape, has_rewindable_cache, read_shape, safetensors
from windowseat.backends.template import Template, learn_frames, measure_frames
from windowseat.backends.upstream import SENSES, Measure, Model, Parts, Upstream, correct_estimate
from windowseat.conversation import ChatRequest, Json, Message, Prompt
from windowseat.errors import UpstreamError
from windowseat.settings import Server
from windowseat.tokens import Estimate, Meter
from windowseat.tokens.vocabulary import Vocabulary, read_vocabulary
from windowseat.wire.completions import as_generate
from windowseat.wire.ollama import unsent, write_request
from windowseat.wire.think import OPEN
from windowseat.wire.transcript import Frames
from windowseat.wire.translate import perceived

RECHECK_AFTER = 5.0  # seconds; `ollama create` can change a model under its name
MODELS_HELD = 8  # a large vocabulary takes 100 MB
TEMPLATES_LAST = 15 * 60  # seconds. A template may print the date, which changes on a quarter hour in every zone.

Think = bool | str | None


@dataclass(frozen=True)
class Phi3Measure(Measure):
    """A count from before it is known whether the server strips the white space after control tokens."""

    if_stripped: int


class Ollama(Upstream):
    """An Ollama server."""

    api: OllamaApi

    def __init__(self, server: Server, key: str) -> None:
        super().__init__(server, key)
        self.api = OllamaApi(server.url.removesuffix("/v1").removesuffix("/api"), key, bool(server.hosted))
        self._models: LRUCache[str, OllamaModel] = LRUCache(MODELS_HELD)
        self._reading = asyncio.Lock()

    async def listing(self) -> list[Json]:
        return list((await self.api.call("/api/tags")).get("models") or ())

    async def offers(self, name: str) -> bool:
        return bool(await self._entry(full_name(name)))

    async def embed(self, name: str, texts: list[str]) -> list[list[float]]:
        return list((await self.api.call("/api/embed", {"model": name, "input": texts}))["embeddings"])

    async def model(self, name: str) -> "OllamaModel":
        name = full_name(name)
        if (known := self._models.get(name)) and time.monotonic() - known.checked < RECHECK_AFTER:
            return known
        if known and known.modified and known.modified == (await self._entry(name)).get("modified_at"):
            known.checked = time.monotonic()  # the list comes far sooner than /api/show, which opens the weights
            return known
        shown = await self.api.call("/api/show", {"model": name})
        async with self._reading:
            model = self._models.get(name)
            if model is None or model.modified != shown.get("modified_at"):
                model = self._models[name] = await self._read(name, shown)
        return model

    async def _entry(self, name: str) -> Json:
        return next((entry for entry in await self.listing() if entry["name"].lower() == name.lower()), {})

    async def _read(self, name: str, shown: Json) -> "OllamaModel":
        verbose = await self.api.call("/api/show", {"model": name, "verbose": True})
        info = verbose.get("model_info") or {}
        entry = await self._entry(name)
        if _is_safetensors(shown):
            shape = safetensors.read_shape(info, verbose.get("tensors") or (), entry.get("size", 0))
            vocabulary = await asyncio.to_thread(stored_vocabulary, self.api.address, entry.get("digest", ""))
        else:
            shape = read_shape(info, entry.get("size", 0))
            vocabulary = await asyncio.to_thread(read_vocabulary, info)
        return OllamaModel(self, name, shown, vocabulary, shape if entry else None, await self.api.engine())


def _is_safetensors(shown: Json) -> bool:
    return (shown.get("details") or {}).get("format") == "safetensors"


def _dropped_bos(shown: Json, vocabulary: Vocabulary | None, engine: Engine) -> str:
    """What Ollama takes off the front of a rendered prompt, since the tokenizer will put it back."""
    if engine == "ollama" or _is_safetensors(shown) or not (vocabulary and vocabulary.adds_bos):
        return ""
    has_renderer = shown.get("renderer") or "\nRENDERER " in (shown.get("modelfile") or "")
    return vocabulary.bos if has_renderer else "<bos>"


def full_name(name: str) -> str:
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


class OllamaModel(Model):
    """A model on Ollama, whose window we set and whose prompts we count."""

    def __init__(
        self,
        upstream: Ollama,
        name: str,
        shown: Json,
        vocabulary: Vocabulary | None,
        shape: ModelShape | None,
        engine: Engine,
    ) -> None:
        info = shown.get("model_info") or {}
        architecture = info.get("general.architecture", "")
        parameters = dict(re.findall(r"^(\w+) +(\d+)$", shown.get("parameters") or "", re.MULTILINE))
        self.name = name
        self.modified = shown.get("modified_at")
        self.checked = time.monotonic()
        self.upstream = upstream
        self.hosted = bool(upstream.server.hosted or shown.get("remote_host")) or name.endswith((":cloud", "-cloud"))
        self.rewinds = (safetensors.has_rewindable_cache if _is_safetensors(shown) else has_rewindable_cache)(info)
        self._api = upstream.api
        self.vocabulary = vocabulary
        self._estimate = Estimate()
        self._system: str = shown.get("system") or ""
        self._capabilities: list[str] = shown.get("capabilities") or []
        self.lacks = SENSES - set(self._capabilities or SENSES)
        self._profile = profile_of(architecture, name)
        self._num_predict = int(parameters.get("num_predict", 0))
        self.chats = "completion" in self._capabilities or not self._capabilities
        self.window = WindowSizer(upstream.api, name, shown, shape, self.hosted)
        self._excess = 0  # what the server counts beyond us
        self._image_excess = 0  # and for each image
        self._renders = not self.hosted
        self._trusted = True
        self._count = vocabulary.count if vocabulary else self._estimate
        self._dropped_bos = _dropped_bos(shown, vocabulary, engine)
        # llama.cpp goes by the name inside the weights, which Ollama does not show. The first reply tells.
        self._strips: bool | None = None if architecture == "phi3" else False
        self._meters: dict[tuple[bool, Think], Meter] = {}
        self._templates: dict[tuple[bool, Think], Template] = {}
        self._default_systems: dict[Think, str] = {}
        self._frames: Frames | None = None
        self._period = 0.0

    async def resolve(self, request: ChatRequest, setting: int | None) -> tuple[ChatRequest, str]:
        if request.dialect in ("anthropic", "responses") and "thinking" not in self._capabilities:
            request = replace(request, think=None)  # coding agents ask every model to think
        elif request.think and "thinking" not in (self._capabilities or ["thinking"]):
            warning = f"{self.name} cannot think, so the request went without that."
            request = replace(request, think=None, warnings=(*request.warnings, warning))
        window, source = await self.window.choose(request, setting)
        request = replace(request, window=window, max_tokens=request.max_tokens or self._num_predict or None)
        if (period := time.time() // TEMPLATES_LAST) != self._period:
            self._period = period
            self._templates = {}
            self._default_systems = {}
        # The model's own prompt would be dropped as soon as we add notes.
        if request.conversation.system is None and (system := self._system or await self._default_system(request)):
            request = replace(request, conversation=replace(request.conversation, system=Message.of("system", system)))
        return request, source

    async def loaded_window(self) -> int | None:
        return None if self.hosted else await self.window.loaded()

    async def _default_system(self, request: ChatRequest) -> str:
        if request.think not in self._default_systems:
            bare = await self._template(request, False)
            with_system = await self._template(request, True)
            self._default_systems[request.think] = bare.default_system(with_system)
        return self._default_systems[request.think]

    def thinks(self, request: ChatRequest) -> bool:
        return self._parses_thinking(request) or (self._profile.opens_think and request.think is not False)

    def _parses_thinking(self, request: ChatRequest) -> bool:
        return "thinking" in self._capabilities and request.think is not False

    async def meter(self, request: ChatRequest) -> Meter:
        with_tools = bool(request.conversation.tools)
        if (key := (with_tools, request.think)) not in self._meters:
            meter = Meter(self._count, image=self._profile.image, lacks=self.lacks)
            if self.vocabulary:
                meter = await measure_frames(meter, partial(self._render, request), with_tools)
            self._meters[key] = meter
        return self._meters[key]

    async def measure(self, request: ChatRequest, prompt: Prompt, predicted: int) -> Measure:
        prompt = perceived(prompt, self.lacks)
        template = await self._template(request, prompt.messages[0].role == "system")
        rendered = template.render(prompt) or await self._render(request, prompt)
        opened = self.thinks(request) if rendered is None else rendered.rstrip().endswith(OPEN)
        opened = opened and not self._parses_thinking(request)
        images = [image for message in prompt.messages for image in message.attachments]
        excess = self._excess + len(images) * self._image_excess
        if rendered is None or not self.vocabulary:
            return Measure(predicted + excess, False, opened)
        excess += sum(map((await self.meter(request)).attachment, images))
        rendered = rendered.removeprefix(self._dropped_bos)
        as_read = self.vocabulary.stripped(rendered) if self._strips else rendered
        tokens = excess + await asyncio.to_thread(self.vocabulary.count_prompt, as_read)
        if self._strips is None:
            if_stripped = excess + await asyncio.to_thread(
                self.vocabulary.count_prompt, self.vocabulary.stripped(rendered)
            )
            return Phi3Measure(tokens, False, opened, if_stripped)
        return Measure(tokens, self._trusted and not images, opened)

    async def frames(self, request: ChatRequest) -> Frames:
        if self._frames is None:
            plain = ChatRequest(request.model, request.conversation, window=request.window)
            self._frames = await learn_frames(partial(self._render, plain))
        return self._frames

    async def count_text(self, text: str) -> int | None:
        if not self.vocabulary:
            return None
        return await asyncio.to_thread(
            self.vocabulary.count_prompt, self.vocabulary.stripped(text) if self._strips else text
        )

    def correct(self, prompt: Prompt, measure: Measure, actual: int) -> None:
        if not actual:
            return
        if images := sum(len(message.attachments) for message in perceived(prompt, self.lacks).messages):
            self._image_excess = max(self._image_excess + math.ceil((actual - measure.tokens) / images), 0)
            return
        if isinstance(measure, Phi3Measure):
            self._strips = actual == measure.if_stripped
            measure = replace(measure, tokens=actual) if self._strips else measure
        self._trusted = actual == measure.tokens
        if not self._trusted:
            self._templates = dict.fromkeys(self._templates, Template({}))
        if self.vocabulary:
            self._excess = max(self._excess + actual - measure.tokens, 0)
        else:
            correct_estimate(self._estimate, prompt, measure.tokens, actual)

    def unsent(self, request: ChatRequest) -> list[str]:
        return [*super().unsent(request), *unsent(request)]

    def chat(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        return self._send(request, self._body(request, prompt), "/api/chat")

    def complete(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        return self._send(request, as_generate(self._body(request, prompt)), "/api/generate")

    @asynccontextmanager
    async def _send(self, request: ChatRequest, body: Json, route: str) -> AsyncIterator[Parts]:
        async with self._api.chat(body, route, request.dialect == "ollama") as parts:
            self.window.hold(request.window or 0)  # only a window that did load is worth holding
            yield parts
        self.window.note_use(0 if request.unloads else request.window or 0)

    async def _template(self, request: ChatRequest, with_system: bool) -> Template:
        key = (with_system, request.think)
        if key not in self._templates:
            self._templates[key] = await Template.learn(partial(self._render, request), with_system)
        return self._templates[key]

    async def _render(self, request: ChatRequest, prompt: Prompt) -> str | None:
        if not self._renders:
            return None
        # With keep_alive 0, each probe would load the model and unload it again.
        extra = {key: value for key, value in request.extra.items() if key != "keep_alive"}
        try:
            rendered = await self._api.render(self._body(replace(request, extra=extra), prompt))
        except UpstreamError as error:
            if error.code in ("upstream_down", "upstream_timeout"):  # each further probe would wait as long
                raise
            return None  # a strict template may refuse this prompt, and take the next
        self._renders = rendered is not None
        return rendered

    def _body(self, request: ChatRequest, prompt: Prompt) -> Json:
        first = prompt.messages[0]
        own = self._system or self._default_systems.get(request.think)
        if first.role == "system" and not first.sources and first.text == own:
            prompt = replace(prompt, messages=prompt.messages[1:])  # Ollama adds it, before any MESSAGE lines
        return write_request(request, perceived(prompt, self.lacks))
