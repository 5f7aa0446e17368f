"""A scope's messages, grouped into the chats that their owner would recognise."""

from dataclasses import dataclass, field

from windowseat.conversation import Json
from windowseat.memory import views
from windowseat.memory.facts import FactSet, item_id
from windowseat.memory.state import ScopeState
from windowseat.store import Item, StoredMessage

EXCERPT = 80  # characters


@dataclass
class Chat:
    """`name` is the caller's, or else one that was made from the chat's opening."""

    name: str
    messages: list[StoredMessage] = field(default_factory=list)  # those that no other chat shares
    items: list[Item] = field(default_factory=list)

    @property
    def id(self) -> str:
        return item_id("chat", self.name)


def chats_of(state: ScopeState, facts: FactSet) -> list[Chat]:
    """An opening is named apart, since many chats may share it. Where only one goes on from it, it is that one's."""
    archive, owners = state.archive, dict[bytes, str]()
    for link, message in reversed(archive.messages.items()):
        heirs = {owners[child] for child in archive.children.get(link, ()) if child in owners}
        opener = archive.messages.get(message.parent or b"", message)
        is_opening = message.chat in (link.hex()[:12], opener.link.hex()[:12])
        owners[link] = heirs.pop() if len(heirs) == 1 and is_opening else message.chat
    chats = {name: Chat(name) for name in (*owners.values(), *(item.chat for item in facts.items.values())) if name}
    for link, message in archive.messages.items():
        if message.text and owners[link] and link not in state.unanswered:
            chats[owners[link]].messages.append(message)
    for item in facts.items.values():
        if name := owners.get(item.link or b"", item.chat):
            chats[name].items.append(item)
    return [chat for chat in chats.values() if chat.messages or chat.items]


def listed(state: ScopeState) -> list[Json]:
    """Newest first."""
    return sorted(map(_view, chats_of(state, state.sync())), key=lambda chat: chat["time"], reverse=True)


def _view(chat: Chat) -> Json:
    parts: list[StoredMessage | Item] = [*chat.messages, *chat.items]
    last = views.when(max(part.time for part in parts))
    return {
        "id": chat.id,
        "name": chat.name,
        "opening": parts[0].text[:EXCERPT],
        "messages": len(chat.messages),
        "time": last,
    }
