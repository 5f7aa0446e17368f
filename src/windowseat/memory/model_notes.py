"""Holds the notes that the writer model took, for a day since their last use."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from windowseat.language import terms
from windowseat.memory.entries import Entry
from windowseat.memory.state import ScopeState
from windowseat.notes import Note
from windowseat.notes.extractor import CACHE_SECONDS
from windowseat.notes.note import EVEN_ODDS
from windowseat.store import ItemKind, Location, ModelNotes

SCORE = EVEN_ODDS - 0.5


def survives(note: str, redacted: str | None) -> bool:
    """Whether a note holds only words that are left of its source, if something was taken from that."""
    return redacted is None or terms(note) <= terms(redacted)


def in_use(state: ScopeState, path: Mapping[bytes, int]) -> list[ModelNotes]:
    now, held = state.clock(), state.model_notes
    expired = {block.link for block in held.values() if now - block.used >= CACHE_SECONDS}
    held = {key: block for key, block in held.items() if block.link not in expired}
    used = [replace(block, used=now) for block in held.values() if block.link in path]
    state.model_notes = held | {(block.link, block.depth): block for block in used}
    return used


def as_notes(blocks: Sequence[ModelNotes], path: Mapping[bytes, int]) -> Iterator[Note]:
    """Notes of notes stand in for the notes that they were made from."""
    deep = [range(path[b.link] - b.length + 1, path[b.link] + 1) for b in blocks if b.depth > 1 and b.notes]
    for block in blocks:
        if block.depth > 1 or not any(path[block.link] in span for span in deep):
            for note in block.notes:
                if (at := path.get(bytes.fromhex(note["source"]))) is not None:
                    yield Note(note["kind"], note["text"], note["speaker"], (at,), SCORE, by_model=True)


def without(blocks: Iterable[ModelNotes], redacted: Mapping[bytes, str]) -> Iterator[ModelNotes]:
    for block in blocks:
        kept = [note for note in block.notes if survives(note["text"], redacted.get(bytes.fromhex(note["source"])))]
        yield replace(block, notes=kept)


def save(state: ScopeState, new: ModelNotes | None = None, picked: Sequence[tuple[ItemKind, Location]] = ()) -> None:
    """`picked` are the user's statements that the model pointed at. Anything may have been forgotten meanwhile."""
    state.sync()
    archive = state.archive
    if new and new.link in archive.messages:
        (state.model_notes[new.link, new.depth],) = without(
            [new], {at: archive.messages[at].text for at in archive.redacted}
        )
    if state.store and (state.model_notes or picked):
        with state.writing() as (rows, log):
            for kind, at in (entry for entry in picked if entry[1].link in archive.messages):
                reading = state.readings.of(archive.messages[at.link], at.start)
                item = replace(reading.item(kind, at.start, at.stop), slot="other", origin="model")
                is_there = at in archive.statements_of(at.link) and item.mark not in archive.tombstones.marks
                known = (old for old in log.of_message(at.link) if old.kind not in ("news", "statement") or old.edited)
                is_known = any(item.text in old.text for old in known)
                if is_there and not is_known and (kind != "fact" or not reading.is_role_play()):
                    state.linker.enter(log, Entry(item), state.sight_from(at.link, log))
            if state.keeps_transcripts:
                rows.put_written(state.model_notes.values())
                rows.drop_written_before(state.clock() - CACHE_SECONDS)
