"""Ollama's HTTP routes."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from windowseat.backends.api import Api
from windowseat.backends.sizing import Engine
from windowseat.backends.upstream import Parts
from windowseat.conversation import Json
from windowseat.errors import PromptRefused
from windowseat.wire.ollama import read_event

NO_CUTS = {"truncate": False}
OWN_ENGINE = re.compile(r"0\.([1-9]|[12]\d)\.")  # the versions before 0.30. A build from source says 0.0.0.
MLX_OVERFLOW = re.compile(r"input length \((\d+) tokens\) exceeds the model.s maximum context length \((\d+)")


class OllamaApi(Api):
    """Ollama's routes, with every silent cut turned off."""

    title = "Ollama"
    how_to_start = "Start it with `ollama serve`"
    keeps_connections = True

    def lacks(self, model: str, message: str) -> str:
        return f"Ollama has no model {model!r}. Run `ollama pull {model}`, or pick one from `ollama list`."

    async def engine(self) -> Engine:
        return "ollama" if OWN_ENGINE.match(str((await self.peek("/api/version")).get("version"))) else "llama-server"

    async def render(self, body: Json) -> str | None:
        """The prompt as the model would read it. The switch is undocumented, so None means that it is gone."""
        options = body["options"] | {"num_predict": 1}  # a server that ignores the switch would answer instead
        probe = body | NO_CUTS | {"options": options, "stream": False, "_debug_render_only": True}
        rendered: str | None = (await self.call("/api/chat", probe)).get("_debug_info", {}).get("rendered_template")
        return rendered

    @asynccontextmanager
    async def chat(self, body: Json, route: str, is_native: bool) -> AsyncIterator[Parts]:
        try:
            async with self.stream(route, body | NO_CUTS | {"stream": True}) as events:
                yield self.parts(events, partial(read_event, is_native=is_native))
        except PromptRefused as refusal:
            if figures := MLX_OVERFLOW.search(str(refusal)):
                refusal.tokens, refusal.window = map(int, figures.groups())
            raise
