"""All scopes' memories."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from windowseat.errors import StoreError, StoreTooNew
from windowseat.memory.queue import ScopeQueue
from windowseat.memory.scope import ScopeMemory
from windowseat.memory.sharing import SharingMemory
from windowseat.memory.state import ScopeState
from windowseat.recall.embedder import Embedder
from windowseat.settings import Settings
from windowseat.store import Scope, Store
from windowseat.store.records import check_name

log = logging.getLogger("windowseat")

HELD = 256  # scopes, and as many chats without a user
THREADS = 4


@dataclass(frozen=True)
class Caller:
    """Whose request it is."""

    scope: Scope = field(default_factory=Scope)
    chat: str = ""  # the conversation's name, if the caller gave one
    temporary: bool = False  # the chat neither reads the scope's memory nor leaves anything in it
    side_request: bool | None = None  # None unless the caller says whether it is one


class MemoryRegistry:
    """Holds the scopes that were used last, as far as the setting `cache_mb` goes."""

    def __init__(
        self,
        settings: Settings,
        disk: Store,
        embedder: Embedder,
        clock: Callable[[], float],
        quiet: Callable[[], Awaitable[None]],
    ) -> None:
        self.disk = disk
        self.embedder = embedder
        self._settings = settings
        self._clock = clock
        self._quiet = quiet
        self._ram = Store(None)
        self._room = settings.cache_mb * 2**20
        self._pool = ThreadPoolExecutor(THREADS, "windowseat-memory")
        self._named: OrderedDict[tuple[Scope, bytes], ScopeMemory] = OrderedDict()
        self._nameless: OrderedDict[tuple[Scope, bytes], ScopeMemory] = OrderedDict()
        try:
            self.disk.scopes("")
        except StoreTooNew:
            raise
        except StoreError as error:
            log.warning("%s", error)

    def of(self, scope: Scope, root: bytes = b"", temporary: bool = False) -> ScopeMemory:
        """The memory of a scope, made on first use.

        With no user, chats that open alike share one. It has no store, and shows each only its own path.
        A user's temporary chats are held in the same way.
        """
        user = "" if temporary else scope.user
        held, key = (self._named, (scope, b"")) if user else (self._nameless, (scope, root + bytes([temporary])))
        if key not in held or (not user and held[key].size > self._room):
            for what, name in (("user", scope.user), ("agent", scope.agent)):
                check_name(what, name, self._settings.max_name_length)
            policy = self._settings.policy(scope.agent)
            store = self._ram if policy.keep == "nothing" else self.disk
            state = ScopeState(Scope(user, scope.agent), policy, store if user else None, self.embedder, self._clock)
            parts = scope, ScopeQueue(state, self._pool), self._quiet, temporary
            shares = user and scope.agent and policy.read_user_memory
            held[key] = SharingMemory(partial(self.of, Scope(user)), *parts) if shares else ScopeMemory(*parts)
        held.move_to_end(key)
        self._make_room()
        return held[key]

    async def resume(self) -> None:
        """Takes up the embedding that an earlier run, a migration or an import left undone."""
        with suppress(StoreError):
            if await self.embedder.ready():
                for scope in await asyncio.to_thread(self.disk.scopes_awaiting, self.embedder.name):
                    memory = self.of(scope)
                    await memory.synced_revision()
                    await memory.read_all()

    async def stored(self, user: str | None = None) -> list[Scope]:
        """The scopes that have a memory, of one user or of all."""
        return await asyncio.to_thread(lambda: [*self.disk.scopes(user), *self._ram.scopes(user)])

    async def scopes(self, owner: Scope) -> list[Scope]:
        known = dict.fromkeys([owner, *await self.stored(owner.user), *(held.scope for held in self._named.values())])
        return [scope for scope in known if owner.covers(scope)]

    async def readers(self, scope: Scope) -> list[ScopeMemory]:
        """The memories of the agents that read this one."""
        agents = (other for other in await self.scopes(scope) if other != scope)
        return [self.of(agent) for agent in agents if self._settings.policy(agent.agent).read_user_memory]

    async def erase(self, owner: Scope) -> None:
        """All that `owner` covers, in one transaction. Also from the disk, where an earlier `keep` may have put it."""
        held = [memory for memory in (*self._named.values(), *self._nameless.values()) if owner.covers(memory.scope)]
        await asyncio.gather(*(memory.run(ScopeState.reset) for memory in held))  # so that no job writes it back
        for store in (self._ram, self.disk):
            await asyncio.to_thread(store.erase, owner)
        await asyncio.gather(*(memory.run(ScopeState.reset) for memory in held))
        await asyncio.to_thread(self.disk.wipe)

    async def aclose(self) -> None:
        await self.embedder.aclose()
        await asyncio.gather(*(memory.aclose() for held in (self._named, self._nameless) for memory in held.values()))
        await asyncio.to_thread(self._pool.shutdown)
        self.disk.close()
        self._ram.close()

    def _make_room(self) -> None:
        """The scopes that have rested longest leave RAM. The latest of either kind stays, however large.

        An agent that reads its user's memory needs both, so then the latest two stay. So does what is yet to be stored.
        """
        size = sum(memory.size for held in (self._nameless, self._named) for memory in held.values())
        for held in (self._nameless, self._named):
            latest = islice(reversed(held.values()), 2)
            least = 2 if any(isinstance(memory, SharingMemory) for memory in latest) else 1
            for key, memory in list(held.items())[:-least]:
                if len(held) <= HELD and size <= self._room:
                    break
                if not memory.background.is_retrying:
                    del held[key]
                    size -= memory.size
                    memory.background.stop()
