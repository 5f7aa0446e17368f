"""One scope's work between requests: embedding, storing what a fault held back, and leases on work that is shared."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from windowseat.conversation import Conversation
from windowseat.errors import StoreError
from windowseat.memory import embedding, learning
from windowseat.memory.state import ScopeState
from windowseat.recall.embedder import Embedder
from windowseat.statements import Vectors, split, spoken_text
from windowseat.statements.statement import plain

P = ParamSpec("P")
T = TypeVar("T")

LEASE_SECONDS, POLL_SECONDS, RETRY_SECONDS = 15, 0.5, 3
READ_AHEAD = 8  # statements


class Run(Protocol):
    """Queues a job on the scope's state."""

    def __call__(
        self, job: Callable[Concatenate[ScopeState, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]": ...


class Background:
    """`is_shared` says whether other processes see the results. `troubles` takes what the reports should say."""

    def __init__(
        self,
        run: Run,
        is_shared: bool,
        embedder: Embedder,
        quiet: Callable[[], Awaitable[None]],
        troubles: dict[str, str],
    ) -> None:
        self._run, self._is_shared, self._embedder = run, is_shared, embedder
        self._quiet, self._troubles = quiet, troubles
        self._unreleased: set[str] = set()  # jobs whose leases are still ours, since the store failed as they ended
        self._embedding: asyncio.Task[None] | None = None
        self._retrying: asyncio.Task[None] | None = None
        self._reading_ahead: asyncio.Task[Vectors] | None = None

    def read_ahead(self, conversation: Conversation, known: Vectors) -> None:
        """The user's latest words are embedded while the model answers, so that they are read in full at its end."""
        if self._reading_ahead:
            self._reading_ahead.cancel()
        self._reading_ahead = asyncio.create_task(self._read_ahead(conversation, known))

    @property
    def read(self) -> Vectors:
        """What has been read ahead, if that is done."""
        ahead = self._reading_ahead
        return ahead.result() if ahead and ahead.done() and not ahead.cancelled() else {}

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
            with state.writing() as (rows, _):
                won.append(rows.lease(job, time.time(), seconds) or job in self._unreleased)

        def release(state: ScopeState) -> None:
            if any(won):
                self._unreleased.add(job)
                with state.writing() as (rows, _):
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
        if "store" in self._troubles:
            await self._store_due()

    @property
    def _tasks(self) -> "list[asyncio.Task[Any]]":
        return [task for task in (self._embedding, self._reading_ahead, self._retrying) if task]

    async def _read_ahead(self, conversation: Conversation, known: Vectors) -> Vectors:
        text = spoken_text(conversation.messages[conversation.turns[-1]])[:4000]
        said = [plain(text, span) for span in split(text) if span.voice != "code"][:READ_AHEAD]
        try:
            wanted = [*said, *await self._run(embedding.items_without_vectors)]
            return {**known, **await self._embedder.vectors([text for text in wanted if text not in known])}
        except Exception:
            return {}  # the light reader stands in, and `embed` says what is wrong

    async def _retry(self) -> None:
        while "store" in self._troubles:
            await asyncio.sleep(RETRY_SECONDS)
            await self._store_due()

    async def _store_due(self) -> None:
        with suppress(StoreError):
            await self._run(learning.store_due)
            self._troubles.pop("store", None)

    async def _embed(self) -> None:
        embedder, run = self._embedder, self._run
        try:
            while await embedder.ready():
                await self._quiet()
                if await run(embedding.load, embedder.name):
                    continue
                if not await run(embedding.waiting):
                    return
                async with embedder.background, self.leased("embed", LEASE_SECONDS) as is_ours:
                    if is_ours and not await run(embedding.load, embedder.name):
                        batch = await run(embedding.waiting)
                        items = await run(embedding.items_without_vectors) if embedder.suits_reader else []
                        vectors = await embedder.vectors([*batch.values(), *items])
                        await run(embedding.attach, embedder.name, batch, vectors)
                if not is_ours:
                    await asyncio.sleep(POLL_SECONDS)
        except StoreError as error:
            self._troubles["store"] = f"The embeddings are not stored yet. {error}"
        except Exception as error:
            embedder.fail(error)
