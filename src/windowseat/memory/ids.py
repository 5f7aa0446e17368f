"""The ids of messages and statements, as a search gives them."""

from windowseat.memory.archive import Archive
from windowseat.store import Location
from windowseat.store.records import short_id


def statements_named(archive: Archive, id: str) -> Location | None:
    """A whole message, by its id, or a run of its statements, by `MESSAGE-START-STOP`."""
    message_id, *span = id.split("-")
    message = next((m for link, m in archive.messages.items() if m.text and short_id(link) == message_id), None)
    if message is None:
        return None
    if not span:
        return Location(message.link, 0, len(message.text))
    statements = archive.statements_of(message.link)
    first = next((at for at in statements if str(at.start) == span[0]), None)
    last = next((at for at in statements if str(at.stop) == span[-1]), None)
    return first._replace(stop=last.stop) if first and last and first.start < last.stop else None
