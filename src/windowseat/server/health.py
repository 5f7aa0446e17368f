"""Whether the store takes writes, and the user's own model servers answer."""

import asyncio
import logging
import time
from collections.abc import Awaitable

from windowseat.conversation import Json
from windowseat.engine import Engine
from windowseat.errors import StoreError, WindowseatError
from windowseat.server.keyring import Keyring

log = logging.getLogger("windowseat")

FRESH_SECONDS = 1
TIMEOUT = 3


class Health:
    """The health check. It needs no key, so however often it is asked, it runs at most once a second."""

    def __init__(self, engine: Engine, keyring: Keyring) -> None:
        self._engine = engine
        self._keyring = keyring
        self._started = 0.0
        self._latest: asyncio.Task[Json] | None = None
        self._logged = ""

    async def read(self) -> Json:
        if self._latest is None or (self._latest.done() and time.monotonic() - self._started > FRESH_SECONDS):
            self._latest = asyncio.create_task(self._check())
            self._started = time.monotonic()
        return await asyncio.shield(self._latest)

    async def _check(self) -> Json:
        checks = [self._check_store(), *map(self._check_upstream, self._engine.fleet.servers)]
        store, *upstreams = await asyncio.gather(*map(_passes, checks))
        return {"status": "ok" if store and all(upstreams) else "degraded", "store": store, "upstreams": all(upstreams)}

    async def _check_store(self) -> None:
        await self._keyring.check()
        try:
            await asyncio.to_thread(self._engine.memories.disk.check)
        except StoreError as error:
            if str(error) != self._logged:  # the answer is public, so only the log has the cause
                log.warning("%s", error)
            self._logged = str(error)
            raise
        self._logged = ""

    async def _check_upstream(self, name: str) -> None:
        upstream = await self._engine.fleet.upstream(name)
        if not upstream.server.hosted:
            await upstream.listing()


async def _passes(check: Awaitable[object]) -> bool:
    try:
        await asyncio.wait_for(check, TIMEOUT)
    except (WindowseatError, TimeoutError):
        return False
    return True
