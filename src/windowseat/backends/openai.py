"""Any server that speaks OpenAI's chat completions: OpenAI itself, xAI, mlx-lm, Swama and many more."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace

from windowseat.backends.remote import Remote, RemoteModel
from windowseat.backends.upstream import Measure, Parts
from windowseat.conversation import ChatRequest, Json, Prompt
from windowseat.wire import completions, openai_out
from windowseat.wire.fields import without
from windowseat.wire.outgoing import claudes_tool_fields

# OpenAI refuses a setting that it does not know. Local servers know these too, or pass them over.
STANDARD = frozenset({"temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty"})
LOCAL = STANDARD | {"top_k", "min_p", "repeat_penalty"}


class OpenAiModel(RemoteModel):
    """A model behind OpenAI's chat completions."""

    names_a_tool = True  # whether `tool_choice` can be an object

    async def reported_window(self) -> int | None:
        return None

    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        return None

    def unsent(self, request: ChatRequest) -> list[str]:
        if request.dialect == "openai":
            return []
        extra = without(request.extra, *("logprobs", "top_logprobs") * (request.dialect == "ollama"))
        return [*without(request.options, *(STANDARD if self.hosted else LOCAL)), *extra, *claudes_tool_fields(request)]

    def body(self, request: ChatRequest, prompt: Prompt) -> Json:
        if (forced := request.conversation.forced_tool) and not self.names_a_tool:
            prompt = replace(prompt, tools=tuple(tool for tool in prompt.tools if tool.name == forced))
            request = replace(request, conversation=replace(request.conversation, forced_tool=None), must_call=True)
        if self.hosted and request.dialect != "openai":  # there is no standard field for it
            prompt = replace(prompt, messages=tuple(replace(message, reasoning="") for message in prompt.messages))
        body = without(openai_out.write_request(self._sendable(request), prompt), "max_tokens")
        if request.max_tokens:  # OpenAI's reasoning models refuse the older name, and some servers know no other
            is_openai = self._api.http.base_url.host.endswith((".openai.com", ".openai.azure.com"))
            body["max_completion_tokens" if is_openai else "max_tokens"] = request.max_tokens
        if isinstance(request.think, bool) and not self.hosted:
            body.pop("reasoning_effort", None)
            body["chat_template_kwargs"] = {"enable_thinking": request.think} | body.get("chat_template_kwargs", {})
        return body

    def chat(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        return self._send("v1/chat/completions", self.body(request, prompt))

    def complete(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        """Ollama's route wraps its prompt in the chat template unless it is raw. OpenAI's never does."""
        if request.dialect == "ollama" and not (request.extra.get("raw") or request.extra.get("suffix")):
            return super().complete(request, prompt)
        suffix = {"suffix": request.extra["suffix"]} if request.extra.get("suffix") else {}
        return self._send("v1/completions", completions.write_request(self._sendable(request), prompt) | suffix)

    def _sendable(self, request: ChatRequest) -> ChatRequest:
        unsent = self.unsent(request)
        return replace(request, options=without(request.options, *unsent), extra=without(request.extra, *unsent))

    @asynccontextmanager
    async def _send(self, path: str, body: Json) -> AsyncIterator[Parts]:
        async with self._api.stream(self.upstream.route(path), body) as events:
            yield self._parts(events)

    async def _parts(self, events: AsyncIterator[Json]) -> Parts:
        reader = openai_out.ReplyReader()
        async for event in events:
            yield reader.read(event)
        if (end := reader.end()) is None:
            raise self._api.broke_off()
        yield reader.calls()
        yield end


class OpenAi(Remote):
    """A server of which we know only that it speaks OpenAI's protocol."""

    model_class = OpenAiModel
