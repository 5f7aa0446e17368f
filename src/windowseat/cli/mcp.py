"""`windowseat mcp`: works on the store, as `windowseat memory` does, so it needs no proxy and no key."""

import asyncio
from contextlib import aclosing

from windowseat.cli.memory import require_keeping
from windowseat.engine import Engine
from windowseat.settings import Settings
from windowseat.store import Scope


def run(settings: Settings, agent: str) -> None:
    from windowseat.server.mcp_tools import memory_server

    async def serve() -> None:
        async with aclosing(Engine.of(settings)) as engine:
            await memory_server(engine.memories, Scope(settings.user, agent)).run_stdio_async()

    require_keeping(settings.policy(agent).keep)
    asyncio.run(serve())
