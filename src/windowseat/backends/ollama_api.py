"""Ollama's HTTP routes, with its failures turned into our errors."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import httpx2

from windowseat.conversation import Delta, End, Json
from windowseat.errors import UpstreamError
from windowseat.wire.ollama import read_event

OVERFLOW_SIGNS = ("exceeds the context length", "exceed_context_size_error")
NO_CUTS = {"truncate": False}


class OllamaApi:
    def __init__(self, url: str) -> None:
        # Loading a model or reading a long prompt can take minutes, and Ollama queues requests itself.
        self.http = httpx2.AsyncClient(
            base_url=url,
            timeout=httpx2.Timeout(None, connect=10),
            limits=httpx2.Limits(max_connections=None),
            trust_env=False,  # a proxy for the web must not see chats meant for this machine
        )
        self.address = str(self.http.base_url.copy_with(username=None, password=None)).rstrip("/")

    async def call(self, route: str, body: Json | None = None) -> Json:
        with self.reachable():
            content = None if body is None else json.dumps(body)
            response = await self.http.request("GET" if body is None else "POST", route, content=content)
        _raise_for_refusal(response, (body or {}).get("model"))
        return self._parsed(response.content)

    async def render(self, body: Json) -> str | None:
        """The prompt as the model would read it. The switch is undocumented, so None means that it is gone."""
        options = body["options"] | {"num_predict": 1}  # a server that ignores the switch would answer instead
        probe = body | NO_CUTS | {"options": options, "stream": False, "_debug_render_only": True}
        rendered: str | None = (await self.call("/api/chat", probe)).get("_debug_info", {}).get("rendered_template")
        return rendered

    @asynccontextmanager
    async def chat(self, body: Json) -> AsyncIterator[AsyncIterator[Delta | End]]:
        """Leaving the context closes the connection, which stops the model."""
        request = self.http.build_request("POST", "/api/chat", content=json.dumps(body | NO_CUTS | {"stream": True}))
        with self.reachable():
            response = await self.http.send(request, stream=True)
        try:
            if not response.is_success:
                with self.reachable():
                    await response.aread()
                _raise_for_refusal(response, body["model"])
            yield self._parts(response)
        finally:
            await response.aclose()

    async def _parts(self, response: httpx2.Response) -> AsyncIterator[Delta | End]:
        end, rest = None, b""
        with self.reachable():
            async for chunk in response.aiter_bytes():  # `aiter_lines` would also split at U+0085 inside a string
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(self._parsed, filter(bytes.strip, lines)):
                    if "error" in event:
                        raise UpstreamError(f"Ollama failed in mid-reply: {event['error']}")
                    delta, end = read_event(event)
                    yield delta
        if end is None:
            raise UpstreamError("Ollama broke off before the reply was finished. See its log, then try again.")
        yield end

    def _parsed(self, raw: bytes) -> Json:
        try:
            return dict(json.loads(raw))
        except (ValueError, TypeError):
            raise UpstreamError(f"{self.address} does not answer as Ollama does. Check --upstream.") from None

    @contextmanager
    def reachable(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            remedy = "Start it with `ollama serve`, or give its address with --upstream."
            raise UpstreamError(f"Cannot reach Ollama at {self.address}. {remedy}", 502, "upstream_down") from error
        except httpx2.HTTPError as error:
            raise UpstreamError(f"The connection to Ollama broke ({error!r}). See its log, then try again.") from error


def _raise_for_refusal(response: httpx2.Response, model: str | None) -> None:
    if response.is_success:
        return
    try:
        message = str(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        status = f"HTTP {response.status_code} on {response.url.path}"
        raise UpstreamError(f"The upstream answered {status}, and not as Ollama does. Check --upstream.") from None
    if any(sign in message for sign in OVERFLOW_SIGNS):
        remedy = "Shorten the latest message or raise the window."
        raise UpstreamError(f"Ollama refused the prompt: {message}. {remedy}", 400, "context_length_exceeded")
    if response.status_code == 404:
        remedy = f"Run `ollama pull {model}`, or pick one from `ollama list`."
        raise UpstreamError(f"Ollama has no model {model!r}. {remedy}", 404, "model_not_found")
    raise UpstreamError(message, response.status_code)
