"""One scope's memory. Whatever fails in here lowers a reply's quality and shows in its report, and no more."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from windowseat.conversation import Conversation, Json
from windowseat.errors import StoreError
from windowseat.fitting import Epoch
from windowseat.imports import Chat, ExportedScope
from windowseat.memory import embedding, learning, model_notes, retrieval, sources, transfer
from windowseat.memory.background import Background
from windowseat.memory.queue import SerialQueue
from windowseat.memory.retrieval import MemoryContext
from windowseat.memory.state import ScopeState
from windowseat.notes import NoteExtractor
from windowseat.recall.embedder import Embedder
from windowseat.recall.need import need_of
from windowseat.recall.vectors import Meaning
from windowseat.statements import Reader
from windowseat.store import ItemKind, Location, ModelNotes, Scope, StoredMessage

P = ParamSpec("P")
T = TypeVar("T")

# The seconds that a reply waits: for memory, for a scope that is being loaded, and for the pins and facts alone.
DEADLINE, LOADING, GLANCE = 2.0, 10.0, 0.5
STORING = 5.0  # and that its end waits for the exchange to be stored
# Messages and characters. Without a user, so short a chat is all in the prompt, and nothing needs a vector.
SHORT_CHAT, SHORT_TEXT = 16, 6_000


class ScopeMemory:
    """`quiet` waits for a moment in which background work holds up no reply."""

    def __init__(
        self,
        scope: Scope,
        state: ScopeState,
        queue: SerialQueue,
        embedder: Embedder,
        quiet: Callable[[], Awaitable[None]],
        is_temporary: bool,
    ) -> None:
        self.scope, self.policy, self.is_temporary = scope, state.policy, is_temporary
        self.troubles: dict[str, str] = {}  # by cause, for the reports, until each has passed
        self._state, self._queue, self._embedder = state, queue, embedder
        self._background = Background(self.run, state.keeps_transcripts, embedder, quiet, self.troubles)
        self._recording: set[asyncio.Task[None]] = set()

    @property
    def size(self) -> int:
        return self._state.archive.size

    @property
    def revision(self) -> str:
        """Changes when something is corrected or forgotten."""
        return self._state.revision

    async def synced_revision(self) -> str:
        """While the store is down, nothing can have changed in it."""
        with suppress(StoreError):
            await self.run(ScopeState.sync)
        return self.revision

    def run(
        self, job: Callable[Concatenate[ScopeState, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]":
        """For this package's own jobs."""
        self._state.reads_vectors = self._embedder.suits_reader
        return self._queue.submit(partial(job, self._state, *args, **kwargs))

    # A request's way

    async def retrieve(self, conversation: Conversation, chat: str) -> MemoryContext:
        state, need = self._state, need_of(conversation, Reader())
        searches = need.share and need.by_meaning and self._is_worth_embedding(conversation)
        meaning = await self.meaning(need.query) if searches else None
        warnings = [*self.troubles.values(), *filter(None, [self._embedder.trouble if searches else None])]
        retrieving = self.run(retrieval.retrieve, conversation, chat, need, meaning)
        if self._state.store and self._embedder.suits_reader:
            self._background.read_ahead(conversation, {need.query: meaning.vector} if meaning else {})
        try:
            await asyncio.wait([retrieving], timeout=DEADLINE)
            context = await asyncio.wait_for(retrieving, LOADING if state.is_loading else 0)
        except Exception as error:
            cause = "It is busy or still loading." if isinstance(error, TimeoutError) else str(error)
            try:
                glance = asyncio.to_thread(retrieval.at_a_glance, state, conversation, chat, need.query)
                context = await asyncio.wait_for(glance, GLANCE)
                warnings.append(f"This reply went without memory, but for pins and facts. {cause}")
            except Exception:
                context = retrieval.without_memory(state, conversation, chat)
                warnings.append(f"This reply went without memory. {cause}")
        return replace(context, warnings=warnings)

    async def meaning(self, query: str) -> Meaning | None:
        """A query's vector, if it can be had at once. The next job then has stored vectors to compare it with."""
        if meaning := await self._embedder.meaning(query):
            self.run(embedding.load, self._embedder.name)
        return meaning

    async def look_ahead(self, context: MemoryContext, ahead: Conversation) -> MemoryContext:
        """For a conversation whose last message is a stand-in, which is not taken in."""
        return await self.run(retrieval.retrieve, ahead, context.chat, None, None)

    def epoch(self, model: str, context: MemoryContext) -> Epoch | None:
        return self._state.epochs.find(model, context.conversation)

    def keep_epoch(self, model: str, context: MemoryContext, epoch: Epoch) -> None:
        """A forgotten statement that the client still sends must not reach the disk in a shortened message."""
        may_store = context.memories.for_notes.redacted.keys().isdisjoint(epoch.plan.shortened)
        self._state.epochs.keep(model, context.conversation.chain[epoch.length - 1], epoch, may_store)
        if not epoch.announced:  # no exchange is about to take it along
            self.run(ScopeState.flush)

    async def record(self, context: MemoryContext, answered: Conversation, warn: Callable[[str], None]) -> None:
        """Returns once the exchange is on the disk, or that is overdue. It goes on even if the caller leaves."""
        stored = self.run(learning.record, answered, context.chat, context.generation, self._background.read)

        async def follow_up() -> None:
            try:
                for warning in await stored:
                    warn(warning)
                self.troubles.pop("store", None)
            except Exception as error:
                self.troubles["store"] = f"The exchange is not stored yet, and will be once the store works. {error}"
                warn(self.troubles["store"])
                if isinstance(error, StoreError):
                    self._background.keep_trying()
            if self._is_worth_embedding(answered):
                self._background.embed()

        self._recording.add(task := asyncio.create_task(follow_up()))
        task.add_done_callback(self._recording.discard)
        if self._state.store and self.policy.keep != "nothing" and not (await asyncio.wait([task], timeout=STORING))[0]:
            warn("The store is slow, so the reply ended before the exchange was stored.")

    # Background work

    async def read_all(self) -> bool:
        """Returns once every statement has its vector. False if there is no model to make them."""
        await asyncio.wait([self._background.embed()])
        return await self._embedder.ready()

    async def aclose(self) -> None:
        await asyncio.gather(*self._recording)
        await self._background.aclose()
        await self._queue.drained()

    def stop(self) -> None:
        self._background.stop()

    # For the writer model

    def leased(self, job: str, seconds: float) -> AbstractAsyncContextManager[bool]:
        return self._background.leased(job, seconds)

    async def messages(self, links: Sequence[bytes]) -> list[StoredMessage]:
        return await self.run(lambda state: [state.archive.messages[link] for link in links])

    async def model_notes(self) -> dict[tuple[bytes, int], ModelNotes]:
        """By the link of each block's last message, and its depth."""
        return await self.run(lambda state: dict(state.model_notes))

    async def save_notes(self, new: ModelNotes | None = None, picked: Sequence[tuple[ItemKind, Location]] = ()) -> None:
        await self.run(model_notes.save, new and replace(new, used=self._state.clock()), picked)

    # For imports and the inspector

    async def import_chats(self, chats: Sequence[Chat]) -> int:
        return await self.run(transfer.take_chats, chats)

    async def import_scope(self, scope: ExportedScope) -> int:
        return await self.run(transfer.restore, scope)

    async def notes(self) -> list[Json]:
        """Notes are not stored, so they are taken anew, and outside the queue, where a reply would wait for them."""
        branches = await self.run(sources.latest_branches)
        return await asyncio.to_thread(sources.notes, branches, NoteExtractor(self._state.reader))

    async def source(self, id: str) -> list[Json]:
        return await self.run(sources.source, id)

    def _is_worth_embedding(self, conversation: Conversation) -> bool:
        messages = conversation.messages
        return bool(self._state.store) or len(messages) > SHORT_CHAT or sum(len(m.text) for m in messages) > SHORT_TEXT
