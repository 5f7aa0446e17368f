"""Who is calling: by the key, else by the URL, else by a header, else by the body if the settings allow it."""

import re
from urllib.parse import unquote

from starlette.requests import Request

from windowseat.conversation import Json
from windowseat.memory import Caller
from windowseat.server.guard import forbidden
from windowseat.settings import Settings
from windowseat.store import Scope
from windowseat.store.keys import Key
from windowseat.wire.fields import optional

# What a base URL's path may be, longest first.
BASES = ("/u/{user}/a/{agent}/temporary", "/u/{user}/a/{agent}", "/u/{user}/temporary", "/u/{user}", "/temporary")
BASE = re.compile(r"^(/u/(?P<user>[^/]+)(/a/(?P<agent>[^/]+))?)?(?P<temporary>/temporary(?=/))?")

OPEN_WEBUI_CHAT = "X-OpenWebUI-Chat-Id"
NOT_SAVED = ("temporary:", "local:")  # how its ids of temporary chats begin, now and in earlier versions
CODEX_COMPACTS = re.compile(r'"request_kind":\s*"compaction"')


def caller_of(request: Request, settings: Settings, body: Json | None = None) -> Caller:
    def header(name: str) -> str:
        """Names beyond ASCII arrive as raw UTF-8, or percent-encoded as Open WebUI sends them."""
        return unquote(request.headers.get(name, "").encode("latin-1"), errors="backslashreplace")

    key: Key | None = request.state.key
    base = BASE.match(request.scope["path"])
    assert base  # all of it is optional
    user = base["user"] or header(settings.user_header)
    if key and key.role != "front-end":
        if user not in ("", key.name):
            raise forbidden("This key is another user's. Leave the name out, or use a key with the role front-end.")
        user = key.name
    if not user and body and settings.user_from_body:
        user = optional(body, "user", str) or ""
    if key and not user and settings.user:  # all of a front end's users would share one memory
        raise forbidden(f"A front end must name its user, in the URL or the header {settings.user_header}.")
    agent = base["agent"] or header("X-Windowseat-Agent")
    chat = header("X-Windowseat-Conversation") or header(OPEN_WEBUI_CHAT)
    is_unsaved = header(OPEN_WEBUI_CHAT).startswith(NOT_SAVED)
    is_temporary = bool(base["temporary"] or is_unsaved or _flag(request, "X-Windowseat-Temporary"))
    is_compaction = CODEX_COMPACTS.search(header("X-Codex-Turn-Metadata"))
    is_side_request = True if is_compaction else _flag(request, "X-Windowseat-Side-Request")
    return Caller(Scope(user or settings.user, agent), chat, is_temporary, is_side_request)


def _flag(request: Request, name: str) -> bool | None:
    """Any value but a plain no is a yes: a front end may fill in its task's name, and a typo must not store a chat."""
    value = request.headers.get(name)
    return None if value is None else value.strip().lower() not in ("", "0", "false", "no", "off")


def require_admin(request: Request) -> None:
    if (key := request.state.key) and key.role != "admin":
        raise forbidden("This route needs an admin's key. Make one with `windowseat keys create NAME --role admin`.")
