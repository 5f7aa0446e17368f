"""Background work shares the model's one cache slot with the chat, so it runs only while nobody waits."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from windowseat.memory.registry import HEAD_START

log = logging.getLogger("windowseat")

Job = Callable[[], Awaitable[None]]


class IdleWork:
    def __init__(self) -> None:
        self._requests: Counter[str] = Counter()
        self._waiting: dict[str, Job] = {}
        self._running: dict[str, asyncio.Task[None]] = {}

    @contextmanager
    def paused(self, model: str) -> Iterator[None]:
        """Marks a user's request. It cancels the job in progress, and the last one to end starts the next."""
        if task := self._running.pop(model, None):
            task.cancel()
        self._requests[model] += 1
        try:
            yield
        finally:
            self._requests -= Counter([model])
            if model not in self._requests and (job := self._waiting.pop(model, None)):
                self._running = {name: task for name, task in self._running.items() if not task.done()}
                self._running[model] = asyncio.create_task(_quietly(job))

    def schedule(self, model: str, job: Job) -> None:
        """Call it while paused. Only the latest job runs, since its prompt would evict the others'."""
        self._waiting[model] = job

    async def aclose(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)


async def _quietly(job: Job) -> None:
    try:
        await asyncio.sleep(HEAD_START)
        await job()
    except Exception as error:
        log.warning("Background work failed, which only slows the next reply: %s", error)
