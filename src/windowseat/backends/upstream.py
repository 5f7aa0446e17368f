"""What the engine needs of a server, and of a model on it."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from windowseat.backends.api import Api
from windowseat.conversation import ChatRequest, Delta, End, Json, Prompt, compact
from windowseat.errors import InvalidRequest, PromptRefused
from windowseat.settings import Server
from windowseat.tokens import Estimate, Meter
from windowseat.wire.transcript import Frames
from windowseat.wire.translate import translate

Parts = AsyncIterator[Delta | End]

SENSES = frozenset({"vision", "audio"})


@dataclass(frozen=True)
class Measure:
    """A whole prompt's count, and whether its template leaves a <think> open."""

    tokens: int
    exact: bool
    opens_think: bool


class Upstream(ABC):
    """One model server."""

    api: Api

    def __init__(self, server: Server, key: str) -> None:
        self.server = server

    @abstractmethod
    async def listing(self) -> list[Json]:
        """Its models, each with a `name`, and with whatever else Ollama's /api/tags has if this is an Ollama."""

    @abstractmethod
    async def model(self, name: str) -> "Model": ...

    @abstractmethod
    async def embed(self, name: str, texts: list[str]) -> list[list[float]]: ...

    async def offers(self, name: str) -> bool:
        return any(entry["name"] == name for entry in await self.listing())

    def route(self, path: str) -> str:
        """Where one of the proxy's own paths lies on this server."""
        return f"/{path}"


class Model(ABC):
    """One model on one upstream."""

    upstream: Upstream
    name: str
    hosted: bool
    rewinds = True  # whether the server can take up its cache at any point
    lacks: frozenset[str] = frozenset()  # the senses that its server says it has not
    learned_window: int | None = None

    @property
    def id(self) -> str:
        """Unique across upstreams, the same after a restart, and free of credentials: the key for a model's state."""
        return f"{self.name} at {self.upstream.api.address}"

    @abstractmethod
    async def resolve(self, request: ChatRequest, setting: int | None) -> tuple[ChatRequest, str]:
        """The request with its window and the model's own settings filled in, and where the window came from."""

    @abstractmethod
    def thinks(self, request: ChatRequest) -> bool: ...

    @abstractmethod
    async def meter(self, request: ChatRequest) -> Meter: ...

    @abstractmethod
    async def measure(self, request: ChatRequest, prompt: Prompt, predicted: int) -> Measure:
        """Counts the prompt as the server will, or keeps `predicted` if that cannot be done."""

    @abstractmethod
    def correct(self, prompt: Prompt, measure: Measure, actual: int) -> None:
        """Learns from the server's own count of a prompt."""

    @abstractmethod
    def chat(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        """Enters once the server has accepted the prompt. The last part is the `End`."""

    def complete(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        """For a `Completion`, whose prompt is one message."""
        if raw := [name for name in ("raw", "suffix", "context", "template") if request.extra.get(name)]:
            raise InvalidRequest(f"The server of {self.name} cannot take {raw[0]!r}. Leave it out.")
        return self.chat(request, prompt)

    async def loaded_window(self) -> int | None:
        """The window that it is loaded with now, 0 if it is not loaded, or None if its server does not tell."""
        return None

    async def frames(self, request: ChatRequest) -> Frames:
        """Those of its chat template, if the server shows them."""
        return {}

    async def count_text(self, text: str) -> int | None:
        """The exact count of a raw prompt, if it can be had."""
        return None

    def refused(self, prompt: Prompt, measure: Measure, refusal: PromptRefused) -> None:
        """Learns from a refusal. Its count of the prompt may be only a lower bound."""
        self.learned_window = refusal.window or self.learned_window
        if refusal.tokens and refusal.tokens > measure.tokens:
            self.correct(prompt, measure, refusal.tokens)

    def translated(self, request: ChatRequest) -> ChatRequest:
        """With nothing that this model's server cannot read."""
        return translate(request, self.upstream.server.kind, bool(self.upstream.server.hosted))

    def unsent(self, request: ChatRequest) -> list[str]:
        """What the request has that this model or its server cannot take."""
        parts = (part for message in request.conversation.with_extras.values() for part in message.attachments)
        return sorted({f"parts of type {part.kind!r}" for part in parts if part.sense in self.lacks})


def correct_estimate(estimate: Estimate, prompt: Prompt, predicted: int, actual: int) -> None:
    texts = [*(message.text for message in prompt.messages), *(compact(tool.function) for tool in prompt.tools)]
    frames = predicted - sum(map(estimate, texts))
    if frames < actual / 2:  # else the frames' error would drown the text's
        estimate.correct("\n".join(texts), actual - frames)
