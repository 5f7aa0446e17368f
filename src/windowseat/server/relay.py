"""Passes every other route to the upstream, and its answer back, as streams."""

import json
from collections.abc import AsyncIterator
from urllib.parse import quote

import httpx2
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from windowseat.backends.upstream import Upstream
from windowseat.engine import Engine
from windowseat.server.callers import require_admin
from windowseat.server.hangup import unless_hung_up
from windowseat.server.limits import read_json
from windowseat.wire.fields import model_name

# These belong to one hop, or are for us alone.
OURS = {"host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect", "date", "server"}
PASSED = ("accept", "content-type", "user-agent")  # no key, cookie or user's name goes upstream
BY_MODEL = ("api/embed", "api/embeddings", "v1/embeddings", "v1/rerank")


async def relay_to_owner(engine: Engine, request: Request, path: str, read: bytes | None = None) -> Response:
    """To the upstream that has the model. Ollama's other routes go to the first Ollama, and the rest to the first."""
    fleet = engine.fleet
    if path in BY_MODEL:
        body = await read_json(request, dict)
        upstream, name = await fleet.locate(model_name(body))
        return await relay(upstream, request, path, json.dumps(body | {"model": name}).encode())
    if path or request.method not in ("GET", "HEAD"):  # Ollama's clients ask for / to see if it is up
        require_admin(request)
    ollama = None if path.startswith("v1/") or read else await fleet.first_ollama()
    return await relay(ollama or await fleet.upstream(next(iter(fleet.servers))), request, path, read)


async def relay(upstream: Upstream, request: Request, path: str, body: bytes | None = None) -> Response:
    api = upstream.api
    is_upload = path.startswith("api/blobs/")  # gigabytes, so it is never held in memory
    headers = [(name, value) for name, value in request.headers.raw if name.decode() in PASSED]
    route = quote(upstream.route(path.lstrip("/")), safe="/:")
    url = httpx2.URL(path=route, query=request.scope["query_string"] or None)
    content = request.stream() if is_upload else body or await request.body()
    outgoing = api.http.build_request(request.method, url, headers=headers, content=content)
    outgoing.headers["accept-encoding"] = request.headers.get("accept-encoding", "identity")
    with api.reachable():
        if is_upload and request.method == "POST" and (await api.http.head(url)).is_success:
            return Response()  # Ollama would say the same, but hang up on the upload, and its answer would be lost
        sending = api.http.send(outgoing, stream=True)
        answer = await (sending if is_upload else unless_hung_up(request.receive, sending))
    if answer is None:
        return Response()

    async def chunks() -> AsyncIterator[bytes]:
        try:
            async for chunk in answer.aiter_raw():
                yield chunk
        finally:
            await answer.aclose()

    if answer.status_code == 401:
        with api.reachable():
            raise api.unauthorized(await answer.aread())

    passed = {name: value for name, value in answer.headers.items() if name not in OURS}
    return StreamingResponse(chunks(), answer.status_code, passed)
