"""Who is calling: by the URL, else by a header, else by the body if the settings allow it."""

from urllib.parse import unquote

from starlette.requests import Request

from windowseat.conversation import Json
from windowseat.memory import Caller
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.wire.fields import optional


def caller_of(request: Request, settings: Settings, body: Json | None = None) -> Caller:
    def header(name: str) -> str:
        """Names beyond ASCII arrive as raw UTF-8, or percent-encoded as Open WebUI sends them."""
        return unquote(request.headers.get(name, "").encode("latin-1"), errors="backslashreplace")

    from_body = optional(body, "user", str) if body and settings.user_from_body else None
    user = request.path_params.get("user") or header(settings.user_header) or from_body or settings.user
    agent = request.path_params.get("agent") or header("X-Windowseat-Agent")
    return Caller(Scope(user, agent), header("X-Windowseat-Conversation"))
