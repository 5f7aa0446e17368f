"""Anthropic's Claude."""

import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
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
EFFORTS = {"minimal": "low", "ultra": "max"}
# Newer models bind a thought to all that came before it, which recall, a pin or a compaction changes.
# With this setting, which their refusal names, Anthropic drops such thoughts and keeps the others.
BINDING = "block_binding"
BINDING_BETA = "thinking-binding-controls-2026-08-01"


class Claude(RemoteModel):
    """One of Anthropic's models."""

    other_ways = (BINDING,)

    def __init__(self, upstream: Remote, name: str) -> None:
        super().__init__(upstream, name)
        self._info: Json = {}

    async def reported_window(self) -> int | None:
        self._info = self._info or await self._api.probe(f"/v1/models/{quote(self.name, safe='')}")
        return self._info.get("max_input_tokens") or None

    async def resolve(self, request: ChatRequest, setting: int | None) -> tuple[ChatRequest, str]:
        request, source = await super().resolve(request, setting)
        limits = filter(None, [request.max_tokens, self._info.get("max_tokens")])
        return replace(request, max_tokens=min(limits, default=MAX_TOKENS)), source

    async def count(self, request: ChatRequest, prompt: Prompt) -> Measure | None:
        """Anthropic calls its own count an estimate."""
        body, headers = self._written(request, prompt, self._refusals.lessons(request))
        counted = {key: value for key, value in body.items() if key in COUNTED}
        tokens = (await self._api.probe("/v1/messages/count_tokens", counted, **headers)).get("input_tokens")
        return Measure(tokens, exact=False, opens_think=False) if tokens else None

    def unsent(self, request: ChatRequest) -> list[str]:
        tools = request.conversation.tools
        is_native = request.dialect == "anthropic"
        defers = any(tool.get("defer_loading") for tool in request.native_tools.values())
        lost = {
            "a temperature above 1": anthropic_out.is_too_hot(request),
            f"the effort {request.think!r}": isinstance(request.think, str) and not self._effort(request),
            # Claude's strict mode refuses schemas that OpenAI's takes.
            "strict": not is_native and any(tool.function.get("strict") for tool in tools),
            "defer_loading": defers and not anthropic_out.can_defer(request),
        }
        extra = () if is_native else request.extra
        options = without(request.options, *anthropic_out.SAMPLING)
        return [*super().unsent(request), *options, *extra, *filter(lost.get, lost)]

    def chat(self, request: ChatRequest, prompt: Prompt) -> AbstractAsyncContextManager[Parts]:
        @asynccontextmanager
        async def send(request: ChatRequest, lessons: frozenset[str]) -> AsyncIterator[Parts]:
            body, headers = self._written(request, prompt, lessons)
            async with self._api.stream("/v1/messages", body, **headers) as events:
                yield self._api.parts(events, anthropic_out.ReplyReader(request.dialect == "anthropic").read)

        return self._refusals.heeded(request, send)

    def _written(self, request: ChatRequest, prompt: Prompt, lessons: frozenset[str]) -> tuple[Json, dict[str, str]]:
        """The body and the headers."""
        body = self._body(request, prompt)
        betas = re.findall(r"[\w.-]+", str(request.extra.get("betas") or ""), re.ASCII)
        if BINDING in lessons:
            thinking = body.get("thinking") or {"type": "adaptive"}  # the default of the models that bind
            if thinking.get("type") in ("adaptive", "enabled"):
                body["thinking"] = thinking | {BINDING: {"prefix_mismatch_behavior": "drop_block"}}
                betas.append(BINDING_BETA)
            else:  # the other modes take no such setting
                body = self._body(request, anthropic_out.without_thoughts(prompt))
        return body, {"anthropic-beta": ",".join(dict.fromkeys(betas))} if betas else {}

    def _body(self, request: ChatRequest, prompt: Prompt) -> Json:
        body = anthropic_out.write_request(request, prompt)
        limit = request.max_tokens or MAX_TOKENS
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
