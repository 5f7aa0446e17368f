"""All scopes' memories. Whatever fails in here lowers a reply's quality and shows in its report, and no more."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np
from cachetools import LRUCache

from windowseat.conversation import Conversation
from windowseat.errors import StoreError, StoreTooNew
from windowseat.memory.consult import Consulted, at_a_glance, consult, without_memory
from windowseat.memory.keeper import Keeper
from windowseat.recall.embedder import Embedder
from windowseat.recall.need import need_of
from windowseat.settings import Settings
from windowseat.store import Scope, Store

log = logging.getLogger("windowseat")

DEADLINE = 2.0  # seconds that a reply waits for memory
GLANCE = 0.5  # and then for the pins and facts alone
HELD = 128  # scopes, and as many chats without a user
EMBEDDED_AT_ONCE = 32
SHORT_CHAT = 16  # messages; without a user, these are all in the prompt, so nothing needs a vector


@dataclass(frozen=True)
class Caller:
    scope: Scope = field(default_factory=Scope)
    chat: str = ""  # the conversation's name, if the caller gave one


@dataclass(frozen=True)
class Visit:
    """One request's dealings with memory."""

    keeper: Keeper
    chat: str
    whole: Conversation
    found: Consulted
    warnings: list[str]


class Bank:
    def __init__(self, settings: Settings, embedder: Embedder, clock: Callable[[], float]) -> None:
        self._settings, self.embedder, self._clock = settings, embedder, clock
        self.disk, self._ram = Store(settings.store_file), Store(None)
        self._named: LRUCache[Scope, Keeper] = LRUCache(HELD)
        self._nameless: LRUCache[tuple[Scope, bytes], Keeper] = LRUCache(HELD)
        self._recording: set[asyncio.Task[None]] = set()
        self._embedding: dict[Keeper, asyncio.Task[None]] = {}
        try:
            self.disk.scopes()
        except StoreTooNew:
            raise
        except StoreError as error:
            log.warning("%s", error)

    def keeper(self, scope: Scope, root: bytes = b"") -> Keeper:
        """With no user, each chat has a keeper of its own, which has no store."""
        policy = self._settings.policy(scope.agent)
        store = None if not scope.user else self._ram if policy.keep == "nothing" else self.disk
        held: Any = self._named if scope.user else self._nameless
        key = scope if scope.user else (scope, root)
        if key not in held:
            held[key] = Keeper(scope, policy, store, self._clock)
        keeper: Keeper = held[key]
        return keeper

    async def visit(self, caller: Caller, conversation: Conversation) -> Visit:
        keeper, need = self.keeper(caller.scope, conversation.chain[0]), need_of(conversation)
        searches = need.share and (caller.scope.user or len(conversation.messages) > SHORT_CHAT)
        meaning = await self.embedder.meaning(need.query) if searches else None
        warnings = [*keeper.troubles.values(), *filter(None, [self.embedder.trouble if searches else None])]
        try:
            found = await asyncio.wait_for(keeper.run(consult, conversation, caller.chat, need, meaning), DEADLINE)
        except Exception as error:
            cause = "It is busy or still loading." if isinstance(error, TimeoutError) else str(error)
            try:
                found = await asyncio.wait_for(asyncio.to_thread(at_a_glance, keeper, conversation, need.query), GLANCE)
                warnings.append(f"This reply went without memory, but for pins and facts. {cause}")
            except Exception:
                found = without_memory(keeper, conversation)
                warnings.append(f"This reply went without memory. {cause}")
        return Visit(keeper, caller.chat, conversation, found, warnings)

    async def preview(self, visit: Visit, ahead: Conversation) -> Visit:
        """For a conversation whose last message is a stand-in, which is not taken in."""
        return replace(visit, whole=ahead, found=await visit.keeper.run(consult, ahead, visit.chat, None, None))

    def record(self, visit: Visit, exchange: Conversation, warn: Callable[[str], None]) -> None:
        """In the background, but queued ahead of the scope's next request."""
        keeper, stored = visit.keeper, visit.keeper.run(Keeper.record, exchange, visit.chat)

        async def follow_up() -> None:
            try:
                for refusal in await stored:
                    warn(refusal)
                keeper.troubles.pop("store", None)
            except Exception as error:
                keeper.troubles["store"] = f"The exchange is not stored yet, and the next one will try again. {error}"
                warn(keeper.troubles["store"])
            if keeper not in self._embedding and (keeper.scope.user or len(exchange.messages) > SHORT_CHAT):
                self._embedding[keeper] = asyncio.create_task(self._embed(keeper))

        self._spawn(follow_up())

    async def _embed(self, keeper: Keeper) -> None:
        try:
            while await self.embedder.ready() and await keeper.run(Keeper.load_vectors, self.embedder.name):
                pass
            while await self.embedder.ready() and (
                batch := await keeper.run(Keeper.unembedded, self.embedder.name, EMBEDDED_AT_ONCE)
            ):
                vectors = await self.embedder.embed([text for texts in batch.values() for text in texts])
                ends = list(accumulate(map(len, batch.values())))
                await keeper.run(Keeper.attach, dict(zip(batch, np.split(vectors, ends[:-1]), strict=True)))
        except StoreError as error:
            keeper.troubles["store"] = f"The embeddings are not stored yet. {error}"
        except Exception as error:
            self.embedder.fail(error)
        finally:
            del self._embedding[keeper]

    def scopes(self, scope: Scope) -> list[Scope]:
        """A user without an agent stands for all of that user's agents too."""
        known = dict.fromkeys([scope, *self.disk.scopes(scope.user), *self._ram.scopes(scope.user), *self._named])
        return [other for other in known if other.user == scope.user and scope.agent in ("", other.agent)]

    async def aclose(self) -> None:
        await asyncio.gather(*self._recording)
        self.embedder.close()
        for task in (embedding := list(self._embedding.values())):
            task.cancel()
        await asyncio.gather(*embedding, return_exceptions=True)
        for keeper in self._named.values():
            await keeper.run(lambda _: None)
        self.disk.close()
        self._ram.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._recording.add(task)
        task.add_done_callback(self._recording.discard)
