"""LM Studio. It tells the window of a loaded model, and cannot count."""

from windowseat.backends.openai import OpenAiModel
from windowseat.backends.remote import Remote
from windowseat.conversation import ChatRequest


class LmStudioModel(OpenAiModel):
    names_a_tool = False

    async def reported_window(self) -> int | None:
        models = (await self._api.call("/api/v1/models")).get("models") or ()
        loaded = [(model["key"], instance) for model in models for instance in model.get("loaded_instances") or ()]
        named = [instance for _, instance in loaded if instance["id"] == self.name]
        named += [instance for key, instance in loaded if key == self.name]
        return named[0]["config"].get("context_length") if named else None

    async def resolve(self, request: ChatRequest, setting: int | None) -> tuple[ChatRequest, str]:
        """A model that is loaded on demand has no window until then, and LM Studio may cut without a word."""
        if await self.reported_window() is None:
            hello = {"model": self.name, "messages": [{"role": "user", "content": "."}], "max_tokens": 1}
            await self._api.call("/v1/chat/completions", hello)
        return await super().resolve(request, setting)


class LmStudio(Remote):
    model_class = LmStudioModel
