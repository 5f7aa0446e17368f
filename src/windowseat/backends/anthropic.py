"""Anthropic's Claude."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from urllib.parse import quote

from windowseat.backends.remote import Remote, RemoteModel
from windowseat.backends.upstream import Measure, Parts
from windowseat.conversation import ChatRequest, Json, Prompt
from windowseat.settings import Server
from windowseat.wire import anthropic_out
from windowseat.wire.fields import without

VERSION = "2023-06-01"
MAX_TOKENS = 4096  # a request must have a limit; this one is for a model whose own is unknown
LEAST_THOUGHT = 1024
COUNTED = ("model", "system", "messages", "tools", "tool_choice", "thinking")
EFFORTS = {"minimal": "low"}


class Claude(RemoteModel):
    """One of Anthropic's models."""

    def __init__(self, upstream: Remote, name: str) -> None:
        super().__init__(upstream, name)
        self._info: Json = {}

    async def reported_window(self) -> int | None:
        self._info = self._info or await self._api.peek(f"/v1/models/{quote(self.name, safe='')}")
        return self._info.get("max_input_tokens") or None

    async def resolve(self, request: ChatRequest, setting: int | None) -> tuple[ChatRequest, str]:
        request, source = await super().resolve(request, setting)
        limits = filter(None, [request.max_tokens, self._info.get("max_tokens")])
        return replace(request, max_tokens=min(limits, default=MAX_TOKENS)), source

    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        """Anthropic calls its own count an estimate."""
        body = {key: value for key, value in self._body(request, prompt).items() if key in COUNTED}
        tokens = (await self._api.peek("/v1/messages/count_tokens", body)).get("input_tokens")
        return Measure(tokens, exact=False, opens_think=False) if tokens else None

    def unsent(self, request: ChatRequest) -> list[str]:
        tools, is_native = request.conversation.tools, request.dialect == "anthropic"
        defers = any(tool.get("defer_loading") for tool in request.native_tools.values())
        lost = {
            "a temperature above 1": anthropic_out.is_too_hot(request),
            f"the effort {request.think!r}": isinstance(request.think, str) and not self._effort(request),
            # Claude's strict mode refuses schemas that OpenAI's takes.
            "strict": not is_native and any(tool.function.get("strict") for tool in tools),
            "defer_loading": defers and not anthropic_out.can_defer(request),
        }
        extra = () if is_native else request.extra
        return [*without(request.options, *anthropic_out.SAMPLING), *extra, *filter(lost.get, lost)]

    @asynccontextmanager
    async def chat(self, request: ChatRequest, prompt: Prompt) -> AsyncIterator[Parts]:
        betas = re.findall(r"[\w.-]+", str(request.extra.get("betas") or ""), re.ASCII)
        headers = {"anthropic-beta": ",".join(betas)} if betas else {}
        async with self._api.stream("/v1/messages", self._body(request, prompt), **headers) as events:
            yield self._parts(events)

    async def _parts(self, events: AsyncIterator[Json]) -> Parts:
        reader = anthropic_out.ReplyReader()
        async for event in events:
            yield reader.read(event)
        if (end := reader.end()) is None:
            raise self._api.broke_off()
        yield end

    def _body(self, request: ChatRequest, prompt: Prompt) -> Json:
        body, limit = anthropic_out.write_request(request, prompt), request.max_tokens or MAX_TOKENS
        thinking = body.pop("thinking", None) or (self._thinking(limit) if request.think else None)
        if thinking and isinstance(thinking.get("budget_tokens"), int):
            budget = min(thinking["budget_tokens"], limit - 1)  # the limit may have been lowered
            can_think = budget >= LEAST_THOUGHT and anthropic_out.may_think(prompt)
            thinking = thinking | {"budget_tokens": budget} if can_think else None
        if effort := self._effort(request):
            body["output_config"] = body.get("output_config", {}) | {"effort": effort}
        return body | ({"thinking": thinking} if thinking else {})

    def _effort(self, request: ChatRequest) -> str | None:
        """Another protocol's effort, if this model has that level."""
        effort = EFFORTS.get(request.think, request.think) if isinstance(request.think, str) else ""
        match self._info.get("capabilities", {}).get("effort", {}).get(effort):
            case {"supported": True}:
                return effort
        return None

    def _thinking(self, limit: int) -> Json:
        kinds = (self._info.get("capabilities") or {}).get("thinking", {}).get("types", {})
        if kinds.get("adaptive", {}).get("supported"):
            return {"type": "adaptive"}
        return {"type": "enabled", "budget_tokens": max(limit // 2, LEAST_THOUGHT)}


class Anthropic(Remote):
    """A server that speaks Anthropic's Messages."""

    model_class = Claude

    def __init__(self, server: Server, key: str) -> None:
        super().__init__(server, key)
        self.api.http.headers.pop("Authorization", None)
        self.api.http.headers.update({"anthropic-version": VERSION} | ({"x-api-key": key} if key else {}))

    async def entries(self) -> list[Json]:
        return list((await self.api.call("/v1/models?limit=1000")).get("data") or ())
