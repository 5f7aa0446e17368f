"""llama.cpp's server. It tells its window, renders a prompt and counts it."""

from urllib.parse import urlencode

from windowseat.backends.openai import OpenAiModel
from windowseat.backends.remote import Remote
from windowseat.backends.upstream import Measure
from windowseat.conversation import ChatRequest, Prompt


class LlamaCppModel(OpenAiModel):
    names_a_tool = False

    async def reported_window(self) -> int | None:
        props = await self._api.call(f"/props?{urlencode({'model': self.name})}")  # a router needs the name
        return props.get("default_generation_settings", {}).get("n_ctx") or None

    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        rendered = (await self._api.peek("/apply-template", self.body(request, prompt))).get("prompt")
        if rendered is None:
            return None
        counted = await self._api.call("/tokenize", {"model": self.name, "content": rendered, "add_special": True})
        images = [self._profile.image(image) for message in prompt.messages for image in message.attachments]
        return Measure(len(counted["tokens"]) + sum(images), exact=not images, opens_think=False)

    def _opens_think(self, request: ChatRequest) -> bool:
        return False  # it parts the reasoning from the answer by itself


class LlamaCpp(Remote):
    model_class = LlamaCppModel
