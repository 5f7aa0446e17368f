"""Background work shares the model's one cache slot with the chat, so it runs only while nobody waits."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from windowseat.errors import WindowseatError, log_bug

log = logging.getLogger("windowseat")

HEAD_START = 0.02  # seconds for a reply's end, which would otherwise share the interpreter with background work
LONGEST_WAIT = 1.0  # seconds. A server that is never idle must still get its reading done.

Job = Callable[[], Awaitable[None]]


class IdleWork:
    """At most one job for each model, which a request to that model cancels."""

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
        """Sets the job that follows the present pause. Only the latest runs, since it would evict the others."""
        self._waiting[model] = job

    async def quiet(self) -> None:
        """Waits for a moment in which no request is being answered, for work that needs no model server."""
        for _ in range(int(LONGEST_WAIT / HEAD_START)):
            if not self._requests:
                return
            await asyncio.sleep(HEAD_START)

    async def aclose(self) -> None:
        for task in self._running.values():
            task.cancel()
        await self.finished()

    async def finished(self) -> None:
        """Waits for the jobs in progress."""
        await asyncio.gather(*self._running.values(), return_exceptions=True)


async def _quietly(job: Job) -> None:
    try:
        await asyncio.sleep(HEAD_START)
        await job()
    except WindowseatError as error:
        log.warning("Background work failed, which only slows the next reply: %s", error)
    except Exception as error:
        log_bug(error, "background work failed, which only slows the next reply")
