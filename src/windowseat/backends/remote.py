"""Servers whose window we cannot set, and whose vocabulary we cannot see: all but Ollama."""

import re
from abc import abstractmethod
from dataclasses import replace

from cachetools import LRUCache

from windowseat.backends.api import Api
from windowseat.backends.profiles import profile_of, thinks_by_name
from windowseat.backends.refusals import Refusals
from windowseat.backends.upstream import SENSES, Measure, Model, Upstream, correct_estimate
from windowseat.conversation import ChatRequest, Json, Message, Prompt, compact
from windowseat.errors import InvalidRequest
from windowseat.fitting.budget import LEAST_WINDOW, UNLIMITED
from windowseat.settings import Server
from windowseat.tokens import Estimate, Meter

MODELS_HELD = 256
SAMPLE_MESSAGES = 16
SAMPLE_CHARACTERS = 4000  # of each
CLOSE_ENOUGH = (1.0, 1.15)  # an estimate, divided by the count


class Remote(Upstream):
    """A server with an OpenAI-style model list."""

    model_class: type["RemoteModel"]

    def __init__(self, server: Server, key: str) -> None:
        super().__init__(server, key)
        self.api = Api(server.url.removesuffix("/v1"), key, bool(server.hosted))
        self._is_versioned = bool(re.search(r"/v\d", self.api.http.base_url.path))  # as in /v1beta/openai
        self._models: LRUCache[str, RemoteModel] = LRUCache(MODELS_HELD)

    def route(self, path: str) -> str:
        return "/" + (path.removeprefix("v1/") if self._is_versioned else path)

    async def entries(self) -> list[Json]:
        return list((await self.api.call(self.route("v1/models"))).get("data") or ())

    async def listing(self) -> list[Json]:
        return [{"name": entry["id"]} for entry in await self.entries()]

    async def embed(self, name: str, texts: list[str]) -> list[list[float]]:
        answer = await self.api.call(self.route("v1/embeddings"), {"model": name, "input": texts})
        return [entry["embedding"] for entry in answer["data"]]

    async def model(self, name: str) -> "RemoteModel":
        if name not in self._models:
            self._models[name] = self.model_class(self, name)
        return self._models[name]


class RemoteModel(Model):
    """A model whose window is the server's, and whose tokens the server counts or we estimate."""

    upstream: Remote
    other_ways: tuple[str, ...] = ()  # as in `Refusals`

    def __init__(self, upstream: Remote, name: str) -> None:
        self.upstream = upstream
        self.name = name
        self.hosted = bool(upstream.server.hosted)
        self._api = upstream.api
        self._profile = profile_of("", name)
        self._estimate = Estimate()
        self._meter = Meter(self._estimate, image=self._profile.image)
        self._thinks_by_default = thinks_by_name(name)
        self._refusals = Refusals(self.other_ways)

    @abstractmethod
    async def reported_window(self) -> int | None: ...

    @abstractmethod
    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        """The server's own count, if it gives one."""

    def learn_senses(self, props: Json) -> None:
        """From the answer of /props, which llama.cpp and KoboldCpp share."""
        self.lacks = frozenset(sense for sense in SENSES if props.get("modalities", {}).get(sense) is False)
        self._meter = replace(self._meter, lacks=self.lacks)

    def unsent(self, request: ChatRequest) -> list[str]:
        return [*super().unsent(request), *self._refusals.settings(request)]

    async def thinks_by_default(self) -> bool:
        """Whether it thinks when the request leaves that open."""
        return thinks_by_name(self.name)

    async def resolve(self, request: ChatRequest, setting: int | None) -> tuple[ChatRequest, str]:
        asked = None if self.hosted else request.window  # clients send num_ctx with a local model in mind
        reported = await self.reported_window()
        limit = ("server", reported) if reported else ("refusal", self.learned_window)
        wish = ("setting", setting) if setting else ("request", asked)
        if known := [(window, source) for source, window in (wish, limit) if window]:
            window, source = min(known)
        elif self.hosted:
            window = UNLIMITED
            source = "unlimited"
        else:
            raise InvalidRequest(
                f"{self._api.address} does not report the window of {self.name}. "
                "Set it with --window, or with `window` under that upstream in the settings file."
            )
        if window < LEAST_WINDOW and source != "request":
            raise InvalidRequest(
                f"{self._api.address} runs {self.name} with a window of {window} tokens, too small to hold a chat. "
                f"Start it with a context length of {LEAST_WINDOW} or more."
            )
        if request.think is None:
            self._thinks_by_default = await self.thinks_by_default()
        return replace(request, window=window), source

    def thinks(self, request: ChatRequest) -> bool:
        switch = (request.extra.get("chat_template_kwargs") or {}) if request.dialect == "openai" else {}
        think = switch.get("enable_thinking", request.think)
        return self._thinks_by_default if think is None else bool(think)

    async def meter(self, request: ChatRequest) -> Meter:
        """Where the server can count, a sample of this chat sets the estimate right before anything is cut by it."""
        conversation = request.conversation
        most = self.upstream.server.max_input_tokens or request.window or 0
        messages = [*filter(None, [conversation.system]), *conversation.messages]
        tools = [compact(tool.function) for tool in conversation.tools]
        if self.hosted and 2 * (sum(map(self._meter.message, messages)) + sum(map(self._estimate, tools))) < most:
            return self._meter
        texts = [*(message.text for message in (messages[0], *messages[1:][-SAMPLE_MESSAGES:])), *tools[:8]]
        sample = Prompt((Message.of("user", "\n".join(text[:SAMPLE_CHARACTERS] for text in texts) or "."),))
        plain = ChatRequest(request.model, replace(conversation, forced_tool=None))
        if measure := await self.count(plain, sample):
            for _ in range(8):
                predicted = self._meter.prompt_frame + self._meter.message(sample.messages[0])
                if not CLOSE_ENOUGH[0] <= predicted / measure.tokens <= CLOSE_ENOUGH[1]:
                    correct_estimate(self._estimate, sample, predicted, measure.tokens)
        return self._meter

    async def measure(self, request: ChatRequest, prompt: Prompt, predicted: int) -> Measure:
        """A hosted server is asked only where the answer can matter, since each call delays the reply."""
        matters = not self.hosted or 2 * predicted > (self.upstream.server.max_input_tokens or request.window or 0)
        counted = await self.count(request, prompt) if matters else None
        return counted or Measure(predicted, exact=False, opens_think=self._opens_think(request))

    def correct(self, prompt: Prompt, measure: Measure, actual: int) -> None:
        if actual and not measure.exact and not any(message.attachments for message in prompt.messages):
            correct_estimate(self._estimate, prompt, self._estimated(prompt), actual)

    def _estimated(self, prompt: Prompt) -> int:
        meter = self._meter
        return meter.prompt_frame + sum(map(meter.message, prompt.messages)) + meter.tools(prompt.tools)

    def _opens_think(self, request: ChatRequest) -> bool:
        return self._profile.opens_think and not self.hosted and request.think is not False
