"""A model that is sent one string. To the engine it is like any other, so a completion takes a chat's way."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from windowseat.backends.upstream import Measure, Model, Parts
from windowseat.conversation import ChatRequest, Message, Prompt, Text
from windowseat.errors import PromptRefused
from windowseat.tokens import Meter
from windowseat.wire.completions import Completion
from windowseat.wire.think import OPEN


class CompletingModel(Model):
    """Stands before a model for one request."""

    def __init__(self, model: Model, request: Completion) -> None:
        self.upstream = model.upstream
        self.name = model.name
        self.hosted = model.hosted
        self.rewinds = model.rewinds
        self.learned_window = model.learned_window
        self._model = model
        self._transcript = request.transcript
        self._format = request.format
        has_raw_route = request.dialect == "openai" and model.upstream.server.kind not in ("ollama", "anthropic")
        self._is_raw = bool(request.is_raw or request.transcript or has_raw_route)  # it passes through no template

    async def resolve(self, request: ChatRequest, setting: int | None) -> tuple[ChatRequest, str]:
        resolved, source = await self._model.resolve(request, setting)
        return replace(resolved, conversation=request.conversation) if self._is_raw else resolved, source

    async def loaded_window(self) -> int | None:
        return await self._model.loaded_window()

    def thinks(self, request: ChatRequest) -> bool:
        return self._model.thinks(request)

    async def meter(self, request: ChatRequest) -> Meter:
        meter = await self._model.meter(request)
        if self._transcript:
            around = meter.text(self._transcript.examples + self._transcript.cue)
            return replace(meter, prompt_frame=around)
        return replace(meter, prompt_frame=0, message_frame=0) if self._is_raw else meter

    async def measure(self, request: ChatRequest, prompt: Prompt, predicted: int) -> Measure:
        if self._is_raw:
            text = self._text(prompt)
            counted = await self._model.count_text(text)
            measure = Measure(counted or predicted, bool(counted), text.rstrip().endswith(OPEN))
        else:
            measure = await self._model.measure(request, prompt, predicted)
        suffix = request.extra.get("suffix")
        context = request.extra.get("context")
        if not (suffix or context):
            return measure
        rest = (await self._model.meter(request)).text(suffix or "") + len(context or ())
        return replace(measure, tokens=measure.tokens + rest, exact=False)

    def correct(self, prompt: Prompt, measure: Measure, actual: int) -> None:
        """Only a chat teaches the model anything, since what it learns is applied to chats."""
        if self._transcript and not measure.exact:
            self._model.correct(prompt, measure, actual)

    def refused(self, prompt: Prompt, measure: Measure, refusal: PromptRefused) -> None:
        self._model.refused(prompt, measure, refusal)

    def unsent(self, request: ChatRequest) -> list[str]:
        return [name for name in self._model.unsent(request) if name not in ("raw", "suffix")]

    def chat(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        if request.format not in (None, self._format):  # the writer's question, which is no turn of the story
            return self._model.chat(request, prompt)
        if not self._is_raw:
            has_history = any(message.role != "system" for message in prompt.messages[:-1])  # as a warm-up has
            return self._model.chat(request, prompt) if has_history else self._model.complete(request, prompt)
        if self.upstream.server.kind in ("ollama", "anthropic"):  # they wrap a prompt unless they are told
            request = replace(request, extra=request.extra | {"raw": True})
        message = Message("user", (Text(self._text(prompt)), *prompt.messages[-1].attachments))
        return self._model.complete(request, Prompt((message,)))

    def _text(self, prompt: Prompt) -> str:
        return self._transcript.write(prompt) if self._transcript else prompt.messages[-1].text
