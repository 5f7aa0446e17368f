"""Export, and import. An import only adds: it destroys nothing, and undoes nothing that the owner did since."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from windowseat.conversation import Json
from windowseat.imports import Chat, ExportedScope
from windowseat.imports.own import ExportedItem, ExportedMessage
from windowseat.memory import learning, views
from windowseat.memory.entries import NewItem
from windowseat.memory.log import Log, View
from windowseat.memory.secrets import without_secrets
from windowseat.memory.state import ScopeState
from windowseat.store import Item, Redaction, StoredMessage, upgrading
from windowseat.store.records import NO_TIME


def export(state: ScopeState) -> Json:
    """All of a scope's memory, with the hashes that `restore` needs to put it back."""
    log = state.sync()
    archive, view = state.archive, state.view(log)
    return {
        "agent": state.scope.agent or None,
        "items": [_exported(item, view) for item in log.items.values()],
        "messages": [
            views.of_message(message)
            | {
                "hashes": _hex(link=link, digest=message.digest, parent=message.parent),
                "abandoned": link in archive.abandoned,
                "job": message.job,
            }
            for link, message in archive.messages.items()
            if link not in state.unanswered
        ],
        "notes": [],  # a field of this format, which nothing fills any more
        "forgotten": sorted(mark.hex() for mark in archive.tombstones.marks),
        "redactions": sorted([key.hex(), start, stop] for key, start, stop in archive.tombstones.redactions),
    }


def take_chats(state: ScopeState, chats: Sequence[Chat]) -> Counter[str]:
    """Takes in another program's chats, and reads them in the order of their dates."""
    before = _held(state)
    taken = []
    for chat in chats:
        links = state.links_of(chat.conversation)
        times = [time or NO_TIME for time in chat.times]
        for message in state.archive.unseen(chat.conversation.messages, links, "", times):
            state.take(replace(message, job=1) if chat.is_role_play else message)
            taken.append(message)
    told = [message.link for message in sorted(taken, key=lambda message: message.time) if message.role == "user"]
    state.arrived |= dict.fromkeys(told)
    learning.read_and_store(state, told)
    return _news(state, before, len(taken))


def restore(state: ScopeState, scope: ExportedScope, user: str) -> Counter[str]:
    """Takes in one scope of `user`'s export. What has been forgotten here stays forgotten."""
    before = _held(state)
    archive = state.archive
    marks, redactions = _forgotten(state, scope) if user == state.scope.user else ((), ())
    new = set[bytes]()
    for message in map(_message, scope.messages):
        if message.link not in archive.messages:
            state.take(message if message.parent in archive.messages else replace(message, parent=None))
            new.add(message.link)
    items = _items(scope)
    state.blank_mentions([item.text for item in items if archive.tombstones.reaches(item)], new)
    with state.writing() as (rows, log):
        _merge(state, log, (item for item in items if not archive.tombstones.reaches(item)))
        abandoned = {bytes.fromhex(message.hashes.link) for message in scope.messages if message.abandoned}
        rows.put_branches(abandoned & new, ())
        rows.put_tombstones(marks, redactions)
        rows.revise()
    return _news(state, before, len(new))


def _held(state: ScopeState) -> set[tuple[str, str]]:
    """The kind and the id of all that holds now."""
    view = state.view(state.sync())
    return {(view.kind_of(item), item.id) for item in view.current()}


def _news(state: ScopeState, before: set[tuple[str, str]], messages: int) -> Counter[str]:
    """Counts what an import has brought."""
    kinds = Counter(kind for kind, _ in _held(state) - before)
    return Counter(new=messages, pins=kinds["pin"], facts=kinds["fact"])


def _forgotten(state: ScopeState, scope: ExportedScope) -> tuple[set[bytes], set[Redaction]]:
    """The export's record of what was forgotten, as far as it touches nothing that is here."""
    messages, items = state.archive.messages.values(), state.log.items.values()
    links = {*(message.link for message in messages), *(item.message for item in items if item.message)}
    here = {*links, *map(Redaction.at, links), *(message.digest for message in messages)}
    here.update(key for item in items for key in (item.digest, item.mark) if key)
    redactions = (Redaction(bytes.fromhex(key), start, stop) for key, start, stop in scope.redactions)
    return set(map(bytes.fromhex, scope.forgotten)) - here, {r for r in redactions if r.key not in here}


def _merge(state: ScopeState, log: Log, items: Iterable[Item]) -> None:
    """Of two versions of an item, the one that its owner changed last wins."""
    here = set(log.items)
    for item in items:
        if known := log.items.get(item.id):
            if (item.edited or 0) > (known.edited or 0):
                links = {link.earlier: link for link in (*known.links, *item.links)}
                log.put(replace(item, number=known.number, vector=known.vector, links=tuple(links.values())))
        elif here and item.kind != "statement" and not item.ended and item.origin != "manual":
            state.linker.enter(log, NewItem(item), lambda other: other.id in here)
        else:
            log.add(item)


def _exported(item: Item, view: View) -> Json:
    """`ended` and `replaced_by` also tell what has probably changed, which `links` holds."""
    successor = view.successor(item)
    is_replaced = item.ended == "corrected" or (successor and not item.ended)
    return views.of_item(item) | {
        "slot": item.slot,
        "ended": "superseded" if is_replaced else item.ended,
        "replaced_by": successor and successor.id,
        "corrected": item.ended == "corrected",
        "pin": item.pin,
        "dated": item.is_dated,
        "span": None if item.start is None else [item.start, item.stop],
        "hashes": _hex(link=item.message, digest=item.digest),
        "place": item.place,
        "worth": item.worth,
        "edited": item.edited,
        "links": list(map(list, item.links)),
        "frame": list(item.frame),
    }


def _message(given: ExportedMessage) -> StoredMessage:
    hashes, source = given.hashes, given.source
    place = bytes.fromhex(hashes.link), _bytes(hashes.parent), bytes.fromhex(hashes.digest), source.chat or ""
    return StoredMessage(*place, source.speaker, given.text, given.time.timestamp(), source.name, job=given.job)


def _items(scope: ExportedScope) -> list[Item]:
    rows = list(map(_row, scope.items))
    if any(item.links is None for item in scope.items):
        upgrading.upgrade(rows, {bytes.fromhex(message.hashes.link): message.text for message in scope.messages})
    else:
        for row, item in zip(rows, scope.items, strict=True):
            del row["replaced_by"]
            if item.corrected:
                row["ended"] = "corrected"
            elif item.ended == "superseded":  # its links tell that
                row["ended"] = None
    return [without_secrets(Item.of(row)) for row in rows]


def _row(given: ExportedItem) -> Json:
    source = given.source
    start, stop = given.span or (None, None)
    same = {"id", "kind", "slot", "text", "ended", "pin", "replaced_by", "place", "worth", "edited", "links", "frame"}
    return given.model_dump(include=same) | {
        "time": given.time.timestamp(),
        "origin": source.origin,
        "link": _bytes(given.hashes.link),
        "digest": _bytes(given.hashes.digest),
        "chat": source.chat,
        "start": start,
        "stop": stop,
        "name": source.name,
        "role": source.speaker,
        "is_dated": given.dated,
    }


def _hex(**hashes: bytes | None) -> Json:
    return {name: value and value.hex() for name, value in hashes.items()}


def _bytes(hash: str | None) -> bytes | None:
    return bytes.fromhex(hash) if hash else None
