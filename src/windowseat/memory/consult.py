"""What one scope's memory has for one request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from windowseat.conversation import Conversation, Message
from windowseat.fitting import Memories, MemoryLine, Passage
from windowseat.memory.claims import repeats_any
from windowseat.memory.keeper import Keeper
from windowseat.memory.ledger import Ledger, day
from windowseat.memory.session import Session, in_session, session_of
from windowseat.notes import Known, Note, Notetaker
from windowseat.recall.index import Meaning
from windowseat.recall.need import Need
from windowseat.store import Item, ModelNotes, StoredMessage
from windowseat.store.records import short_id

CANDIDATES = 200
WRITTEN_SCORE = 5.5  # below a sentence with a cue, above one without
TRIMMED_NOTES = 24


@dataclass(frozen=True)
class Consulted:
    conversation: Conversation  # what is left of it by the session's rules
    memories: Memories
    links: Sequence[bytes] = ()


def consult(
    keeper: Keeper, conversation: Conversation, chat: str, need: Need | None, meaning: Meaning | None
) -> Consulted:
    """With no `need`, this is a look ahead: nothing is taken in, and nothing recalled."""
    ledger, archive = keeper.sync(), keeper.archive
    links = keeper.follow(conversation, chat) if need else keeper.links_of(conversation)
    session, outdated = session_of(archive, conversation, links, keeper.policy), ledger.outdated()
    forgotten = archive.forgotten | {archive.messages[link].digest for link in archive.blanked.intersection(links)}
    known = Known((), forgotten, tuple(item.text for item in outdated))
    standing = ledger.standing(need.query if need else "")
    memories = Memories(
        standing=_mingled(standing, _on_trimmed(keeper, session.trimmed, known)),
        passages=tuple(_passages(keeper, session, need, meaning, outdated)) if need and need.share else (),
        recall=keeper.policy.recall,
        need=need.share if need else None,
        top_k=keeper.policy.top_k,
        revision=keeper.revision,
        notetaker=keeper.notetaker,
        known=replace(known, written=_written(keeper, session.links)),
    )
    return Consulted(session.conversation, memories, session.links)


def at_a_glance(keeper: Keeper, conversation: Conversation, topic: str) -> Consulted:
    """Pins and facts alone, straight from the store, for when the scope's own thread is busy."""
    found = without_memory(keeper, conversation)
    if keeper.store is None:
        return found
    with keeper.store.reading(keeper.scope) as shelf:
        ledger, forgotten = Ledger(shelf.items(), keeper.policy.pin_quota), found.memories.known.forgotten
        known = Known((), forgotten | shelf.forgotten(), tuple(item.text for item in ledger.outdated()))
    return replace(found, memories=replace(found.memories, standing=ledger.standing(topic), known=known))


def without_memory(keeper: Keeper, conversation: Conversation) -> Consulted:
    memories = Memories(notetaker=Notetaker(), known=Known(forgotten=keeper.archive.forgotten))
    return Consulted(in_session(conversation, keeper.policy), memories)


def _passages(
    keeper: Keeper, session: Session, need: Need, meaning: Meaning | None, outdated: list[Item]
) -> Iterator[Passage]:
    archive, places = keeper.archive, {link: at for at, link in enumerate(session.links)}
    latest = archive.messages[session.links[session.conversation.turns[-1]]]
    allowed = archive.within(
        shown=[link for link in (*session.trimmed, *session.links) if link != latest.link],
        hidden=[*session.closed, *keeper.unanswered, latest.link],
        beside=latest,
        elsewhere=bool(keeper.scope.user),
    )
    old_sources, says_old = {item.link for item in outdated}, repeats_any([item.text for item in outdated])
    for said, order, text, score in archive.search(need.query, meaning, CANDIDATES, allowed):
        if score < need.threshold:
            return
        is_old = (said.role == "assistant" and said.parent in old_sources) or says_old(text)
        yield Passage(short_id(said.link), order, said.role, text, day(said.time), places.get(said.link), is_old, score)


def _on_trimmed(keeper: Keeper, links: Sequence[bytes], known: Known) -> Iterator[MemoryLine]:
    """Notes on turns that the client no longer sends. They stand among the facts, and share their budget."""
    path, known = [keeper.archive.messages[link] for link in links], replace(known, written=_written(keeper, links))
    for note in notes_on(path, keeper.notetaker, known)[:TRIMMED_NOTES]:
        label = f"{'rule' if note.rule else note.kind}, {'in short' if note.by_model else note.speaker}"
        yield MemoryLine(short_id(links[note.sources[0]]), "fact", note.text, label=label, answer=note.answer)


def notes_on(path: Sequence[StoredMessage], notetaker: Notetaker, known: Known) -> tuple[Note, ...]:
    """A tool's result is stored without its call, which its note would need."""
    messages = [Message("assistant") if said.role == "tool" else Message.of(said.role, said.text) for said in path]
    return notetaker.take([*messages, Message("user")], len(path), False, known).notes


def _mingled(standing: Sequence[MemoryLine], notes: Iterator[MemoryLine]) -> tuple[MemoryLine, ...]:
    """Facts and notes take turns, so that neither crowds the other out."""
    facts, said = [entry for entry in standing if entry.kind == "fact"], {entry.text for entry in standing}
    pairs = zip_longest(facts, (note for note in notes if note.text not in said))
    return (*(entry for entry in standing if entry.kind != "fact"), *(e for pair in pairs for e in pair if e))


def _written(keeper: Keeper, links: Sequence[bytes]) -> tuple[Note, ...]:
    return tuple(as_notes(keeper.use_written(links), links))


def as_notes(blocks: list[ModelNotes], links: Sequence[bytes]) -> Iterator[Note]:
    """Notes of notes stand in for the notes that they were made from."""
    places = {link.hex(): at for at, link in enumerate(links)} if blocks else {}
    spans = [(block, places[block.link.hex()]) for block in blocks]
    deep = [range(end - block.length + 1, end + 1) for block, end in spans if block.depth > 1 and block.notes]
    for block, end in spans:
        if block.depth > 1 or not any(end in span for span in deep):
            for note in block.notes:
                if (at := places.get(note["source"])) is not None:
                    yield Note(note["kind"], note["text"], note["speaker"], (at,), WRITTEN_SCORE, by_model=True)
