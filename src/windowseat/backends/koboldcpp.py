"""KoboldCpp. It tells its window and counts a prompt, but cuts one that is too long without a word."""

from dataclasses import replace

from windowseat.backends.openai import OpenAiModel
from windowseat.backends.remote import Remote
from windowseat.backends.template import learn_frames
from windowseat.backends.upstream import Measure
from windowseat.conversation import ChatRequest, Json, Prompt
from windowseat.wire.think import OPEN
from windowseat.wire.transcript import Frames


class KoboldCppModel(OpenAiModel):
    """The one model that a KoboldCpp has loaded."""

    async def reported_window(self) -> int | None:
        self.learn_senses(await self._api.probe("/props"))
        return (await self._api.probe("/api/extra/true_max_context_length")).get("value") or None

    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        """Tools and pictures are estimated, since KoboldCpp would run the model to choose a tool."""
        estimated = self._meter.tools(prompt.tools) + self._media_tokens(prompt)
        counted = await self._count_chat(request, prompt)
        if rendered := counted.get("prompt"):
            return Measure(counted["value"] + estimated, not estimated, rendered.rstrip().endswith(OPEN))
        # Older versions pass over the messages, and count only a string.
        text = "\n".join(message.text for message in prompt.messages)
        if (tokens := await self.count_text(text)) is None:
            return None
        rest = self._estimated(prompt) - sum(self._meter.text(message.text) for message in prompt.messages)
        return Measure(tokens + rest, exact=False, opens_think=self._opens_think(request))

    async def count_text(self, text: str) -> int | None:
        return (await self._api.probe("/api/extra/tokencount", {"prompt": text})).get("value") or None

    async def frames(self, request: ChatRequest) -> Frames:
        async def render(prompt: Prompt) -> str | None:
            return (await self._count_chat(ChatRequest(request.model, request.conversation), prompt)).get("prompt")

        return await learn_frames(render)

    async def _count_chat(self, request: ChatRequest, prompt: Prompt) -> Json:
        return await self._api.probe("/api/extra/tokencount", self.body(request, replace(prompt, tools=())))


class KoboldCpp(Remote):
    """KoboldCpp, through its OpenAI-compatible routes."""

    model_class = KoboldCppModel
