"""Whether the store and the user's own model servers answer."""

import asyncio
import time
from collections.abc import Awaitable

from windowseat.conversation import Json
from windowseat.engine import Engine
from windowseat.errors import WindowseatError

FRESH_SECONDS, PATIENCE = 1, 3


class Health:
    """It needs no key, so however often it is asked, it looks at most once a second."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._looked = engine, 0.0
        self._look: asyncio.Task[Json] | None = None

    async def read(self) -> Json:
        if self._look is None or (self._look.done() and time.monotonic() - self._looked > FRESH_SECONDS):
            self._look, self._looked = asyncio.create_task(self._check()), time.monotonic()
        return await asyncio.shield(self._look)

    async def _check(self) -> Json:
        checks = [asyncio.to_thread(self._engine.bank.disk.scopes, ""), *map(self._ask, self._engine.fleet.servers)]
        store, *upstreams = await asyncio.gather(*map(_passes, checks))
        return {"status": "ok" if store and all(upstreams) else "degraded", "store": store, "upstreams": all(upstreams)}

    async def _ask(self, name: str) -> None:
        upstream = await self._engine.fleet.upstream(name)
        if not upstream.server.hosted:
            await upstream.listing()


async def _passes(check: Awaitable[object]) -> bool:
    try:
        await asyncio.wait_for(check, PATIENCE)
    except (WindowseatError, TimeoutError):
        return False
    return True
