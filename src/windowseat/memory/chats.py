"""A scope's messages, grouped into the chats that their owner would recognise."""

from dataclasses import dataclass, field

from windowseat.conversation import Json
from windowseat.memory import views
from windowseat.memory.log import Log
from windowseat.memory.state import ScopeState
from windowseat.store import Item, StoredMessage
from windowseat.store.records import item_id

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


def chats_of(state: ScopeState, log: Log) -> list[Chat]:
    """A message belongs to the chats that go on from it. An opening that several share goes with the last of them."""
    archive = state.archive
    heirs: dict[bytes, set[str]] = {}
    for link, message in reversed(archive.messages.items()):
        later = (heirs.get(child, ()) for child in archive.children.get(link, ()))
        heirs[link] = set[str]().union(*later) or ({message.chat} if message.text else set())
    owners = {link: min(names) if len(names) == 1 else "" for link, names in heirs.items()}
    chats = {name: Chat(name) for name in (*owners.values(), *(item.chat for item in log.items.values())) if name}
    for link, message in archive.messages.items():
        if message.text and owners[link] and link not in state.unanswered:
            chats[owners[link]].messages.append(message)
    for item in log.items.values():
        if name := owners.get(item.message or b"", item.chat):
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
