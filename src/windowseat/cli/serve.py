import asyncio
import gc
import logging
import socket
import sys
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import psutil
import uvicorn

from windowseat.backends.fleet import Fleet
from windowseat.cli.terminal import printable
from windowseat.engine import Engine
from windowseat.errors import InvalidRequest, StoreError, WindowseatError
from windowseat.server import create_app
from windowseat.server.guard import NAME_THE_SERVER
from windowseat.settings import Settings
from windowseat.store import Store
from windowseat.store.keys import KeysMarker, read_keys

log = logging.getLogger("windowseat")

GREETING_SECONDS = 2
ANY_ADDRESS = {"0.0.0.0", "::"}


class OneLine(logging.Formatter):
    """Keeps a record on one line, so that no caller's text can forge another."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record)).replace("\n", " ")


def run(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    check_upstreams(settings)
    engine = Engine.of(settings)
    has_keys = asks_for_keys(settings, engine.memories.disk)
    listener = _listen(settings)
    _announce(settings, has_keys)
    asyncio.run(_greet(settings))
    gc.freeze()
    gc.set_threshold(50_000)  # a long history is thousands of new objects, and a full collection takes 40 ms
    sys.setswitchinterval(0.0005)  # beside background work, each step of a request would wait 5 ms for its turn
    uvicorn.Server(uvicorn.Config(create_app(engine), log_level="warning")).run([listener])


def check_upstreams(settings: Settings) -> None:
    for server in settings.servers.values():
        if is_own_address(settings, server.url):
            raise InvalidRequest(
                f"The upstream is on port {settings.port} of this machine, where Windowseat itself would listen. "
                f"{NAME_THE_SERVER} To put Windowseat in Ollama's place, see `windowseat service --help`."
            )


def is_own_address(settings: Settings, url: str) -> bool:
    address = urlsplit(url)
    if (address.port or (443 if address.scheme == "https" else 80)) != settings.port:
        return False
    ours, theirs = _addresses(settings.host), _addresses(address.hostname or "")
    if ours & ANY_ADDRESS:
        ours |= {entry.address for entries in psutil.net_if_addrs().values() for entry in entries}
    if theirs & ANY_ADDRESS:  # as a target, it means loopback
        theirs |= {"127.0.0.1", "::1"}
    return not ours.isdisjoint(theirs)


def _addresses(host: str) -> set[str]:
    try:
        return {str(place[0]) for *_, place in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return set()


def asks_for_keys(settings: Settings, store: Store) -> bool:
    """Raises where other machines could get in without one."""
    if settings.allow_anyone:
        return False
    if settings.is_loopback:
        with suppress(StoreError):
            if read_keys(store):
                return True
        return KeysMarker(store, settings).is_set
    if not read_keys(store):
        raise InvalidRequest(
            f"On {settings.host}, other machines could read every memory. "
            "Make a key first, with `windowseat keys create NAME`, or pass --allow-anyone."
        )
    return True


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        place = f"port {settings.port} of {settings.host}"
        raise WindowseatError(f"Cannot listen on {place}: {error}. Choose another with --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each small reply waits 40 ms for an ACK
    return listener


def _announce(settings: Settings, has_keys: bool) -> None:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    address = f"http://{host}:{settings.port}"
    log.info("Windowseat is at %s for Ollama and Anthropic clients, and at %s/v1 for OpenAI clients.", address, address)
    log.info("See what the model read at %s/windowseat/", address)
    if has_keys:
        log.info("Each request needs a key, which says whose memory it uses.")
    elif settings.user:
        log.info("A request that names no user is remembered as %s.", settings.user)
    else:
        log.info("A request that names no user sees only its own messages, and leaves nothing on disk.")
        log.info("To be remembered, pass --user NAME or use %s/u/NAME as the base URL.", address)
    if not (settings.database or settings.data_dir.is_dir()):
        log.info("The data folder %s does not exist yet, so memory starts empty.", settings.data_dir)
    if settings.allow_anyone:
        log.warning("No key is asked for: whoever reaches this port can read every memory and manage the models.")


async def _greet(settings: Settings) -> None:
    """A server may well start later, so its absence is only a warning."""

    async def greet(name: str) -> None:
        try:
            upstream = await asyncio.wait_for(fleet.upstream(name), GREETING_SECONDS)
            kind = f"{upstream.server.kind}, hosted" if upstream.server.hosted else upstream.server.kind
            log.info("The upstream %s is %s (%s).", name, upstream.api.address, kind)
        except (WindowseatError, TimeoutError) as error:
            log.warning("%s", str(error) or f"The upstream {name} does not answer yet.")

    async with aclosing(Fleet(settings)) as fleet:
        await asyncio.gather(*map(greet, fleet.servers))
