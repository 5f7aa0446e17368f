"""A server's HTTP routes, with its failures turned into our errors."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress

import httpx2

from windowseat.backends.overflow import read_overflow
from windowseat.conversation import Json
from windowseat.errors import UpstreamError
from windowseat.settings import KEY_ENV

EVENT = re.compile(rb"(?:(data|error): ?)?(\{.*)")  # a line of NDJSON, or the JSON of a server-sent event
PEEK_SECONDS = 10
LONGEST_ERROR = 600  # characters


class Api:
    title = "the model server"
    how_to_start = "Start it (for Ollama, with `ollama serve`)"

    def __init__(self, url: str, key: str = "", hosted: bool = False) -> None:
        self._key = key
        self.http = httpx2.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=PEEK_SECONDS,
            limits=httpx2.Limits(max_connections=None),
            trust_env=hosted,  # a proxy for the web must not see chats meant for this machine
        )
        self.address = str(self.http.base_url.copy_with(username=None, password=None, query=None)).rstrip("/")

    def wait_up_to(self, seconds: float) -> None:
        """Loading a model or reading a long prompt can take minutes, and servers queue requests themselves."""
        self.http.timeout = httpx2.Timeout(seconds, connect=PEEK_SECONDS)

    async def call(self, route: str, body: Json | None = None) -> Json:
        with self.reachable():
            response = await self.http.send(self._request(route, body))
        self._raise_for_refusal(response, body)
        return self._parsed(response.content)

    async def peek(self, route: str, body: Json | None = None) -> Json:
        """For a route that the server may lack. Then the answer is empty."""
        with self.reachable():
            response = await asyncio.wait_for(self.http.send(self._request(route, body)), PEEK_SECONDS)
        with suppress(UpstreamError):
            if response.is_success:
                return self._parsed(response.content)
        return {}

    @asynccontextmanager
    async def stream(self, route: str, body: Json, **headers: str) -> AsyncIterator[AsyncIterator[Json]]:
        """Enters at the first event, since some servers refuse under HTTP 200. Leaving stops the model."""
        with self.reachable():
            response = await self.http.send(self._request(route, body, **headers), stream=True)
        async with aclosing(response), aclosing(self._events(response, body)) as events:
            first = await anext(events, None)

            async def from_the_first() -> AsyncIterator[Json]:
                if first is not None:
                    yield first
                async for event in events:
                    yield event

            yield from_the_first()

    async def _events(self, response: httpx2.Response, body: Json) -> AsyncGenerator[Json, None]:
        with self.reachable():
            if not response.is_success or "application/json" in response.headers.get("content-type", ""):
                await response.aread()
                self._raise_for_refusal(response, body)
                yield self._checked(response.content)
                return
            rest = b""
            async for chunk in response.aiter_bytes():  # `aiter_lines` would also split at U+0085 inside a string
                *lines, rest = (rest + chunk).split(b"\n")
                for event in filter(None, map(EVENT.match, lines)):
                    yield self._checked(b'{"error":%b}' % event[2] if event[1] == b"error" else event[2])

    def broke_off(self) -> UpstreamError:
        return UpstreamError(f"The reply from {self.title} broke off before its end. See its log, then try again.")

    def unauthorized(self) -> UpstreamError:
        """Its own words stay out, since some servers repeat a part of the key."""
        remedy = f"Put a valid one in the variable that `key_env` names, or for --upstream in {KEY_ENV}."
        return UpstreamError(f"{self.address} wants another key. {remedy}", 401, "upstream_unauthorized")

    def lacks(self, model: str, message: str) -> str:
        return f"There is no model {model!r} at {self.address} ({message}). Pick one from /v1/models."

    @contextmanager
    def reachable(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.ConnectError, httpx2.ConnectTimeout, TimeoutError) as error:
            remedy = f"{self.how_to_start}, or correct its address (--upstream, or `upstreams` in the settings)."
            message = f"Cannot reach {self.title} at {self.address}. {remedy}"
            raise UpstreamError(message, 502, "upstream_down") from error
        except (httpx2.ReadTimeout, httpx2.WriteTimeout) as error:
            message = f"Nothing came from {self.title} for {self.http.timeout.read:g} seconds."
            remedy = "See its log, or raise the setting upstream_timeout."
            raise UpstreamError(f"{message} {remedy}", 504, "upstream_timeout") from error
        except httpx2.HTTPError as error:
            cause = self._scrubbed(repr(error))
            raise UpstreamError(f"The connection to {self.title} broke ({cause}). Try again.") from None

    def _request(self, route: str, body: Json | None, **headers: str) -> httpx2.Request:
        if body is None:
            return self.http.build_request("GET", route)
        headers |= {"Content-Type": "application/json"}
        return self.http.build_request("POST", route, content=json.dumps(body), headers=headers)

    def _parsed(self, raw: bytes) -> Json:
        with suppress(ValueError):
            if isinstance(answer := json.loads(raw), dict):
                return answer
        raise UpstreamError(f"{self.address} does not answer as {self.title} should. Check --upstream.")

    def _checked(self, raw: bytes) -> Json:
        event = self._parsed(raw)
        if event.get("error"):
            message = self._message(event)
            raise read_overflow(raw, message) or UpstreamError(f"The reply from {self.title} failed: {message}")
        return event

    def _raise_for_refusal(self, response: httpx2.Response, body: Json | None) -> None:
        if not response.is_success:
            error = self._refusal(response, (body or {}).get("model"))
            error.retry_after = response.headers.get("retry-after")
            raise error

    def _refusal(self, response: httpx2.Response, model: str | None) -> UpstreamError:
        status = response.status_code
        if status == 401:
            return self.unauthorized()
        try:
            message = self._message(self._parsed(response.content))
        except UpstreamError:
            message = f"{self.address} answered HTTP {status} on {response.url.path}. Check it, and --upstream."
            status, model = status if status in (429, 503) else 502, None
        if status == 429:
            return UpstreamError(message, status, "rate_limit_exceeded")
        if status == 404 and model:
            return UpstreamError(self.lacks(model, message), status, "model_not_found")
        return read_overflow(response.content, message) or UpstreamError(message, status if status >= 400 else 502)

    def _message(self, answer: Json) -> str:
        error = answer.get("error") or answer
        return self._scrubbed(str(error.get("message", error) if isinstance(error, dict) else error))[:LONGEST_ERROR]

    def _scrubbed(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text
