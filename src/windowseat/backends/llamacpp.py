"""llama.cpp's server. It tells its window, renders a prompt and counts it."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from urllib.parse import urlencode

from windowseat.backends.openai import OpenAiModel
from windowseat.backends.remote import Remote
from windowseat.backends.template import learn_frames
from windowseat.backends.upstream import Measure, Parts
from windowseat.conversation import ChatRequest, Json, Prompt
from windowseat.wire.completions import Completion, read_llamacpp_event, write_request
from windowseat.wire.think import CLOSE, OPEN
from windowseat.wire.transcript import Frames

HARMONY = "<|start|>assistant"  # the format of gpt-oss, which always thinks


class LlamaCppModel(OpenAiModel):
    """A model on llama-server."""

    names_a_tool = False

    async def reported_window(self) -> int | None:
        props = await self._api.call(f"/props?{urlencode({'model': self.name})}")  # a router needs the name
        return props.get("default_generation_settings", {}).get("n_ctx") or None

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
        images = [self._profile.image(image) for message in prompt.messages for image in message.attachments]
        return Measure(tokens + sum(images), exact=not images, opens_think=False)

    async def count_text(self, text: str) -> int | None:
        counted = await self._api.call("/tokenize", {"model": self.name, "content": text, "add_special": True})
        return len(counted["tokens"]) if "tokens" in counted else None

    async def frames(self, request: ChatRequest) -> Frames:
        """Asked anew each time, since the server may have been restarted with another model."""
        plain = ChatRequest(request.model, request.conversation)
        return await learn_frames(lambda prompt: self._render(self.body(plain, prompt)))

    def complete(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        is_own = isinstance(request, Completion) and request.is_llamacpps
        return self._on_own_route(write_request(request, prompt)) if is_own else super().complete(request, prompt)

    @asynccontextmanager
    async def _on_own_route(self, body: Json) -> AsyncIterator[Parts]:
        async with self._api.stream("/completion", body | {"n_predict": body.get("max_tokens", -1)}) as events:
            yield self._api.parts(events, read_llamacpp_event)

    async def _render(self, body: Json) -> str | None:
        rendered: str | None = (await self._api.peek("/apply-template", body)).get("prompt")
        return rendered

    def _opens_think(self, request: ChatRequest) -> bool:
        return False  # it parts the reasoning from the answer by itself


class LlamaCpp(Remote):
    """llama-server, alone or as a router."""

    model_class = LlamaCppModel
