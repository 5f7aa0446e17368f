"""What one scope's memory has for one request."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import merge
from itertools import compress, count, groupby, islice, takewhile, zip_longest

from windowseat.conversation import Conversation, Message
from windowseat.conversation.speakers import cast_of, speaker_at
from windowseat.fitting import Memories, MemoryLine, Passage
from windowseat.memory.changes import newest_first
from windowseat.memory.claims import speaker_in
from windowseat.memory.facts import FactSet, day
from windowseat.memory.model_notes import as_notes, in_use, survives
from windowseat.memory.playthroughs import narrow
from windowseat.memory.session import Session, in_session, session_of
from windowseat.memory.state import ScopeState
from windowseat.memory.tombstones import Tombstones, with_gaps
from windowseat.notes import Note, NoteContext, NoteExtractor
from windowseat.recall.need import Need
from windowseat.recall.vectors import Meaning
from windowseat.statements import Reader, spoken_text
from windowseat.statements.reader import PREFIX
from windowseat.store import Item, Location, StoredMessage
from windowseat.store.records import short_id

CANDIDATES = 120
FAR_BEHIND = 0.01  # beside a likely answer, a weak match is not worth its wait
TRIMMED_NOTES = 24


@dataclass(frozen=True)
class MemoryContext:
    """What memory gave to one request, and what is needed to record its reply."""

    whole: Conversation  # as the caller sent it
    chat: str
    generation: int
    conversation: Conversation  # what is left of it by the session's rules
    memories: Memories
    links: Sequence[bytes] = ()  # one for each message of that
    warnings: list[str] = field(default_factory=list)


def retrieve(
    state: ScopeState, whole: Conversation, chat: str, need: Need | None, meaning: Meaning | None
) -> MemoryContext:
    """With no `need`, this is a look ahead: nothing is taken in, and nothing recalled."""
    state.sync()
    links = state.follow(whole, chat) if need else state.links_of(whole)
    session = session_of(state.archive, whole, links, state.policy)
    own = [*links, *session.trimmed]
    facts, latest = state.facts(own), next((link for link in reversed(links) if link in state.archive.messages), b"")
    foreign = state.narrow(facts, latest, own)
    aside = {at for item in facts.set_aside() for at in state.echoes(item).find()}
    cast = cast_of(whole)
    lines = facts.lines(need.query if need else "")
    found = _passages(state, session, need, meaning, facts, aside, foreign, cast) if need and need.share else ()
    memories = Memories(
        lines=_mingled(lines, _on_trimmed(state, session.trimmed, facts, aside, cast)),
        passages=tuple(newest_first(list(found), state.reader)),
        recall=state.policy.recall,
        need=need.share if need else None,
        has_epochs=True,
        top_k=state.policy.top_k,
        revision=state.revision,
        extractor=state.extractor,
        for_notes=replace(note_context(state, session.links, facts, aside), cast=cast),
    )
    return MemoryContext(whole, chat, state.generation, session.conversation, memories, session.links)


def at_a_glance(state: ScopeState, whole: Conversation, chat: str, topic: str) -> MemoryContext:
    """Pins and facts alone, straight from the store, for when the scope's queue is busy."""
    assert state.store
    with state.store.reading(state.scope) as rows:
        facts = FactSet(rows.items(), rows.abandoned(), state.policy.pin_quota, Reader())
        found = without_memory(
            state, whole, chat, Tombstones(frozenset(rows.forgotten()), frozenset(rows.redactions()))
        )
    if state.has_playthroughs:
        narrow(facts, set(whole.chain))
    hidden = tuple(item.text for item in (*facts.outdated(), *facts.set_aside()))
    for_notes = replace(found.memories.for_notes, outdated=hidden)
    return replace(found, memories=replace(found.memories, lines=facts.lines(topic), for_notes=for_notes))


def without_memory(
    state: ScopeState, whole: Conversation, chat: str, stored: Tombstones | None = None
) -> MemoryContext:
    conversation, tombstones = in_session(whole, state.policy), state.archive.tombstones | (stored or Tombstones())
    sent = enumerate(zip(whole.chain[-len(conversation.messages) :], conversation.messages, strict=True))
    touched = ((at, link, message) for at, (link, message) in sent if tombstones.touches(link, message.digest))
    redacted = {at: tombstones.apply(link, message.digest, spoken_text(message)) for at, link, message in touched}
    memories = Memories(extractor=NoteExtractor(Reader()), for_notes=NoteContext(redacted=redacted))
    return MemoryContext(whole, chat, state.generation, conversation, memories)


def note_context(state: ScopeState, links: Sequence[bytes], facts: FactSet, aside: set[Location]) -> NoteContext:
    archive, messages = state.archive, state.archive.messages
    touched, redacted = archive.redacted | {at.link for at in aside}, {}
    places = dict(zip(links, range(len(links)), strict=True)) if touched or state.model_notes else {}
    for link in places.keys() & touched:
        redacted[places[link]] = with_gaps(messages[link].text, (at[1:] for at in aside if at.link == link))
    for at in [at for at in redacted if messages[links[at]].role == "user"]:  # its turn's calls may repeat it
        turn = list(
            takewhile(
                lambda later: links[later] in messages and messages[links[later]].role != "user",
                range(at + 1, len(links)),
            )
        )
        if any(messages[links[later]].role == "tool" for later in turn):
            redacted = {later: messages[links[later]].text for later in turn} | redacted
    by_model = as_notes(in_use(state, places), places)
    return NoteContext(
        by_model=tuple(note for note in by_model if survives(note.text, redacted.get(note.sources[0]))),
        redacted=redacted,
        outdated=tuple(item.text for item in facts.outdated()),
        unread=frozenset(compress(count(), map(archive.unread.__contains__, links)) if archive.unread else ()),
        date_of=lambda at: day(messages[links[at]].time),
    )


def notes_on(path: Sequence[StoredMessage], extractor: NoteExtractor, context: NoteContext) -> tuple[Note, ...]:
    """A tool's result is stored without its call, which its note would need."""
    messages = [Message("assistant") if m.role == "tool" else Message.of(m.role, m.text) for m in path]
    return extractor.extract(Conversation(None, (*messages, Message("user"))), len(path), context).notes


def _passages(
    state: ScopeState,
    session: Session,
    need: Need,
    meaning: Meaning | None,
    facts: FactSet,
    aside: set[Location],
    foreign: set[bytes],
    cast: frozenset[str],
) -> Iterator[Passage]:
    archive, places = state.archive, dict(zip(session.links, count()))
    latest = archive.messages[session.links[asked := session.conversation.turns[-1]]]
    allowed = archive.within(
        shown=[*session.trimmed, *session.links[:asked], *session.links[asked + 1 :]],
        hidden=[*session.closed, *state.unanswered, *state.abandoned, *foreign, latest.link],
        beside=latest,
        elsewhere=bool(state.scope.user),
    )
    outdated = facts.outdated()
    hits: Iterable[tuple[list[Location], int, float]] = archive.search(need.query, meaning, allowed)
    if need.is_about_last_chat:
        hits = merge(hits, archive.latest_chat(allowed, beside=latest), key=lambda hit: -hit[2])
    best = 0.0
    for statements, order, score in islice(hits, CANDIDATES):
        if score < max(need.threshold, (best := max(best, score)) * FAR_BEHIND):
            return
        message = archive.messages[statements[0].link]
        for status, group in groupby(statements, lambda at: _status(state, at, facts, outdated, aside)):
            if status != "aside":
                text, date = _text_of(message, run := list(group), statements), day(message.time)
                name = _speaker(state, message, run[0], cast)
                where = short_id(message.link), order, message.role, text, date, places.get(message.link)
                yield Passage(*where, outdated=status == "outdated", score=score, name=name)


def _speaker(state: ScopeState, message: StoredMessage, at: Location, cast: frozenset[str]) -> str:
    """A tool's result cannot name its own."""
    is_named = message.role != "tool" and PREFIX.match(message.text)
    known = message.name or speaker_at(message.text, at.start, cast)
    return known or (speaker_in(message, at.stop, state.archive, state.reader) if is_named else "")


def _status(state: ScopeState, at: Location, facts: FactSet, outdated: list[Item], aside: set[Location]) -> str:
    if any(at.overlaps(other) for other in aside):
        return "aside"
    text = state.archive.text_at(at).lower() if outdated else ""
    for item in outdated:
        if state.echoes(item).may_be_in(text) and state.echoes(item).includes(at):
            successor = facts.items.get(item.replaced_by or "")
            if not (successor and state.echoes(successor).includes(at)):
                return "outdated"
    return "current"


def _text_of(message: StoredMessage, run: list[Location], passage: list[Location]) -> str:
    """With the marks at the message's ends that belong to no statement, such as a last emoji."""
    stop = run[-1].stop
    is_end = (
        run[-1] == passage[-1] and not any(map(str.isalnum, rest := message.text[stop : stop + 40])) and len(rest) < 40
    )
    return message.text[run[0].start : None if is_end else stop].rstrip("█ \n")


def _on_trimmed(
    state: ScopeState, links: Sequence[bytes], facts: FactSet, aside: set[Location], cast: frozenset[str]
) -> Iterator[MemoryLine]:
    """Notes on turns that the client no longer sends. They stand among the facts, and share their budget."""
    path = [state.archive.messages[link] for link in links]
    if not path:
        return
    context = replace(note_context(state, links, facts, aside), cast=cast)
    for note in notes_on(path, state.extractor, context)[:TRIMMED_NOTES]:
        label = f"{'rule' if note.rule else note.kind}, {'in short' if note.by_model else note.name or note.speaker}"
        yield MemoryLine(
            short_id(links[note.sources[0]]), "fact", note.text, note.date, label=label, answer=note.answer
        )


def _mingled(lines: Sequence[MemoryLine], notes: Iterator[MemoryLine]) -> tuple[MemoryLine, ...]:
    """Facts and notes take turns, so that neither crowds the other out."""
    facts, said = [line for line in lines if line.kind == "fact"], {line.text for line in lines}
    pairs = zip_longest(facts, (note for note in notes if note.text not in said))
    return (*(line for line in lines if line.kind != "fact"), *(line for pair in pairs for line in pair if line))
