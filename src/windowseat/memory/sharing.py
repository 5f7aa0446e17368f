"""An agent's memory that also reads its user's own.

The agent's chat is a guest in the user's memory: it is shown what a new chat there would be, and leaves nothing.
Its revision is that of both, so a correction in either ends the prompts and reports that may quote it. Only a scope's
own revision is stored with an epoch, so no copy of the user's words reaches the agent's rows.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from windowseat.conversation import Conversation
from windowseat.memory import aside
from windowseat.memory.retrieval import MemoryContext
from windowseat.memory.scope import ScopeMemory
from windowseat.memory.state import ChatInfo
from windowseat.recall.need import Need


class SharingMemory(ScopeMemory):
    """`users_own` is asked each time, since that memory may have left RAM."""

    def __init__(self, users_own: Callable[[], ScopeMemory], *parts: Any) -> None:
        super().__init__(*parts)
        self._users_own = users_own

    @property
    def revision(self) -> str:
        return super().revision + self._users_own().revision

    async def synced_revision(self) -> str:
        await self._users_own().synced_revision()
        return await super().synced_revision()

    async def retrieve(self, conversation: Conversation, chat: ChatInfo) -> MemoryContext:
        users = self._users_own().retrieve(conversation, replace(chat, is_guest=True))
        return _joined(*await asyncio.gather(super().retrieve(conversation, chat), users))

    async def _retrieve(self, conversation: Conversation, chat: ChatInfo, need: Need, seconds: float) -> MemoryContext:
        self._state.users_set_aside = await self._users_own().run(aside.told)
        return await super()._retrieve(conversation, chat, need, seconds)

    async def look_ahead(self, context: MemoryContext, ahead: Conversation) -> MemoryContext:
        as_guest = replace(context, chat=replace(context.chat, is_guest=True))
        return _joined(await super().look_ahead(context, ahead), await self._users_own().look_ahead(as_guest, ahead))


def _joined(agents: MemoryContext, users: MemoryContext) -> MemoryContext:
    """The user's relationship with another assistant is none with this one."""
    own, other = agents.memories, users.memories
    known = {entry.quotes[0].key for entry in own.timeline}
    told = [entry for entry in other.timeline if entry.quotes[0].key not in known]
    found = sorted([*(own.found or ()), *(other.found or ())], key=lambda entry: -entry.value)
    memories = replace(
        own,
        timeline=(*own.timeline, *(entry for entry in told if entry.quotes[0].kind != "relationship")),
        found=None if own.found is None else tuple(found),
        notices=tuple(dict.fromkeys([*own.notices, *other.notices])),
        revision=None if None in (own.revision, other.revision) else f"{own.revision}{other.revision}",
    )
    return replace(agents, memories=memories, warnings=list(dict.fromkeys([*agents.warnings, *users.warnings])))
