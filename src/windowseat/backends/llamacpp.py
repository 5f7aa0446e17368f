"""llama.cpp's server. It tells its window, renders a prompt and counts it.

By default it has four slots, which each report the whole window but share one pool of that size. When the pool runs
full, every running request fails. So requests that do not fit the pool together take turns here.
"""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from urllib.parse import urlencode

from windowseat.backends.openai import OpenAiModel
from windowseat.backends.pool import Pool
from windowseat.backends.refusals import Send
from windowseat.backends.remote import Remote
from windowseat.backends.template import learn_frames
from windowseat.backends.upstream import Measure, Parts
from windowseat.conversation import ChatRequest, Json, Prompt
from windowseat.errors import UpstreamError
from windowseat.settings import Server
from windowseat.wire.completions import Completion, read_llamacpp_event, write_request
from windowseat.wire.think import CLOSE, OPEN
from windowseat.wire.transcript import Frames

HARMONY = "<|start|>assistant"  # the format of gpt-oss, which always thinks
AUTOMATIC_SLOTS = 4  # the server does not tell whether slots share a pool. These do, and others show it by failing.
POOL_FULL = "Context size has been exceeded"
REPLY_SHARE = 0.25  # of the pool, held for a reply. Its limit is often all the room, which would leave none for others.


class LlamaCppModel(OpenAiModel):
    """A model on llama-server."""

    upstream: "LlamaCpp"
    names_a_tool = False
    _weights = ""  # one server answers to any name, and a router has a pool for each file
    _window = 0

    async def reported_window(self) -> int | None:
        props = await self._api.call(f"/props?{urlencode({'model': self.name})}")  # a router needs the name
        self.learn_senses(props)
        window: int = props.get("default_generation_settings", {}).get("n_ctx", 0)
        self._weights = props.get("model_path", "")
        self._window = window
        if props.get("total_slots") == AUTOMATIC_SLOTS:
            self._share_pool()
        return window or None

    async def thinks_by_default(self) -> bool:
        """The rendered prompt shows the template's default together with the server's own switch."""
        hello = {"model": self.name, "messages": [{"role": "user", "content": "."}]}
        usual = (await self._render(hello) or "").rstrip()
        without = (await self._render(hello | {"chat_template_kwargs": {"enable_thinking": False}}) or "").rstrip()
        if usual.endswith(CLOSE):
            return False
        return usual != without or usual.endswith(OPEN) or HARMONY in usual or await super().thinks_by_default()

    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        rendered = await self._render(self.body(request, prompt))
        if rendered is None or (tokens := await self.count_text(rendered)) is None:
            return None
        media = self._media_tokens(prompt)
        return Measure(tokens + media, exact=not media, opens_think=False)

    async def count_text(self, text: str) -> int | None:
        counted = await self._api.probe("/tokenize", {"model": self.name, "content": text, "add_special": True})
        return len(counted["tokens"]) if "tokens" in counted else None

    async def frames(self, request: ChatRequest) -> Frames:
        """Asked anew each time, since the server may have been restarted with another model."""
        plain = ChatRequest(request.model, request.conversation)
        return await learn_frames(lambda prompt: self._render(self.body(plain, prompt)))

    def complete(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        is_own = isinstance(request, Completion) and request.is_llamacpps
        if not is_own:
            return super().complete(request, prompt)
        return self._accepted(request, prompt, lambda request, _: self._on_own_route(write_request(request, prompt)))

    @asynccontextmanager
    async def _accepted(self, request: ChatRequest, prompt: Prompt, send: Send) -> AsyncIterator[Parts]:
        """If the pool runs full all the same, the server empties it. A reply that has not begun is asked for again."""
        reply = min(request.max_tokens or self._window, int(self._window * REPLY_SHARE))
        async with AsyncExitStack() as stack:
            for is_last_try in (False, True):
                if pool := self.upstream.pools.get((self._weights, self._window)):
                    await stack.enter_async_context(
                        pool.holding(self._estimated(prompt) + reply, self._api.http.timeout.read)
                    )
                try:
                    parts = await stack.enter_async_context(super()._accepted(request, prompt, send))
                    break
                except UpstreamError as error:
                    if is_last_try or POOL_FULL not in str(error):
                        raise
                    self._share_pool()
                    await stack.aclose()
            yield self._watched(parts)

    async def _watched(self, parts: Parts) -> Parts:
        try:
            async for part in parts:
                yield part
        except UpstreamError as error:
            if POOL_FULL not in str(error):
                raise
            self._share_pool()
            cause = "The chats that ran at once on llama-server filled the window that its slots share."
            raise UpstreamError(f"{cause} Try again, or start it with a larger -c, or with -np 1.") from error

    def _share_pool(self) -> None:
        self.upstream.pools.setdefault((self._weights, self._window), Pool(self._window))

    @asynccontextmanager
    async def _on_own_route(self, body: Json) -> AsyncIterator[Parts]:
        async with self._api.stream("/completion", body | {"n_predict": body.get("max_tokens", -1)}) as events:
            yield self._api.parts(events, read_llamacpp_event)

    async def _render(self, body: Json) -> str | None:
        rendered: str | None = (await self._api.probe("/apply-template", body)).get("prompt")
        return rendered

    def _opens_think(self, request: ChatRequest) -> bool:
        return False  # it parts the reasoning from the answer by itself


class LlamaCpp(Remote):
    """llama-server, alone or as a router."""

    model_class = LlamaCppModel

    def __init__(self, server: Server, key: str) -> None:
        super().__init__(server, key)
        self.pools: dict[tuple[str, int], Pool] = {}  # by the weights and the window, where slots share one
