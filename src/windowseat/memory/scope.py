"""One scope's memory. Whatever fails in here lowers a reply's quality and shows in its report, and no more."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from windowseat.conversation import Conversation
from windowseat.errors import StoreError, log_bug
from windowseat.memory import embedding, learning, retrieval
from windowseat.memory.background import Background
from windowseat.memory.epochs import Epochs
from windowseat.memory.queue import ScopeQueue
from windowseat.memory.retrieval import MemoryContext
from windowseat.memory.state import ChatInfo, ScopeState
from windowseat.recall.need import Need, need_of
from windowseat.recall.vectors import QueryVector
from windowseat.statements import Reader
from windowseat.statements.statement import LIKELY
from windowseat.store import Scope

log = logging.getLogger("windowseat")

BRIEFLY = 2.0  # seconds that a reply waits for memory, if it asks nothing of the past
GLANCE = 0.5  # that it then waits for the timeline alone
SEARCHING = 10.0  # that the owner's search waits for its query's vector
STORING = 5.0  # that a reply's end waits for the exchange to be stored
SHORT_CHAT = 16  # messages. Without a user, so short a chat is all in the prompt, and nothing needs a vector.
SHORT_TEXT = 6_000  # characters
WITHOUT_RECALL = "Memory could not be searched for this message. If the answer depends on earlier talk, say so."


class ScopeMemory:
    """What the engine sees of one scope: recall for a request, the record of its reply, and the owner's jobs."""

    def __init__(
        self, scope: Scope, queue: ScopeQueue, quiet: Callable[[], Awaitable[None]], is_temporary: bool
    ) -> None:
        self.scope = scope
        self.policy = queue.state.policy
        self.is_temporary = is_temporary
        self.run = queue.run
        self.background = Background(queue, quiet)
        self.troubles = self.background.troubles
        self._state = queue.state
        self._embedder = queue.state.embedder
        self._recording: set[asyncio.Task[None]] = set()

    @property
    def size(self) -> int:
        return self._state.archive.size

    @property
    def has_backlog(self) -> bool:
        """Many messages await the full reader, as after an import."""
        return len(self._state.readers) > SHORT_CHAT

    @property
    def revision(self) -> str:
        """Changes when something is corrected or forgotten."""
        return self._state.revision

    async def synced_revision(self) -> str:
        """While the store is down, nothing can have changed in it."""
        with suppress(StoreError):
            await self.run(ScopeState.sync)
        return self.revision

    # A request's way

    async def retrieve(self, conversation: Conversation, chat: ChatInfo) -> MemoryContext:
        """Memory's context for a request, or a reduced one if memory fails or is busy beyond `memory_wait`."""
        need = Need()
        try:
            need = need_of(conversation, Reader())
            is_urgent = need.chance >= LIKELY or need.is_about_memory
            seconds = self.policy.memory_wait if is_urgent else min(self.policy.memory_wait, BRIEFLY)
            async with asyncio.timeout(seconds):
                return await self._retrieve(conversation, chat, need, seconds)
        except (TimeoutError, StoreError) as error:
            cause = str(error) or "It is busy or still loading."
        except Exception as error:
            cause = log_bug(error, "memory could not be searched")
        context = await self._at_a_glance(conversation, chat)
        warning = f"This reply went without memory{', but for pins and facts' if context else ''}. {cause}"
        context = context or retrieval.without_memory(self._state, conversation, chat)
        log.warning("%s", warning)
        memories = replace(context.memories, notices=(WITHOUT_RECALL,) if need.chance >= LIKELY else ())
        return replace(context, memories=memories, warnings=[*self.troubles.values(), warning])

    async def _at_a_glance(self, conversation: Conversation, chat: ChatInfo) -> MemoryContext | None:
        """The timeline straight from the store, or None if that fails too."""
        if not self._state.store:
            return None
        try:
            glance = asyncio.to_thread(retrieval.at_a_glance, self._state, self._state.store, conversation, chat)
            return await asyncio.wait_for(glance, GLANCE)
        except (TimeoutError, StoreError):
            return None
        except Exception as error:
            log_bug(error, "the timeline could not be read")
            return None

    async def _retrieve(self, conversation: Conversation, chat: ChatInfo, need: Need, seconds: float) -> MemoryContext:
        searches = need.by_meaning and self._is_worth_embedding(conversation)
        meaning = await self.meaning(need.query, seconds / 3) if searches else None
        known = {need.query: meaning.vector} if meaning else {}
        reads_ahead = self._state.store and self._embedder.suits_reader and not chat.is_guest
        if reads_ahead and need.is_about_memory:  # the model is told what was done, so that must be settled now
            await asyncio.wait([self.background.read_ahead(conversation, chat, known)])
        context = await self.run(retrieval.retrieve, conversation, chat, need, meaning)
        if reads_ahead:
            self.background.read_ahead(conversation, chat, known)
        trouble = self._embedder.trouble if searches else None
        return replace(context, warnings=[*self.troubles.values(), *filter(None, [trouble])])

    async def meaning(self, query: str, seconds: float = SEARCHING) -> QueryVector | None:
        """A query's vector, if there is a model to make it. The stored vectors are then loaded too."""
        meaning = await self._embedder.meaning(query, seconds)
        while meaning is not None and await self.run(embedding.load):
            pass
        return meaning

    async def look_ahead(self, context: MemoryContext, ahead: Conversation) -> MemoryContext:
        """For a conversation whose last message is a stand-in, which is not taken in."""
        return await self.run(retrieval.retrieve, ahead, context.chat, None, None)

    @property
    def epochs(self) -> Epochs:
        return self._state.epochs

    def flush(self) -> None:
        self.run(ScopeState.flush)

    async def record(self, context: MemoryContext, answered: Conversation, warn: Callable[[str], None]) -> None:
        """Returns once the exchange is on the disk, or that is overdue. It goes on even if the caller leaves."""
        stored = self.run(learning.record, answered, context.chat, context.generation)

        async def follow_up() -> None:
            try:
                for warning in await stored:
                    warn(warning)
                self.troubles.pop("store", None)
            except StoreError as error:
                self.troubles["store"] = f"The exchange is not stored yet, and will be once the store works. {error}"
                warn(self.troubles["store"])
                self.background.keep_trying()
            except Exception as error:
                warn(log_bug(error, "this exchange was stored without being read"))
                self.run(learning.store_unread)
            if self._is_worth_embedding(answered):
                self.background.embed()

        task = asyncio.create_task(follow_up())
        self._recording.add(task)
        task.add_done_callback(self._recording.discard)
        if self._state.store and self.policy.keep != "nothing":
            await asyncio.wait([task], timeout=STORING)
            if not task.done():
                warn("The store is slow, so the reply ended before the exchange was stored.")

    # Background work

    async def read_all(self) -> bool:
        """Returns once every statement has its vector. False if there is no model to make them."""
        await asyncio.wait([self.background.embed()])
        return await self._embedder.ready()

    async def aclose(self) -> None:
        await asyncio.gather(*self._recording)
        await self.background.aclose()
        await self.run(lambda _: None)  # it follows every job that is queued

    def _is_worth_embedding(self, conversation: Conversation) -> bool:
        messages = conversation.messages
        return bool(self._state.store) or len(messages) > SHORT_CHAT or sum(len(m.text) for m in messages) > SHORT_TEXT
