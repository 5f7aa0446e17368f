"""Reading, correcting and erasing a memory. Each job runs on the scope's own thread and returns JSON."""

from dataclasses import replace
from datetime import UTC, datetime

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest, NotFound
from windowseat.language import terms, well_formed
from windowseat.memory.claims import Claim
from windowseat.memory.keeper import Keeper
from windowseat.memory.ledger import new_item
from windowseat.recall.index import Meaning
from windowseat.recall.need import THRESHOLD
from windowseat.store import Item, Said
from windowseat.wire.fields import expect

LONGEST_TEXT = 2_000  # characters


def listed(keeper: Keeper, kind: str) -> list[Json]:
    return [_item(item) for item in keeper.sync().current(kind)]


def search(keeper: Keeper, query: str, meaning: Meaning | None, limit: int) -> list[Json]:
    ledger, archive, words = keeper.sync(), keeper.archive, terms(query)
    items = [_item(item) for item in ledger.items.values() if not item.ended and words & terms(item.text)]
    hits = archive.search(query, meaning, limit, archive.within((), (), beside=""))
    found = [_message(said) | {"text": text} for said, _, text, score in hits if score >= THRESHOLD]
    return (items + found)[:limit]


def pin(keeper: Keeper, text: str) -> Json:
    with keeper.writing() as (_, ledger):
        return _item(ledger.enter(new_item(Claim("pin", "", _checked(text)), keeper.clock(), "manual")))


def correct(keeper: Keeper, id: str, text: str) -> Json:
    with keeper.writing() as (shelf, ledger):
        if (old := ledger.items.get(id)) is None or old.ended:
            raise NotFound(f"No current fact, pin or relationship has the id {id!r}. List them to see their ids.")
        ledger.end(old)
        shelf.revise()
        return _item(ledger.enter(new_item(Claim(old.kind, old.slot, _checked(text)), keeper.clock(), "manual")))


def forget(keeper: Keeper, id: str) -> Json:
    """A fact goes with the messages that state it. A message goes with what was learned from it."""
    with keeper.writing() as (shelf, ledger):
        said = [message for message in keeper.archive.messages.values() if message.text]
        if item := ledger.items.get(id):
            words = terms(item.text)
            items = [other for other in ledger.items.values() if other.text == item.text]
            digests = {other.digest for other in items if other.digest}
            digests |= {message.digest for message in said if _states(message.text, item.text, words)}
        elif digests := {message.digest for message in said if _id(message.link) == id}:
            items = [other for other in ledger.items.values() if other.digest in digests]
        else:
            raise NotFound(f"No memory has the id {id!r}. List or search them to see their ids.")
        sources = {message.link for message in said if message.digest in digests}
        links = sources | {
            message.link for message in said if message.role == "assistant" and message.parent in sources
        }
        shelf.drop_items([other.id for other in items])
        shelf.forget(digests, links)
        gone = {link.hex() for link in links}
        blocks = shelf.written()
        shelf.put_written(replace(b, notes=[note for note in b.notes if note["source"] not in gone]) for b in blocks)
        shelf.revise()
    keeper.sync()
    assert keeper.store
    keeper.store.wipe_log()
    return {"items": len(items), "messages": len(links)}


def export(keeper: Keeper) -> Json:
    ledger, messages = keeper.sync(), keeper.archive.messages.values()
    return {
        "agent": keeper.scope.agent or None,
        "items": [_item(item) | {"slot": item.slot, "ended": item.ended} for item in ledger.items.values()],
        "messages": [_message(said) | {"parent": said.parent and _id(said.parent)} for said in messages],
        "notes": [note | {"source": note["source"][:16]} for block in keeper.written.values() for note in block.notes],
    }


def _states(message: str, fact: str, words: set[str]) -> bool:
    """One word alone may be a coincidence, so a fact that short must be there verbatim."""
    return fact in message or (len(words) > 1 and words <= terms(message))


def _checked(text: str) -> str:
    text = well_formed(expect(text, str, "text")).strip()
    if not 0 < len(text) <= LONGEST_TEXT:
        raise InvalidRequest(f"A memory's text must have 1 to {LONGEST_TEXT} characters, not {len(text)}.")
    return text


def _id(link: bytes) -> str:
    return link.hex()[:16]


def _when(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")


def _item(item: Item) -> Json:
    source = {"origin": item.origin, "chat": item.chat, "message": item.link and _id(item.link), "speaker": "user"}
    return {"id": item.id, "kind": item.kind, "text": item.text, "time": _when(item.time), "source": source}


def _message(said: Said) -> Json:
    source = {"origin": "chat", "chat": said.chat, "message": _id(said.link), "speaker": said.role}
    return {"id": _id(said.link), "kind": "message", "text": said.text, "time": _when(said.time), "source": source}
