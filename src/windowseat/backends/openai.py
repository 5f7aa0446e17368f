"""Any server that speaks OpenAI's chat completions: OpenAI itself, xAI, mlx-lm, Swama and many more."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from hashlib import sha256

from cachetools import LRUCache

from windowseat.backends.refusals import Send
from windowseat.backends.remote import Remote, RemoteModel
from windowseat.backends.upstream import Measure, Parts
from windowseat.conversation import Call, ChatRequest, Delta, Json, Message, Prompt, compact
from windowseat.wire import completions, openai_out, responses_out
from windowseat.wire.fields import without
from windowseat.wire.messages import with_id
from windowseat.wire.outgoing import claudes_tool_fields
from windowseat.wire.translate import perceived

# OpenAI refuses a setting that it does not know. Local servers know these too, or pass them over.
STANDARD = frozenset({"temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty"})
LOCAL = STANDARD | {"top_k", "min_p", "repeat_penalty"}
RESPONSES = "v1/responses"  # where OpenAI's refusal sends a model's tools, or all of its chats
CALLS_HELD = 1024


class OpenAiModel(RemoteModel):
    """A model behind OpenAI's chat completions."""

    names_a_tool = True  # whether `tool_choice` can be an object
    other_ways = (RESPONSES,)

    def __init__(self, upstream: Remote, name: str) -> None:
        super().__init__(upstream, name)
        self._signed_calls: LRUCache[str, Json] = LRUCache(CALLS_HELD)

    async def reported_window(self) -> int | None:
        return None

    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        return None

    def unsent(self, request: ChatRequest) -> list[str]:
        if RESPONSES not in self._refusals.lessons(request):
            return [*super().unsent(request), *self._foreign(request)]
        extra = () if request.dialect == "responses" else request.extra
        options = without(request.options, *responses_out.SAMPLING)
        return [*super().unsent(request), *options, *extra, *claudes_tool_fields(request)]

    def _foreign(self, request: ChatRequest) -> list[str]:
        """Another protocol's settings that chat completions have no word for."""
        if request.dialect == "openai":
            return []
        extra = without(request.extra, "logprobs", "top_logprobs") if request.dialect == "ollama" else request.extra
        return [*without(request.options, *(STANDARD if self.hosted else LOCAL)), *extra, *claudes_tool_fields(request)]

    def body(self, request: ChatRequest, prompt: Prompt) -> Json:
        if (forced := request.conversation.forced_tool) and not self.names_a_tool:
            prompt = replace(prompt, tools=tuple(tool for tool in prompt.tools if tool.name == forced))
            request = replace(request, conversation=replace(request.conversation, forced_tool=None), must_call=True)
        if self.hosted and request.dialect != "openai":  # there is no standard field for it
            prompt = replace(prompt, messages=tuple(replace(message, reasoning="") for message in prompt.messages))
        prompt = perceived(replace(prompt, messages=tuple(map(self._signed, prompt.messages))), self.lacks)
        body = without(openai_out.write_request(self._sendable(request), prompt), "max_tokens")
        if request.max_tokens:  # OpenAI's reasoning models refuse the older name, and some servers know no other
            is_openai = self._api.http.base_url.host.endswith((".openai.com", ".openai.azure.com"))
            body["max_completion_tokens" if is_openai else "max_tokens"] = request.max_tokens
        if isinstance(request.think, bool) and not self.hosted:
            body.pop("reasoning_effort", None)
            body["chat_template_kwargs"] = {"enable_thinking": request.think} | body.get("chat_template_kwargs", {})
        return body

    def chat(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        def send(request: ChatRequest, lessons: frozenset[str]) -> AbstractAsyncContextManager[Parts]:
            if RESPONSES in lessons:
                return self._respond(request, prompt)
            return self._send("v1/chat/completions", self.body(request, prompt), request.dialect == "openai")

        return self._accepted(request, prompt, send)

    def complete(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        """Ollama's route wraps its prompt in the chat template unless it is raw. OpenAI's never does."""
        if request.dialect == "ollama" and not (request.extra.get("raw") or request.extra.get("suffix")):
            return super().complete(request, prompt)
        suffix = {"suffix": request.extra["suffix"]} if request.extra.get("suffix") else {}

        def send(request: ChatRequest, _: frozenset[str]) -> AbstractAsyncContextManager[Parts]:
            return self._send("v1/completions", completions.write_request(self._sendable(request), prompt) | suffix)

        return self._accepted(request, prompt, send)

    def _accepted(self, request: ChatRequest, prompt: Prompt, send: Send) -> AbstractAsyncContextManager[Parts]:
        return self._refusals.heeded(request, send)

    def _sendable(self, request: ChatRequest) -> ChatRequest:
        foreign = self._foreign(request)
        return replace(request, options=without(request.options, *foreign), extra=without(request.extra, *foreign))

    def _media_tokens(self, prompt: Prompt) -> int:
        """An estimate for the parts that a server's count of the rendered text leaves out."""
        messages = perceived(prompt, self.lacks).messages
        return sum(self._meter.attachment(part) for message in messages for part in message.attachments)

    @asynccontextmanager
    async def _respond(self, request: ChatRequest, prompt: Prompt) -> AsyncIterator[Parts]:
        body = responses_out.write_request(request, prompt)
        async with self._api.stream(self.upstream.route(RESPONSES), body) as events:
            yield self._api.parts(events, responses_out.ReplyReader(request.dialect == "responses").read)

    @asynccontextmanager
    async def _send(self, path: str, body: Json, is_native: bool = False) -> AsyncIterator[Parts]:
        async with self._api.stream(self.upstream.route(path), body) as events:
            yield self._parts(events, openai_out.ReplyReader(is_native))

    async def _parts(self, events: AsyncIterator[Json], reader: openai_out.ReplyReader) -> Parts:
        async for event in events:
            yield reader.read(event)
        if (end := reader.end()) is None:
            raise self._api.broke_off()
        yield Delta(calls=tuple(map(self._remembered, reader.calls())))
        yield end

    def _remembered(self, call: Call) -> Call:
        """Gemini wants a call's signature back. Many clients drop it, and other protocols have no place for it."""
        if opaque := call.opaque:
            call = with_id(call)
            self._signed_calls[_identity(call)] = opaque
        return call

    def _signed(self, message: Message) -> Message:
        if not (message.calls and self._signed_calls):
            return message
        calls = (replace(call, opaque=self._signed_calls.get(_identity(call))) for call in message.calls)
        return replace(message, calls=tuple(calls))


def _identity(call: Call) -> str:
    """Some servers number each reply's calls afresh, so an id alone may be another chat's."""
    return sha256(compact([call.id, call.name, call.arguments]).encode(errors="surrogatepass")).hexdigest()


class OpenAi(Remote):
    """A server of which we know only that it speaks OpenAI's protocol."""

    model_class = OpenAiModel
