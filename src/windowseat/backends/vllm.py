"""vLLM. Its model list has the window, and it counts a whole request."""

from windowseat.backends.openai import OpenAiModel
from windowseat.backends.remote import Remote
from windowseat.backends.upstream import Measure
from windowseat.conversation import ChatRequest, Json, Prompt
from windowseat.errors import UpstreamError

COUNTED = ("model", "messages", "tools", "chat_template_kwargs", "add_generation_prompt", "continue_final_message")


class VllmModel(OpenAiModel):
    async def reported_window(self) -> int | None:
        entries = {entry["id"]: entry for entry in await self.upstream.entries()}
        if (entry := entries.get(self.name)) is None:
            raise UpstreamError(self._api.lacks(self.name, f"it has {', '.join(entries)}"), 404, "model_not_found")
        window: int | None = entries.get(entry.get("parent"), entry).get("max_model_len")  # a LoRA has its parent's
        return window

    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        body = {key: value for key, value in self.body(request, prompt).items() if key in COUNTED}
        tokens = (await self._api.peek("/tokenize", body)).get("count")
        return Measure(tokens, exact=True, opens_think=self._opens_think(request)) if tokens else None

    def body(self, request: ChatRequest, prompt: Prompt) -> Json:
        body = super().body(request, prompt)
        if "repeat_penalty" in body:
            body["repetition_penalty"] = body.pop("repeat_penalty")
        return body | ({"continue_final_message": True, "add_generation_prompt": False} if prompt.is_prefilled else {})


class Vllm(Remote):
    model_class = VllmModel
