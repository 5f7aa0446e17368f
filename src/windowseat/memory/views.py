"""Memories as the owner sees them through any door."""

from datetime import UTC, datetime

from windowseat.conversation import Json
from windowseat.memory.log import View
from windowseat.store import Item, Location, StoredMessage
from windowseat.store.records import short_id


def when(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")


def of_item(item: Item) -> Json:
    source = _source(item.origin, item.message, item)
    return {"id": item.id, "kind": item.kind, "text": item.text, "time": when(item.time), "source": source}


def as_listed(item: Item, view: View) -> Json:
    """An item with its frame and its history. A pinned fact shows as its pin, which names the fact."""
    listed = of_item(item) | {"kind": view.kind_of(item)}
    if (pin := view.pins.get(item.id, item.id)) != item.id:
        listed |= {"id": pin, "fact": item.id}
    history = [of_item(old) | {"corrected": old.ended == "corrected"} for old in view.history(item)]
    frame = [of_item(part) | {"follows": part.order > item.order} for part in view.frame(item)]
    return listed | {"frame": frame, "history": history}


def of_message(message: StoredMessage) -> Json:
    id, source = short_id(message.link), _source("chat", message.link, message)
    return {"id": id, "kind": "message", "text": message.text, "time": when(message.time), "source": source}


def of_statement(message: StoredMessage, at: Location) -> Json:
    return of_message(message) | {"text": message.text[at.start : at.stop], "statement": at.id}


def _source(origin: str, link: bytes | None, said: Item | StoredMessage) -> Json:
    source = {"origin": origin, "chat": said.chat, "message": link and short_id(link), "speaker": said.role}
    return source | {"name": said.name} if said.name else source
