"""Reading, correcting and erasing a memory. Each job runs on the scope's own thread and returns JSON."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest, NotFound
from windowseat.language import terms
from windowseat.memory.archive import storable
from windowseat.memory.claims import Claim, states
from windowseat.memory.keeper import Keeper
from windowseat.memory.ledger import new_item
from windowseat.recall.index import Meaning
from windowseat.recall.need import THRESHOLD
from windowseat.store import Item, ScopeTransaction, StoredMessage
from windowseat.store.records import short_id
from windowseat.wire.fields import expect

LONGEST_TEXT = 2_000  # characters


def listed(keeper: Keeper, kind: str) -> list[Json]:
    return [_item(item) for item in keeper.sync().current(kind)]


def search(keeper: Keeper, query: str, meaning: Meaning | None, limit: int) -> list[Json]:
    ledger, archive, words = keeper.sync(), keeper.archive, terms(query)
    items = [_item(item) for item in ledger.items.values() if not item.ended and words & terms(item.text)]
    hits = archive.search(query, meaning, limit, archive.within((), keeper.unanswered, beside=None, elsewhere=True))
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
    ledger, archive = keeper.sync(), keeper.archive
    if item := ledger.items.get(id):
        items = [other for other in ledger.items.values() if other is item or states(other.text, item.text)]
        marks = archive.stating(item.text) | {other.digest for other in items if other.digest}
    elif marks := {_mark(said) for link, said in archive.messages.items() if said.text and short_id(link) == id}:
        items = [other for other in ledger.items.values() if marks & {other.digest, other.link}]
    else:
        raise NotFound(f"No memory has the id {id!r}. List or search them to see their ids.")
    with keeper.writing() as (shelf, _):
        messages = remove(keeper, shelf, items, marks)
    keeper.sync()
    assert keeper.store
    keeper.store.wipe()
    return {"items": len(items), "messages": messages}


def _mark(said: StoredMessage) -> bytes:
    """A message goes wherever it is repeated. But each bare "yes" means something else, so it goes by its place."""
    return said.digest if len(terms(said.text)) > 1 else said.link


def remove(keeper: Keeper, shelf: ScopeTransaction, items: Collection[Item], marks: set[bytes]) -> int:
    """Returns how many messages went."""
    links = keeper.archive.reach(marks)
    shelf.drop_items([item.id for item in items])
    shelf.forget(marks | {item.mark for item in items}, links)
    gone = {link.hex() for link in links}
    blocks = shelf.written()
    shelf.put_written(replace(b, notes=[note for note in b.notes if note["source"] not in gone]) for b in blocks)
    shelf.revise()
    return sum(bool(keeper.archive.messages[link].text) for link in links)


def export(keeper: Keeper) -> Json:
    """With the hashes that `intake.restore` needs to put it all back."""
    ledger, archive = keeper.sync(), keeper.archive
    return {
        "agent": keeper.scope.agent or None,
        "items": [
            _item(item) | {"slot": item.slot, "ended": item.ended, "hashes": _hex(link=item.link, digest=item.digest)}
            for item in ledger.items.values()
        ],
        "messages": [
            _message(said) | {"hashes": _hex(link=link, digest=said.digest, parent=said.parent)}
            for link, said in archive.messages.items()
            if link not in keeper.unanswered
        ],
        "notes": [
            note | {"block": {"link": block.link.hex(), "depth": block.depth, "length": block.length}}
            for block in keeper.written.values()
            for note in block.notes
        ],
        "forgotten": sorted(digest.hex() for digest in archive.forgotten),
    }


def _hex(**hashes: bytes | None) -> Json:
    return {name: value and value.hex() for name, value in hashes.items()}


def _checked(text: str) -> str:
    text = storable(expect(text, str, "text"))
    if not 0 < len(text) <= LONGEST_TEXT:
        raise InvalidRequest(f"A memory's text must have 1 to {LONGEST_TEXT} characters, not {len(text)}.")
    return text


def _when(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")


def _item(item: Item) -> Json:
    source = {"origin": item.origin, "chat": item.chat, "message": item.link and short_id(item.link), "speaker": "user"}
    return {"id": item.id, "kind": item.kind, "text": item.text, "time": _when(item.time), "source": source}


def _message(said: StoredMessage) -> Json:
    source = {"origin": "chat", "chat": said.chat, "message": short_id(said.link), "speaker": said.role}
    return {"id": short_id(said.link), "kind": "message", "text": said.text, "time": _when(said.time), "source": source}
