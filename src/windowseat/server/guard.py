"""Keeps out web pages, and our own requests.

Ollama has the same checks against pages, but cannot see a caller's headers through a proxy.
"""

import re
import socket
from contextlib import suppress
from fnmatch import fnmatch
from ipaddress import ip_address

from starlette.datastructures import Headers

from windowseat.backends.api import SENDER, this_process
from windowseat.errors import Refused
from windowseat.settings import Settings

NAME_THE_SERVER = "Give the model server's own address with --upstream."
# No stranger can register these names, so DNS rebinding cannot point one at this machine.
LOCAL_NAME = re.compile(
    rf"localhost|{re.escape(socket.gethostname().lower())}|[\w.-]+\.(localhost|local|internal|lan|home\.arpa)"
)
LOCAL_ORIGIN = re.compile(
    r"https?://(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(:\d+)?|(app|file|tauri|vscode-webview|vscode-file)://.*"
)


def check_host(headers: Headers, settings: Settings) -> None:
    name = re.sub(r":\d+$", "", headers.get("host", "localhost").lower()).strip("[]")
    with suppress(ValueError):
        if not ip_address(name).is_global:
            return
    if not (LOCAL_NAME.fullmatch(name) or _is_listed(name, settings.allowed_hosts)):
        raise forbidden(f"The host {name!r} is not this machine. Call localhost, or add it to allowed_hosts.")


def check_origin(headers: Headers, settings: Settings, is_private: bool) -> None:
    """Any local page may chat. Memories are for our own page alone, and for those that the settings name."""
    origin = headers.get("origin")
    if origin and (origin.partition("://")[2] == headers.get("host") or _is_listed(origin, settings.allowed_origins)):
        return
    is_foreign = origin or headers.get("sec-fetch-site") in ("same-site", "cross-site")
    if (is_private and is_foreign) or (origin and not LOCAL_ORIGIN.fullmatch(origin)):
        raise forbidden(f"A page from {origin or 'another site'} may not call this. Add it to allowed_origins.")


def check_sender(headers: Headers) -> None:
    """A forwarded port or a reverse proxy can lead back here, which no address shows."""
    if headers.get(SENDER) == this_process():
        raise Refused(f"The upstream leads back to Windowseat itself. {NAME_THE_SERVER}", 508, "upstream_loop")


def forbidden(message: str) -> Refused:
    return Refused(message, 403, "forbidden")


def _is_listed(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name.lower(), pattern.lower().rstrip("/")) for pattern in patterns)
