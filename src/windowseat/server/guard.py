"""Keeps web pages out. Ollama has the same checks, but cannot see a caller's headers through a proxy."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from windowseat.server.chat import json_response

# No stranger can register these names, so DNS rebinding cannot point one at this machine.
LOCAL_HOST = re.compile(r"(localhost|[\d.]+|\[[\da-f:.]+\]|[\w.-]+\.(localhost|local|internal))(:\d+)?", re.IGNORECASE)
LOCAL_ORIGIN = re.compile(
    r"https?://(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(:\d+)?|(app|file|tauri|vscode-webview|vscode-file)://.*"
)


class LocalOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        for name, allowed in (("host", LOCAL_HOST), ("origin", LOCAL_ORIGIN)):
            if name in headers and not allowed.fullmatch(headers[name]):
                message = f"The {name} {headers[name]!r} is not on this machine. Call the proxy from localhost."
                await json_response({"error": message, "code": "forbidden"}, 403)(scope, receive, send)
                return
        await self._app(scope, receive, send)
