"""Tells what kind of server stands at a URL, whether it is hosted, and which key it takes."""

import os
import re
from collections.abc import Iterable
from contextlib import aclosing, suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from windowseat.backends.anthropic import Anthropic
from windowseat.backends.api import Api
from windowseat.backends.koboldcpp import KoboldCpp
from windowseat.backends.llamacpp import LlamaCpp
from windowseat.backends.lmstudio import LmStudio
from windowseat.backends.ollama import Ollama
from windowseat.backends.openai import OpenAi
from windowseat.backends.upstream import Upstream
from windowseat.backends.vllm import Vllm
from windowseat.conversation import Json
from windowseat.errors import UpstreamError
from windowseat.settings import Kind, Server

KINDS: dict[Kind, type[Upstream]] = {
    "ollama": Ollama,
    "llama.cpp": LlamaCpp,
    "vllm": Vllm,
    "lmstudio": LmStudio,
    "koboldcpp": KoboldCpp,
    "openai": OpenAi,
    "anthropic": Anthropic,
}
PROVIDERS: dict[str, tuple[Kind, str]] = {
    "api.openai.com": ("openai", "OPENAI_API_KEY"),
    "api.x.ai": ("openai", "XAI_API_KEY"),
    "api.anthropic.com": ("anthropic", "ANTHROPIC_API_KEY"),
    "ollama.com": ("ollama", "OLLAMA_API_KEY"),
}
OWNERS: dict[str, Kind] = {"llamacpp": "llama.cpp", "vllm": "vllm", "koboldcpp": "koboldcpp"}
HOME_NETWORK = re.compile(r"[^.]+|.+\.(localhost|local|internal|lan|home\.arpa|ts\.net)")


async def connect(server: Server) -> Upstream:
    """The upstream's `server` has `kind` and `hosted` filled in."""
    host = urlsplit(server.url).hostname or ""
    provided, usual_key = PROVIDERS.get(host, (None, None))
    key = _key(server.key_env or usual_key, host)
    kind = server.kind or provided or await _probe(server.url, key, _is_public(host))
    hosted = bool(provided) or kind == "anthropic" or (kind == "openai" and _is_public(host))
    known = {"kind": kind, "hosted": hosted if server.hosted is None else server.hosted}
    return KINDS[kind](server.model_copy(update=known), key)


def _key(variable: str | None, host: str) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not (key and key.isascii() and key.isprintable()):
        message = f"{host} needs a key in the environment variable {variable}. Set it, and start again."
        raise UpstreamError(message, 401, "upstream_unauthorized")
    return key


def _is_public(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_global
    return not HOME_NETWORK.fullmatch(host)


async def _probe(url: str, key: str, is_public: bool) -> Kind:
    """By what only that server has. Several others answer some of Ollama's routes too."""
    api = Api(url.removesuffix("/v1").removesuffix("/api"), key, is_public)
    async with aclosing(api.http):
        if kind := _by_owner((await api.peek("/v1/models")).get("data") or ()):
            return kind
        if "models" in await api.peek("/api/v1/models"):
            return "lmstudio"
        if "version" in await api.peek("/api/version") or "models" in await api.peek("/api/tags"):
            return "ollama"
        listing = OpenAi(Server(url=url, hosted=is_public), key)
        async with aclosing(listing.api.http):
            # A server must not pass for a plain one because it wants a key, is loading, or was until a moment ago.
            return _by_owner(await listing.entries()) or "openai"


def _by_owner(models: Iterable[Json]) -> Kind | None:
    return next((OWNERS[entry["owned_by"]] for entry in models if entry.get("owned_by") in OWNERS), None)
