import asyncio
import logging
import socket
from contextlib import aclosing

import uvicorn

from windowseat.backends.fleet import Fleet
from windowseat.cli.terminal import printable
from windowseat.engine import Engine
from windowseat.errors import WindowseatError
from windowseat.server import create_app
from windowseat.settings import Settings

log = logging.getLogger("windowseat")

LOOPBACK = "127.0.0.1"
GREETING_SECONDS, SHUTDOWN_SECONDS = 2, 5


class OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record)).replace("\n", " ")


def run(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    engine = Engine(settings)
    try:
        listener = socket.create_server((LOOPBACK, settings.port))
    except OSError as error:
        raise WindowseatError(f"Cannot listen on port {settings.port}: {error}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each small reply waits 40 ms for an ACK
    address = f"http://{LOOPBACK}:{settings.port}"
    log.info("Windowseat is at %s for Ollama and Anthropic clients, and at %s/v1 for OpenAI clients.", address, address)
    if settings.user:
        log.info("A request that names no user is remembered as %s, in %s.", settings.user, settings.data_dir)
    else:
        log.info("A request that names no user sees only its own messages, and leaves nothing on disk.")
        log.info("To be remembered, pass --user NAME or use %s/u/NAME as the base URL.", address)
    asyncio.run(_greet(settings))
    config = uvicorn.Config(create_app(engine), log_level="warning", timeout_graceful_shutdown=SHUTDOWN_SECONDS)
    uvicorn.Server(config).run([listener])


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
