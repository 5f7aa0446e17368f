"""Keeps web pages out. Ollama has the same checks, but cannot see a caller's headers through a proxy."""

import re
import socket

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from windowseat.server.chat import json_response

# No stranger can register these names, so DNS rebinding cannot point one at this machine.
NAMES = rf"localhost|{re.escape(socket.gethostname())}|[\w.-]+\.(localhost|local|internal)"
LOCAL_HOST = re.compile(rf"({NAMES}|[\d.]+|\[[\da-f:.]+\])(:\d+)?", re.IGNORECASE)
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
        if "path" in scope:  # a base URL that ends in a slash must not slip past the chat routes
            scope["path"] = re.sub("/{2,}", "/", scope["path"])
        await self._app(scope, receive, send)
