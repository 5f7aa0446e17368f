"""Passes every other route to the upstream, and its answer back, as streams."""

from collections.abc import AsyncIterator
from urllib.parse import quote

import httpx2
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from windowseat.backends.ollama_api import OllamaApi
from windowseat.server.hangup import unless_hung_up

# These belong to one hop, or are for us alone.
OURS = {"host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect", "date", "server"}
CALLERS = {"origin", "authorization", "cookie"}


async def relay(api: OllamaApi, request: Request, path: str) -> Response:
    headers = [(name, value) for name, value in request.headers.raw if name.decode() not in OURS | CALLERS]
    url = httpx2.URL(path="/" + quote(path.lstrip("/"), safe="/:"), query=request.scope["query_string"] or None)
    is_upload = path.startswith("api/blobs/")  # gigabytes, so it is never held in memory
    content = request.stream() if is_upload else await request.body()
    outgoing = api.http.build_request(request.method, url, headers=headers, content=content)
    outgoing.headers["accept-encoding"] = request.headers.get("accept-encoding", "identity")
    with api.reachable():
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

    passed = {name: value for name, value in answer.headers.items() if name not in OURS}
    return StreamingResponse(chunks(), answer.status_code, passed)
