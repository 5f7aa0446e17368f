"""One scope's work between requests: embedding, reading in full, and storing what a fault held back."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress

from windowseat.conversation import Conversation
from windowseat.errors import StoreError, log_bug
from windowseat.memory import embedding, learning
from windowseat.memory.queue import ScopeQueue
from windowseat.memory.state import ChatInfo, ScopeState
from windowseat.statements import Vectors

LEASE = "embed"
LEASE_SECONDS = 15
POLL_SECONDS = 0.5
RETRY_SECONDS = 3


class Background:
    """One scope's background tasks. `quiet` waits for a moment in which they hold up no reply."""

    def __init__(self, queue: ScopeQueue, quiet: Callable[[], Awaitable[None]]) -> None:
        self.troubles: dict[str, str] = {}  # by cause, for the reports, until each has passed
        self._run = queue.run
        self._embedder = queue.state.embedder
        self._quiet = quiet
        self._tasks: dict[str, asyncio.Task[None]] = {}  # the latest of each kind
        self._has_lease = False  # it stays true if the store fails at the release

    def read_ahead(self, conversation: Conversation, chat: ChatInfo, known: Vectors) -> asyncio.Task[None]:
        """The user's latest words are embedded while the model answers, so that they are read in full at its end."""
        if "read ahead" in self._tasks:
            self._tasks["read ahead"].cancel()
        self._tasks["read ahead"] = asyncio.create_task(self._read_ahead(conversation, chat, known))
        return self._tasks["read ahead"]

    def embed(self) -> asyncio.Task[None]:
        return self._ensure_running("embed", self._embed)

    def keep_trying(self) -> None:
        """To store what is due. The user may have left, so no later exchange would make up for it."""
        self._ensure_running("retry", self._retry)

    @property
    def is_retrying(self) -> bool:
        """Then RAM has an exchange that the store lacks."""
        return "retry" in self._tasks and not self._tasks["retry"].done()

    def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def aclose(self) -> None:
        self.stop()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        if "store" in self.troubles:
            await self._store_due()

    def _ensure_running(self, kind: str, work: Callable[[], Coroutine[None, None, None]]) -> asyncio.Task[None]:
        if kind not in self._tasks or self._tasks[kind].done():
            self._tasks[kind] = asyncio.create_task(work())
        return self._tasks[kind]

    async def _read_ahead(self, conversation: Conversation, chat: ChatInfo, known: Vectors) -> None:
        with suppress(Exception):  # the light reader stands in, and `embed` says what is wrong
            batch = await self._run(embedding.latest, conversation, chat)
            vectors = await self._embedder.vectors([text for text in batch.values() if text not in known])
            await self._run(embedding.attach, batch, {**known, **vectors})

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
        run = self._run
        is_ready = await self._embedder.ready()
        if is_ready and await run(embedding.load):
            return True
        if await run(learning.read_more):
            return True
        if not is_ready or not await run(embedding.has_work):
            return False
        async with self._embedder.background:
            try:
                if await run(self._lease):
                    return await run(embedding.load) or await self._embed_batch()
            finally:
                run(self._release)
        await asyncio.sleep(POLL_SECONDS)
        return True

    async def _embed_batch(self) -> bool:
        """False if the model fails."""
        batch = await self._run(embedding.waiting)
        items = await self._run(embedding.items_without_vectors)
        try:
            vectors = await self._embedder.vectors([*batch.values(), *items])
        except Exception as error:
            self._embedder.fail(error)
            return False
        await self._run(embedding.attach, batch, vectors)
        await self._run(embedding.attach_to_items, {text: vectors[text] for text in items})
        return True

    def _lease(self, state: ScopeState) -> bool:
        """Whether this process may embed. Where vectors are stored, all processes get those that one has made."""
        if not state.keeps_transcripts:
            return True
        with state.writing(durable=False) as (rows, _):
            if rows.lease(LEASE, time.time(), LEASE_SECONDS):
                self._has_lease = True
        return self._has_lease

    def _release(self, state: ScopeState) -> None:
        if self._has_lease:
            with state.writing(durable=False) as (rows, _):
                rows.release(LEASE)
            self._has_lease = False
