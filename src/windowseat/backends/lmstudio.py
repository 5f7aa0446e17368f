"""LM Studio. It tells the window of a loaded model and whether it thinks, and cannot count."""

from windowseat.backends.openai import OpenAiModel
from windowseat.backends.remote import Remote
from windowseat.conversation import ChatRequest, Json, Prompt


class LmStudioModel(OpenAiModel):
    """A model in LM Studio, named by its key or by a loaded instance."""

    names_a_tool = False

    async def reported_window(self) -> int | None:
        _, instance = await self._loaded()
        window: int | None = instance.get("config", {}).get("context_length")
        return window

    async def thinks_by_default(self) -> bool:
        model, _ = await self._loaded()
        reasoning = (model.get("capabilities") or {}).get("reasoning")
        return reasoning.get("default") != "off" if reasoning else await super().thinks_by_default()

    async def resolve(self, request: ChatRequest, setting: int | None) -> tuple[ChatRequest, str]:
        """A model that is loaded on demand has no window until then, and LM Studio may cut without a word."""
        if await self.reported_window() is None:
            hello = {"model": self.name, "messages": [{"role": "user", "content": "."}], "max_tokens": 1}
            await self._api.call("/v1/chat/completions", hello)
        return await super().resolve(request, setting)

    def body(self, request: ChatRequest, prompt: Prompt) -> Json:
        """It passes over `chat_template_kwargs`, and takes the switch as an effort."""
        body = super().body(request, prompt)
        if isinstance(request.think, bool):
            body["reasoning_effort"] = "medium" if request.think else "none"
        return body

    async def _loaded(self) -> tuple[Json, Json]:
        """The model's entry and its instance. Both are empty while it is not loaded."""
        models = (await self._api.call("/api/v1/models")).get("models") or ()
        loaded = [(model, instance) for model in models for instance in model.get("loaded_instances") or ()]
        named = [(model, instance) for model, instance in loaded if instance["id"] == self.name]
        named += [(model, instance) for model, instance in loaded if model["key"] == self.name]
        return named[0] if named else ({}, {})


class LmStudio(Remote):
    """LM Studio's local server."""

    model_class = LmStudioModel
