"""Jobs that run in order, on a pool of threads that many queues share."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class SerialQueue:
    """Holds a thread only while it has jobs."""

    def __init__(self, pool: Executor) -> None:
        self._pool, self._lock = pool, Lock()
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()  # the first is running

    def submit(self, job: Callable[[], T]) -> "asyncio.Future[T]":
        """Queues a job at once. It runs even if nobody waits for it."""
        done: Future[T] = Future()
        done.set_running_or_notify_cancel()
        with self._lock:
            self._jobs.append((job, done))
            if len(self._jobs) == 1:
                self._pool.submit(self._work)
        queued = asyncio.wrap_future(done)
        shielded = asyncio.shield(queued)
        for future in (queued, shielded):  # or asyncio logs each failure that nobody waited for
            future.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        return shielded

    async def drained(self) -> None:
        """Returns once every job that is queued now has run."""
        await self.submit(lambda: None)

    def _work(self) -> None:
        while True:
            job, done = self._jobs[0]
            try:
                done.set_result(job())
            except BaseException as error:
                done.set_exception(error)
            with self._lock:
                self._jobs.popleft()
                if not self._jobs:
                    return
