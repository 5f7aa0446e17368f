"""vLLM. Its model list has the window, and it counts a whole request."""

from windowseat.backends.openai import OpenAiModel
from windowseat.backends.remote import Remote
from windowseat.backends.upstream import Measure
from windowseat.conversation import ChatRequest, Json, Prompt
from windowseat.errors import UpstreamError

COUNTED = {
    *("model", "messages", "tools", "chat_template", "add_generation_prompt", "continue_final_message"),
    *("add_special_tokens", "media_io_kwargs", "mm_processor_kwargs"),
}
FOR_THE_TEMPLATE = ("documents", "reasoning_effort")  # the chat route hands these on, and /tokenize does not


class VllmModel(OpenAiModel):
    """A model or a LoRA on vLLM."""

    async def reported_window(self) -> int | None:
        entries = {entry["id"]: entry for entry in await self.upstream.entries()}
        if (entry := entries.get(self.name)) is None:
            raise UpstreamError(self._api.lacks(self.name, f"it has {', '.join(entries)}"), 404, "model_not_found")
        window: int | None = entries.get(entry.get("parent"), entry).get("max_model_len")  # a LoRA has its parent's
        return window

    async def thinks_by_default(self) -> bool:
        """If turning it off changes the prompt, it was on."""
        hello = {"model": self.name, "messages": [{"role": "user", "content": "."}]}
        usual = await self._count(hello)
        without = await self._count(hello | {"reasoning_effort": "none"})
        return usual != without or await super().thinks_by_default()

    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        tokens = await self._count(self.body(request, prompt))
        return Measure(tokens, exact=True, opens_think=self._opens_think(request)) if tokens else None

    def body(self, request: ChatRequest, prompt: Prompt) -> Json:
        body = super().body(request, prompt)
        for message in body["messages"]:  # the chat route reads the older name too, but /tokenize does not
            if reasoning := message.pop("reasoning_content", None):
                message["reasoning"] = reasoning
        if "repeat_penalty" in body:
            body["repetition_penalty"] = body.pop("repeat_penalty")
        return body | ({"continue_final_message": True, "add_generation_prompt": False} if prompt.is_prefilled else {})

    async def _count(self, body: Json) -> int | None:
        effort = body.get("reasoning_effort")
        arguments = {"enable_thinking": effort != "none"} if effort else {}
        arguments |= body.get("chat_template_kwargs") or {}
        arguments |= {key: body[key] for key in FOR_THE_TEMPLATE if body.get(key)}
        counted = {key: value for key, value in body.items() if key in COUNTED} | {"chat_template_kwargs": arguments}
        tokens: int | None = (await self._api.probe("/tokenize", counted)).get("count")
        return tokens


class Vllm(Remote):
    """vLLM's OpenAI-compatible server."""

    model_class = VllmModel
