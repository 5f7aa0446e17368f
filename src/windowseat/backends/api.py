"""A server's HTTP routes, with its failures turned into our errors."""

import asyncio
import json
import os
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress

import httpx2

from windowseat.backends.answers import conformed, shape_of
from windowseat.backends.events import read_events
from windowseat.backends.overflow import read_overflow
from windowseat.conversation import Delta, End, Json
from windowseat.errors import InvalidRequest, SignInNeeded, UpstreamError
from windowseat.settings import KEY_ENV

PEEK_SECONDS = 10
LONGEST_ERROR = 600  # characters
SENDER = "X-Windowseat-Sender"
_SALT = secrets.token_hex(8)


def this_process() -> str:
    """A mark on our requests, by which the proxy knows one that has come back to it."""
    return f"{_SALT}-{os.getpid()}"


class Api:
    """The HTTP client for one server."""

    title = "the model server"
    how_to_start = "Start it (for Ollama, with `ollama serve`)"
    keeps_connections = False  # whether it is known to, after a stream

    def __init__(self, url: str, key: str = "", hosted: bool = False) -> None:
        self._key = key
        # llama-server closes a connection just after a stream, unannounced, which would fail the next request on it.
        self._stream_headers = {} if hosted or self.keeps_connections else {"Connection": "close"}
        mark = {} if hosted else {SENDER: this_process()}
        self.http = httpx2.AsyncClient(
            base_url=url,
            headers=mark | ({"Authorization": f"Bearer {key}"} if key else {}),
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
        return self._read(response.content, route)

    async def peek(self, route: str, body: Json | None = None, **headers: str) -> Json:
        """For a route that the server may lack. Then the answer is empty."""
        with self.reachable():
            response = await asyncio.wait_for(self.http.send(self._request(route, body, **headers)), PEEK_SECONDS)
        with suppress(UpstreamError):
            if response.is_success:
                return self._read(response.content, route)
        return {}

    async def probe(self, route: str, body: Json | None = None, **headers: str) -> Json:
        """For what a chat can do without, such as a count. After any failure the answer is empty."""
        with suppress(UpstreamError):
            return await self.peek(route, body, **headers)
        return {}

    @asynccontextmanager
    async def stream(self, route: str, body: Json, **headers: str) -> AsyncIterator[AsyncIterator[Json]]:
        """Enters at the first event, since some servers refuse under HTTP 200. Leaving stops the model."""
        with self.reachable():
            response = await self.http.send(self._request(route, body, **self._stream_headers, **headers), stream=True)
        async with aclosing(response), aclosing(self._events(response, route, body)) as events:
            first = await anext(events, None)

            async def from_the_first() -> AsyncIterator[Json]:
                if first is not None:
                    yield first
                async for event in events:
                    yield event

            yield from_the_first()

    async def _events(self, response: httpx2.Response, route: str, body: Json) -> AsyncGenerator[Json, None]:
        with self.reachable():
            if not response.is_success or "application/json" in response.headers.get("content-type", ""):
                await response.aread()
                self._raise_for_refusal(response, body)
                yield self._read(response.content, route)
                return
            async for event in read_events(response.aiter_bytes()):
                yield self._read(event, route)

    async def parts(
        self, events: AsyncIterator[Json], read: Callable[[Json], tuple[Delta, End | None]]
    ) -> AsyncIterator[Delta | End]:
        """For a stream with one event that marks its end."""
        end = None
        async for event in events:
            delta, ending = read(event)
            end = ending or end
            yield delta
        if end is None:
            raise self.broke_off()
        yield end

    def broke_off(self) -> UpstreamError:
        return UpstreamError(f"The reply from {self.title} broke off before its end. See its log, then try again.")

    def unauthorized(self, answer: bytes = b"") -> UpstreamError:
        """Its own words stay out, since some servers repeat a part of the key."""
        if isinstance(url := (_parsed(answer) or {}).get("signin_url"), str):
            return SignInNeeded(url)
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
        except httpx2.HTTPError:
            raise UpstreamError(f"The connection to {self.title} broke. See its log, then try again.") from None

    def _request(self, route: str, body: Json | None, **headers: str) -> httpx2.Request:
        if body is None:
            return self.http.build_request("GET", route)
        headers |= {"Content-Type": "application/json"}
        return self.http.build_request("POST", route, content=json.dumps(body), headers=headers)

    def _read(self, raw: bytes, route: str) -> Json:
        """A whole answer, or one event of a stream."""
        answer = _parsed(raw)
        if answer is None:
            raise self._unreadable(route, "It is not a JSON object.")
        if failure := _failure_in(answer):
            message = self._message(failure)
            raise read_overflow(raw, message) or UpstreamError(f"The reply from {self.title} failed: {message}")
        try:
            return dict(conformed(answer, shape_of(route)))
        except InvalidRequest as fault:
            raise self._unreadable(route, str(fault)) from None

    def _unreadable(self, route: str, cause: str) -> UpstreamError:
        fault = f"{self.address} does not answer as {self.title} should, on {route.partition('?')[0]}."
        return UpstreamError(f"{fault} {cause} See its log, and check --upstream.")

    def _raise_for_refusal(self, response: httpx2.Response, body: Json | None) -> None:
        if not response.is_success:
            error = self._refusal(response, (body or {}).get("model"))
            error.retry_after = response.headers.get("retry-after")
            raise error

    def _refusal(self, response: httpx2.Response, model: str | None) -> UpstreamError:
        status = response.status_code
        if status == 401:
            return self.unauthorized(response.content)
        if (answer := _parsed(response.content)) is not None:
            message = self._message(answer)
        else:
            message = f"{self.address} answered HTTP {status} on {response.url.path}. Check it, and --upstream."
            status = status if status in (429, 503) else 502
            model = None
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


def _parsed(raw: bytes) -> Json | None:
    with suppress(ValueError, RecursionError):
        match json.loads(raw):
            case dict(answer) | [{"error": _} as answer, *_]:  # Gemini puts its errors in a list
                return dict(answer)
    return None


def _failure_in(answer: Json) -> Json | None:
    """The part that tells of an error under HTTP 200."""
    match answer:
        case {"object": "error"} | {"type": "error"}:
            return answer
        case {"choices": [{"error": error}, *_]} if error:
            return {"error": error}
    return answer if answer.get("error") else None
