"""What every request passes before its route: the guards against web pages, the key and the limits."""

import logging
import re
from contextlib import suppress

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from windowseat.errors import PromptRefused, WindowseatError, for_caller
from windowseat.server.callers import BASE
from windowseat.server.chat import HEADERS, json_response
from windowseat.server.endpoints import ENDPOINTS, write_error
from windowseat.server.guard import check_host, check_origin, check_sender
from windowseat.server.inspector import list_refusal
from windowseat.server.keyring import Keyring
from windowseat.server.limits import RequestLimiter
from windowseat.server.metrics import Metrics
from windowseat.settings import Settings
from windowseat.store.records import LONGEST_NAME
from windowseat.wire.fields import given

log = logging.getLogger("windowseat")

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
OPEN = re.compile(r"/windowseat(/(health|page/[^/]+)?)?")  # these hold nothing of any user
PRIVATE = ("/windowseat/memory", "/windowseat/mcp", "/windowseat/inspector", "/windowseat/reports", "/windowseat/stats")
# Errors that never quote a request.
SAFE_TO_LOG = (
    "upstream_down",
    "upstream_timeout",
    "upstream_unauthorized",
    "upstream_loop",
    "store_error",
    "context_length_exceeded",
)


class GuardMiddleware:
    """Refuses a request that fails a check, and turns each of our errors into the caller's protocol."""

    def __init__(self, app: ASGIApp, settings: Settings, keyring: Keyring, metrics: Metrics) -> None:
        self._app = app
        self._settings = settings
        self._metrics = metrics
        self._keyring = keyring
        self._limiter = RequestLimiter(settings)
        metrics.in_progress.set_function(lambda: self._limiter.requests)
        # An origin that gets this far has passed `check_origin`.
        anything = {"allow_origin_regex": ".*", "allow_methods": METHODS, "allow_headers": ["*"]}
        self._with_cors = CORSMiddleware(self._admit, expose_headers=HEADERS, **anything)  # type: ignore[arg-type]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope["path"] = re.sub("/{2,}", "/", scope["path"])  # a base URL may end in a slash
        request = Request(scope)
        route = BASE.sub("", scope["path"])
        settings = self._settings
        send = self._metrics.counting(send, route if route in ENDPOINTS else "other")
        try:
            check_sender(request.headers)
            if settings.is_loopback or settings.allow_anyone:  # else a key is needed, which no foreign page has
                check_host(request.headers, settings)
            check_origin(request.headers, settings, route.startswith(PRIVATE))
        except WindowseatError as error:
            return await self._refusal(request, error)(scope, receive, send)
        with suppress(ClientDisconnect):
            await self._with_cors(scope, receive, send)
        return None

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        route = BASE.sub("", scope["path"])
        has_begun = False

        async def respond(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            if OPEN.fullmatch(route) and request.method in ("GET", "HEAD"):
                return await self._app(scope, receive, respond)
            request.state.key = await self._keyring.key_of(request.headers)
            with self._limiter.admitted(request, is_upload=route.startswith("/api/blobs/")) as limited:
                return await self._app(scope, limited, respond)
        except Exception as cause:
            if has_begun or isinstance(cause, ClientDisconnect):  # no error can be sent any more
                raise
            error = for_caller(cause)
            if route in ENDPOINTS and not hasattr(request.state, "model"):
                list_refusal(request, error)
            return await self._refusal(request, error)(scope, receive, send)

    def _refusal(self, request: Request, error: WindowseatError) -> Response:
        """Most errors can quote the request, so the log gets only their code."""
        says_why = self._settings.log_text or (error.code in SAFE_TO_LOG and not isinstance(error, PromptRefused))
        model = f" for {request.state.model[:LONGEST_NAME]}" if hasattr(request.state, "model") else ""
        log.warning("Refused a request%s with %d, %s. %s", model, error.status, error.code, error if says_why else "")
        headers = {"Retry-After": error.retry_after, "WWW-Authenticate": "Bearer" if error.status == 401 else None}
        return json_response(write_error(request, error), error.status, given(headers))
