"""All upstreams, and which of them has a model."""

import asyncio
from dataclasses import replace
from fnmatch import fnmatchcase

from cachetools import TTLCache

from windowseat.backends.completing import CompletingModel
from windowseat.backends.recognise import connect
from windowseat.backends.upstream import Model, Upstream
from windowseat.conversation import ChatRequest, Json
from windowseat.errors import UpstreamError
from windowseat.settings import Server, Settings
from windowseat.wire.completions import Completion

FOUND_SECONDS = 60
LISTING_SECONDS = 10


class Fleet:
    """The configured upstreams, each connected when it is first needed."""

    def __init__(self, settings: Settings) -> None:
        self.servers = settings.servers
        self._settings = settings
        self._connections: dict[str, asyncio.Task[Upstream]] = {}
        self._found: TTLCache[str, str] = TTLCache(1024, FOUND_SECONDS)

    async def upstream(self, name: str) -> Upstream:
        """A server may start after we do, so each is recognised when it is first needed."""
        if name not in self._connections or _has_failed(self._connections[name]):
            self._connections[name] = asyncio.create_task(self._connect(self.servers[name]))
        return await asyncio.shield(self._connections[name])

    async def open(self, request: ChatRequest) -> tuple[Model, ChatRequest]:
        """The request's model, and the request with the name that its server knows."""
        upstream, its_name = await self.locate(request.model)
        model = await upstream.model(its_name)
        if isinstance(request, Completion) and request.model_id in ("", model.id):  # another has another template
            model = CompletingModel(model, request)
        return model, replace(request, model=its_name)

    async def embed(self, name: str, texts: list[str]) -> list[list[float]]:
        upstream, its_name = await self.locate(name)
        return await upstream.embed(its_name, texts)

    async def locate(self, model: str) -> tuple[Upstream, str]:
        """By a prefix, as in `claude/NAME`, else by the patterns in the settings, else by the servers' own lists."""
        prefix, _, rest = model.partition("/")
        if rest and prefix in self._settings.upstreams:
            return await self.upstream(prefix), rest
        claimed = (name for name, server in self.servers.items() if _claims(server, model))
        lone = next(iter(self.servers)) if len(self.servers) == 1 else None
        return await self.upstream(lone or next(claimed, None) or await self._search(model)), model

    async def listing(self) -> list[Json]:
        """The models of all upstreams that answer. Of two with one name, the later gets its prefix."""
        listings = await asyncio.gather(*map(self._listing, self.servers), return_exceptions=True)
        merged: dict[str, Json] = {}
        for upstream, entries in zip(self.servers, listings, strict=True):
            # Ollama lists a model once for each runner that it has weights for.
            for entry in {entry["name"]: entry for entry in entries}.values() if isinstance(entries, list) else ():
                name = f"{upstream}/{entry['name']}" if entry["name"] in merged else entry["name"]
                merged[name] = entry | {"name": name, "model": name, "upstream": upstream}
        if isinstance(listings[0], BaseException) and not merged:
            raise listings[0]
        return list(merged.values())

    async def first_ollama(self) -> Upstream | None:
        for name in self.servers:
            try:
                upstream = await self.upstream(name)
            except UpstreamError:
                if len(self.servers) == 1:
                    raise
                continue
            if upstream.server.kind == "ollama":
                return upstream
        return None

    async def aclose(self) -> None:
        for connection in self._connections.values():
            if not (connection.cancel() or _has_failed(connection)):
                await connection.result().api.http.aclose()

    async def _connect(self, server: Server) -> Upstream:
        upstream = await connect(server)
        upstream.server = self._with_defaults(upstream.server)
        upstream.api.wait_up_to(self._settings.upstream_timeout)
        return upstream

    def _with_defaults(self, server: Server) -> Server:
        """A window that was set for all is meant for the user's own hardware."""
        window = server.window or (None if server.hosted else self._settings.window)
        limit = server.max_input_tokens or self._settings.max_input_tokens
        return server.model_copy(update={"window": window, "max_input_tokens": limit})

    async def _listing(self, name: str) -> list[Json]:
        upstream = await self.upstream(name)
        with upstream.api.reachable():
            entries = await asyncio.wait_for(upstream.listing(), LISTING_SECONDS)
        return [entry for entry in entries if _claims(upstream.server, entry["name"]) or not upstream.server.models]

    async def _search(self, model: str) -> str:
        """A chat meant for a local server that is down must not go to a hosted one that has the same name."""
        if found := self._found.get(model):
            return found
        failure = None
        for name in (name for name, server in self.servers.items() if not server.models):
            try:
                upstream = await self.upstream(name)
                if not (failure and upstream.server.hosted) and await upstream.offers(model):
                    return self._found.setdefault(model, name)
            except UpstreamError as error:
                failure = failure or error
        remedy = "Pick one from /v1/models, or name its upstream, as in UPSTREAM/MODEL."
        raise failure or UpstreamError(f"No upstream has the model {model!r}. {remedy}", 404, "model_not_found")


def _has_failed(task: asyncio.Task[Upstream]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)


def _claims(server: Server, model: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in server.models for name in (model, f"{model}:latest"))
