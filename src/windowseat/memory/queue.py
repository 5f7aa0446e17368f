"""The jobs on one scope's state. They run in order, on a pool of threads that all scopes share."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from threading import Lock
from typing import Any, Concatenate, ParamSpec, TypeVar

from windowseat.memory.state import ScopeState

P = ParamSpec("P")
T = TypeVar("T")


class ScopeQueue:
    """A state, and the jobs that wait for it. It holds a thread only while there are any."""

    def __init__(self, state: ScopeState, pool: Executor) -> None:
        self.state = state
        self._pool = pool
        self._lock = Lock()
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()  # the first is running

    def run(self, job: Callable[Concatenate[ScopeState, P], T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
        """Queues a job at once. It runs even if nobody waits for it."""
        done: Future[T] = Future()
        done.set_running_or_notify_cancel()  # so that a caller who leaves cannot cancel it
        with self._lock:
            self._jobs.append((partial(job, self.state, *args, **kwargs), done))
            if len(self._jobs) == 1:
                self._pool.submit(self._work)
        queued = asyncio.wrap_future(done)
        # Otherwise asyncio logs each failure that nobody waited for.
        queued.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        return queued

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
