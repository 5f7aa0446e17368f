"""All scopes' memories. Whatever fails in here lowers a reply's quality and shows in its report, and no more."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from windowseat.conversation import Conversation
from windowseat.errors import StoreError, StoreTooNew
from windowseat.fitting import Epoch
from windowseat.memory import embedding
from windowseat.memory.consult import Consulted, at_a_glance, consult, without_memory
from windowseat.memory.keeper import Keeper
from windowseat.recall.embedder import Embedder
from windowseat.recall.need import need_of
from windowseat.settings import Settings
from windowseat.store import Scope, Store
from windowseat.store.records import check_name

log = logging.getLogger("windowseat")

# The seconds that a reply waits: for memory, for a scope that is being loaded, and for the pins and facts alone.
DEADLINE, LOADING, GLANCE = 2.0, 10.0, 0.5
STORING = 5.0  # and that its end waits for the exchange to be stored
HEAD_START = 0.02  # seconds for a reply's end, which would otherwise share the interpreter with background work
HELD = 256  # scopes, and as many chats without a user
SHORT_CHAT = 16  # messages; without a user, these are all in the prompt, so nothing needs a vector


@dataclass(frozen=True)
class Caller:
    scope: Scope = field(default_factory=Scope)
    chat: str = ""  # the conversation's name, if the caller gave one


@dataclass(frozen=True)
class MemoryContext:
    """One request's dealings with memory."""

    keeper: Keeper
    chat: str
    whole: Conversation
    found: Consulted
    warnings: list[str]
    life: int

    def epoch(self, model: str) -> Epoch | None:
        return self.keeper.epochs.find(model, self.found.conversation)

    def keep(self, model: str, epoch: Epoch) -> None:
        """A forgotten message that the client still sends must not reach the disk in a shortened form."""
        conversation, forgotten = self.found.conversation, self.found.memories.known.forgotten
        may_store = not any(conversation.messages[at].digest in forgotten for at in epoch.plan.shortened)
        self.keeper.epochs.keep(model, conversation.chain[epoch.length - 1], epoch, may_store)


class MemoryRegistry:
    def __init__(self, settings: Settings, embedder: Embedder, clock: Callable[[], float]) -> None:
        self._settings, self.embedder, self._clock = settings, embedder, clock
        self._room = settings.cache_mb * 2**20
        self.disk, self._ram = Store(settings.store), Store(None)
        self._named: OrderedDict[tuple[Scope, bytes], Keeper] = OrderedDict()
        self._nameless: OrderedDict[tuple[Scope, bytes], Keeper] = OrderedDict()
        self._recording: set[asyncio.Task[None]] = set()
        self._embedding: dict[Keeper, asyncio.Task[None]] = {}
        try:
            self.disk.scopes("")
        except StoreTooNew:
            raise
        except StoreError as error:
            log.warning("%s", error)

    def keeper(self, scope: Scope, root: bytes = b"") -> Keeper:
        """With no user, chats that open alike share a keeper. It has no store, and shows each only its own path."""
        held, key = (self._named, (scope, b"")) if scope.user else (self._nameless, (scope, root))
        if key not in held or (not scope.user and held[key].archive.size > self._room):
            for what, name in (("user", scope.user), ("agent", scope.agent)):
                check_name(what, name, self._settings.max_name_length)
            policy = self._settings.policy(scope.agent)
            store = None if not scope.user else self._ram if policy.keep == "nothing" else self.disk
            held[key] = Keeper(scope, policy, store, self._clock)
        held.move_to_end(key)
        self._make_room()
        return held[key]

    async def visit(self, caller: Caller, conversation: Conversation) -> MemoryContext:
        check_name("conversation", caller.chat, self._settings.max_name_length)
        keeper, need = self.keeper(caller.scope, conversation.chain[0]), need_of(conversation)
        searches = need.share and (caller.scope.user or len(conversation.messages) > SHORT_CHAT)
        meaning = await self.embedder.meaning(need.query) if searches else None
        warnings = [*keeper.troubles.values(), *filter(None, [self.embedder.trouble if searches else None])]
        if meaning:
            keeper.run(embedding.load, self.embedder.name)
        consulting = keeper.run(consult, conversation, caller.chat, need, meaning)
        try:
            await asyncio.wait([consulting], timeout=DEADLINE)
            found = await asyncio.wait_for(consulting, LOADING if keeper.is_loading else 0)
        except Exception as error:
            cause = "It is busy or still loading." if isinstance(error, TimeoutError) else str(error)
            try:
                found = await asyncio.wait_for(asyncio.to_thread(at_a_glance, keeper, conversation, need.query), GLANCE)
                warnings.append(f"This reply went without memory, but for pins and facts. {cause}")
            except Exception:
                found = without_memory(keeper, conversation)
                warnings.append(f"This reply went without memory. {cause}")
        return MemoryContext(keeper, caller.chat, conversation, found, warnings, keeper.life)

    async def preview(self, visit: MemoryContext, ahead: Conversation) -> MemoryContext:
        """For a conversation whose last message is a stand-in, which is not taken in."""
        return replace(visit, whole=ahead, found=await visit.keeper.run(consult, ahead, visit.chat, None, None))

    async def record(self, visit: MemoryContext, answered: Conversation, warn: Callable[[str], None]) -> None:
        """Returns once the exchange is on the disk, or that is overdue. It goes on even if the caller leaves."""
        keeper, stored = visit.keeper, visit.keeper.run(Keeper.record, answered, visit.chat, visit.life)

        async def follow_up() -> None:
            try:
                for refusal in await stored:
                    warn(refusal)
                keeper.troubles.pop("store", None)
            except Exception as error:
                keeper.troubles["store"] = f"The exchange is not stored yet, and the next one will try again. {error}"
                warn(keeper.troubles["store"])
            if keeper.scope.user or len(answered.messages) > SHORT_CHAT:
                self._start_embedding(keeper)

        self._recording.add(task := asyncio.create_task(follow_up()))
        task.add_done_callback(self._recording.discard)
        if keeper.store is self.disk and not (await asyncio.wait([task], timeout=STORING))[0]:
            warn("The store is slow, so the reply ended before the exchange was stored.")

    async def resume(self) -> None:
        """Takes up the embedding that an earlier run, or an import, left undone."""
        with suppress(StoreError):
            if await self.embedder.ready():
                for scope in await asyncio.to_thread(self.disk.scopes_awaiting, self.embedder.name):
                    await (keeper := self.keeper(scope)).run(Keeper.sync)
                    await asyncio.wait([self._start_embedding(keeper)])

    async def scopes(self, scope: Scope) -> list[Scope]:
        stored = await asyncio.to_thread(lambda: [*self.disk.scopes(scope.user), *self._ram.scopes(scope.user)])
        known = dict.fromkeys([scope, *stored, *(keeper.scope for keeper in self._named.values())])
        return [other for other in known if scope.covers(other)]

    async def aclose(self) -> None:
        await asyncio.gather(*self._recording)
        self.embedder.close()
        for task in (tasks := list(self._embedding.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for keeper in list(self._named.values()):
            await keeper.run(lambda _: None)
        self.disk.close()
        self._ram.close()

    def _make_room(self) -> None:
        """The scopes that have rested longest leave RAM. The latest of either kind stays, however large."""
        size = sum(keeper.archive.size for held in (self._nameless, self._named) for keeper in held.values())
        for held in (self._nameless, self._named):
            while len(held) > HELD or (len(held) > 1 and size > self._room):
                _, keeper = held.popitem(last=False)
                size -= keeper.archive.size
                if task := self._embedding.get(keeper):
                    task.cancel()

    def _start_embedding(self, keeper: Keeper) -> asyncio.Task[None]:
        if keeper not in self._embedding:
            task = self._embedding[keeper] = asyncio.create_task(self._embed(keeper))
            task.add_done_callback(lambda _: self._embedding.pop(keeper))
        return self._embedding[keeper]

    async def _embed(self, keeper: Keeper) -> None:
        try:
            await asyncio.sleep(HEAD_START)
            await embedding.catch_up(keeper, self.embedder)
        except StoreError as error:
            keeper.troubles["store"] = f"The embeddings are not stored yet. {error}"
        except Exception as error:
            self.embedder.fail(error)
