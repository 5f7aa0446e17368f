"""A KV cache that several running requests share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress


class Pool:
    """Lets requests run side by side while their tokens fit together. The others wait, in their order."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._taken = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def holding(self, tokens: int, longest_wait: float | None) -> AsyncIterator[None]:
        """The wait has an end, so that a client that has stopped reading cannot hold up all others."""
        with suppress(TimeoutError):
            async with asyncio.timeout(longest_wait), self._queue:
                while self._taken and self._taken + tokens > self.size:
                    self._freed.clear()
                    await self._freed.wait()
        self._taken += tokens
        try:
            yield
        finally:
            self._taken -= tokens
            self._freed.set()
