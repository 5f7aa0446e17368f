"""A user's memory, as the library, the routes and the command line all see it."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest
from windowseat.language import well_formed
from windowseat.memory import aside, chats, control, forgetting, profile, stored_secrets, transfer
from windowseat.memory.registry import MemoryRegistry
from windowseat.memory.scope import ScopeMemory
from windowseat.memory.search import search
from windowseat.memory.state import ScopeState
from windowseat.store import Item, Scope

T = TypeVar("T")


class AsyncMemory:
    """Reads, corrects and erases what is remembered of one user, or of one of their agents."""

    def __init__(self, registry: MemoryRegistry, scope: Scope) -> None:
        if not scope.user:
            raise InvalidRequest("Memory belongs to a user. Name one in the URL (/u/NAME), a header or --user.")
        self._registry, self._scope = registry, scope

    @property
    def _memory(self) -> ScopeMemory:
        return self._registry.of(self._scope)

    async def profile(self) -> Json:
        """All that probably holds now, arranged for a person to read."""
        return await self._memory.run(profile.profile)

    async def facts(self) -> list[Json]:
        """What probably holds now, each with its `frame` and its `history`."""
        return await self._memory.run(control.listed, "fact")

    async def pins(self) -> list[Json]:
        return await self._memory.run(control.listed, "pin")

    async def relationship(self) -> list[Json]:
        return await self._memory.run(control.listed, "relationship")

    async def set_aside(self) -> list[Json]:
        """What the user has asked in a chat to forget, and suspected echoes. `restore` or `forget` ends that."""
        return await self._memory.run(aside.listed)

    async def chats(self) -> list[Json]:
        return await self._memory.run(chats.listed)

    async def search(self, query: str, limit: int = 10) -> list[Json]:
        """Matches come first, and then what is only `related`."""
        if limit < 1:
            raise InvalidRequest(f"limit must be 1 or more, not {limit}.")
        if not query.strip():
            return []
        meaning = await self._memory.meaning(well_formed(query))
        return await self._memory.run(search, query, meaning, limit)

    async def add(self, text: str) -> Json:
        """A fact, as if the user had told it. Unlike a pin, it gives way when room is short."""
        return await self._memory.run(control.add, text)

    async def pin(self, text: str) -> Json:
        return await self._memory.run(control.pin, text)

    async def unpin(self, id: str) -> None:
        await self._memory.run(control.unpin, id)

    async def correct(self, id: str, text: str) -> Json:
        return await self._memory.run(control.correct, id, text)

    async def restore(self, id: str) -> Json:
        return await self._memory.run(aside.restore, id)

    async def unlink(self, id: str) -> Json:
        """Takes a statement out of the history that it was wrongly put in."""
        return await self._memory.run(control.unlink, id)

    async def secrets(self) -> list[Json]:
        """What an earlier release stored with a secret in it."""
        return await self._memory.run(stored_secrets.listed)

    async def wipe_secrets(self) -> Json:
        return await self._memory.run(stored_secrets.wipe)

    async def preview(self, id: str) -> list[Json]:
        """What `forget` would remove, and as `suspected`, set aside. An agent's reply names its `agent`."""
        entries = await self._memory.run(forgetting.preview, id)
        for echoes in await self._in_readers(forgetting.preview_echoes, id):
            entries += echoes
        return entries

    async def forget(self, id: str) -> Json:
        """Takes any id, or a chat's name. Counts the items that went, and the messages that lost something."""
        echoes = await self._in_readers(forgetting.forget_echoes, id)  # first, so that a failure can be tried again
        counts = Counter[str](await self._memory.run(forgetting.forget, id))
        for some in echoes:
            counts.update(some)
        return dict(counts)

    async def export(self) -> Json:
        """Without an agent, this covers all of the user's agents too."""
        scopes = [
            await self._registry.of(scope).run(transfer.export) for scope in await self._registry.scopes(self._scope)
        ]
        return {"version": 1, "user": self._scope.user, "scopes": [s for s in scopes if _holds(s)]}

    async def erase(self) -> None:
        """Without an agent, this covers all of the user's agents too."""
        await self._registry.erase(self._scope)

    async def _in_readers(self, job: Callable[[ScopeState, list[Item], str], T], id: str) -> list[T]:
        """Runs a job in the memory of each agent that may have repeated what `id` names."""
        readers = await self._registry.readers(self._scope)
        told = await self._memory.run(forgetting.told_by, id) if readers else []
        return [await reader.run(job, told, id) for reader in readers]


def _holds(exported: Json) -> bool:
    return any(exported[part] for part in ("items", "messages", "forgotten", "redactions"))
