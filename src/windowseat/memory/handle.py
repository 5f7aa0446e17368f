"""A user's memory, as the library, the routes and the command line all see it."""

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest
from windowseat.language import well_formed
from windowseat.memory import control
from windowseat.memory.keeper import Keeper
from windowseat.memory.registry import MemoryRegistry
from windowseat.store import Scope


class AsyncMemory:
    def __init__(self, registry: MemoryRegistry, scope: Scope) -> None:
        if not scope.user:
            raise InvalidRequest("Memory belongs to a user. Name one in the URL (/u/NAME), a header or --user.")
        self._registry, self._scope = registry, scope

    @property
    def _keeper(self) -> Keeper:
        return self._registry.keeper(self._scope)

    async def facts(self) -> list[Json]:
        return await self._keeper.run(control.listed, "fact")

    async def pins(self) -> list[Json]:
        return await self._keeper.run(control.listed, "pin")

    async def relationship(self) -> list[Json]:
        return await self._keeper.run(control.listed, "relationship")

    async def search(self, query: str, limit: int = 10) -> list[Json]:
        if limit < 1:
            raise InvalidRequest(f"limit must be 1 or more, not {limit}.")
        meaning = await self._registry.embedder.meaning(well_formed(query))
        return await self._keeper.run(control.search, query, meaning, limit)

    async def pin(self, text: str) -> Json:
        return await self._keeper.run(control.pin, text)

    async def correct(self, id: str, text: str) -> Json:
        return await self._keeper.run(control.correct, id, text)

    async def forget(self, id: str) -> Json:
        """Returns how many items and messages went."""
        return await self._keeper.run(control.forget, id)

    async def export(self) -> Json:
        """Without an agent, this covers all of the user's agents too."""
        scopes = [
            await self._registry.keeper(scope).run(control.export) for scope in await self._registry.scopes(self._scope)
        ]
        return {"version": 1, "user": self._scope.user, "scopes": [s for s in scopes if _holds(s)]}

    async def erase(self) -> None:
        """Without an agent, this covers all of the user's agents too."""
        for scope in await self._registry.scopes(self._scope):
            await self._registry.keeper(scope).run(Keeper.erase, self._registry.disk)


def _holds(exported: Json) -> bool:
    return any(exported[part] for part in ("items", "messages", "forgotten"))
