"""One scope's work between requests: embedding, storing what a fault held back, and leases on work that is shared."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from windowseat.conversation import Conversation
from windowseat.errors import StoreError, log_bug
from windowseat.memory import embedding, learning
from windowseat.memory.queue import ScopeQueue
from windowseat.memory.state import ChatInfo, ScopeState
from windowseat.statements import Vectors

LEASE_SECONDS = 15
POLL_SECONDS = 0.5
RETRY_SECONDS = 3


class Background:
    """One scope's background tasks. `quiet` waits for a moment in which they hold up no reply."""

    def __init__(self, queue: ScopeQueue, quiet: Callable[[], Awaitable[None]]) -> None:
        self.troubles: dict[str, str] = {}  # by cause, for the reports, until each has passed
        self._run = queue.run
        self._embedder = queue.embedder
        self._is_shared = queue.state.keeps_transcripts  # other processes see the results
        self._quiet = quiet
        self._unreleased: set[str] = set()  # jobs whose leases are still ours, since the store failed as they ended
        self._embedding: asyncio.Task[None] | None = None
        self._retrying: asyncio.Task[None] | None = None
        self._reading_ahead: asyncio.Task[None] | None = None

    def read_ahead(self, conversation: Conversation, chat: ChatInfo, known: Vectors) -> asyncio.Task[None]:
        """The user's latest words are embedded while the model answers, so that they are read in full at its end."""
        if self._reading_ahead:
            self._reading_ahead.cancel()
        self._reading_ahead = asyncio.create_task(self._read_ahead(conversation, chat, known))
        return self._reading_ahead

    def embed(self) -> asyncio.Task[None]:
        if self._embedding is None or self._embedding.done():
            self._embedding = asyncio.create_task(self._embed())
        return self._embedding

    def keep_trying(self) -> None:
        """To store what is due. The user may have left, so no later exchange would make up for it."""
        if self._retrying is None or self._retrying.done():
            self._retrying = asyncio.create_task(self._retry())

    @asynccontextmanager
    async def leased(self, job: str, seconds: float) -> AsyncIterator[bool]:
        """Whether this process may do a job whose result all of them will see."""

        def lease(state: ScopeState) -> None:
            with state.writing(durable=False) as (rows, _):
                won.append(rows.lease(job, time.time(), seconds) or job in self._unreleased)

        def release(state: ScopeState) -> None:
            if any(won):
                self._unreleased.add(job)
                with state.writing(durable=False) as (rows, _):
                    rows.release(job)
                self._unreleased.remove(job)

        won: list[bool] = []
        try:
            if self._is_shared:
                await self._run(lease)
            yield all(won)
        finally:
            self._run(release)

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def aclose(self) -> None:
        self.stop()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if "store" in self.troubles:
            await self._store_due()

    @property
    def _tasks(self) -> "list[asyncio.Task[Any]]":
        return [task for task in (self._embedding, self._reading_ahead, self._retrying) if task]

    async def _read_ahead(self, conversation: Conversation, chat: ChatInfo, known: Vectors) -> None:
        with suppress(Exception):  # the light reader stands in, and `embed` says what is wrong
            batch = await self._run(embedding.latest, conversation, chat)
            vectors = await self._embedder.vectors([text for text in batch.values() if text not in known])
            await self._run(embedding.attach, self._embedder.name, batch, {**known, **vectors})

    async def _retry(self) -> None:
        while "store" in self.troubles:
            await asyncio.sleep(RETRY_SECONDS)
            await self._store_due()

    async def _store_due(self) -> None:
        with suppress(StoreError):
            await self._run(learning.store_due)
            self.troubles.pop("store", None)

    async def _embed(self) -> None:
        """The user's statements get their vectors first, and are read before the rest get theirs."""
        try:
            await self._quiet()
            while await self._step():
                await self._quiet()
        except StoreError as error:
            self.troubles["store"] = f"The embeddings are not stored yet. {error}"
        except Exception as error:
            self.troubles["reader"] = log_bug(error, "some messages were not read for the timeline")
        else:
            self.troubles.pop("reader", None)

    async def _step(self) -> bool:
        """False once there is nothing left to do."""
        embedder = self._embedder
        run = self._run
        is_ready = await embedder.ready()
        if is_ready and await run(embedding.load, embedder.name):
            return True
        if (not is_ready or await run(embedding.is_ready_for_reader)) and await run(learning.read_more):
            return True
        if not is_ready or not await run(embedding.has_work):
            return False
        async with embedder.background, self.leased("embed", LEASE_SECONDS) as is_ours:
            if is_ours and not await run(embedding.load, embedder.name):
                batch = await run(embedding.waiting)
                items = await run(embedding.items_without_vectors)
                try:
                    vectors = await embedder.vectors([*batch.values(), *items])
                except Exception as error:
                    embedder.fail(error)
                    return False
                await run(embedding.attach, embedder.name, batch, vectors)
                await run(embedding.attach_to_items, {text: vectors[text] for text in items})
        if not is_ours:
            await asyncio.sleep(POLL_SECONDS)
        return True
