"""What one scope's memory has for one request."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from itertools import compress, count

from windowseat.conversation import Conversation, Message
from windowseat.conversation.speakers import cast_of
from windowseat.evidence import Evidence, Memories, Quote, Today
from windowseat.memory import learning, requests
from windowseat.memory.archive import Archive
from windowseat.memory.aside import places_set_aside, text_without
from windowseat.memory.log import Log, View
from windowseat.memory.passages import Sight
from windowseat.memory.recall import Recall
from windowseat.memory.secrets import without_secrets
from windowseat.memory.session import in_session, session_of
from windowseat.memory.state import ChatInfo, ScopeState, view_of
from windowseat.memory.timeline import Timeline, day
from windowseat.memory.tombstones import Tombstones
from windowseat.notes import Note, NoteContext, NoteExtractor
from windowseat.recall.need import Need, in_full
from windowseat.recall.vectors import QueryVector
from windowseat.statements import Reader, spoken_text
from windowseat.store import Location, Store, StoredMessage
from windowseat.store.records import item_id, short_id

TRIMMED_NOTES = 24


@dataclass(frozen=True)
class MemoryContext:
    """What memory gave to one request, and what is needed to record its reply."""

    whole: Conversation  # as the caller sent it
    chat: ChatInfo
    generation: int
    conversation: Conversation  # what is left of it by the session's rules
    memories: Memories
    links: Sequence[bytes] = ()  # one for each message of that
    warnings: list[str] = field(default_factory=list)
    has_secrets: bool = False
    changes_memory: bool = False  # the latest message asks to remember, forget or not save something


def retrieve(
    state: ScopeState, whole: Conversation, chat: ChatInfo, need: Need | None, meaning: QueryVector | None
) -> MemoryContext:
    """Takes a request's new messages into the archive, and returns the timeline and what was found for it.

    With no `need`, this is a look ahead: nothing is taken in, and nothing recalled.
    """
    state.sync()
    if need and meaning and state.embedder.suits_reader:
        need = in_full(need, state.reader.read_one(need.query, meaning.vector))
    if chat.is_guest:
        return _for_guest(state, whole, chat, need, meaning)
    archive = state.archive
    links = state.take_in(whole, chat) if need else state.links_of(whole)
    session = session_of(archive, whole, links, state.policy)
    path = archive.with_trimmed(whole, links)
    if not need:  # a look ahead has taken nothing in
        path = [link for link in path if link in archive.messages]
    own = set(path)
    playthrough = state.playthrough(path[-1] if path else b"")
    abandoned = (archive.abandoned - own).union(archive.left_behind(path, bool(chat.name)))
    log, notices = _as_asked(state, links[whole.turns[-1]], need)
    set_aside = places_set_aside(state, log)
    timeline = _timeline(state, log, playthrough, own, abandoned, set_aside, chat)
    trimmed = [link for link in session.trimmed if chat.sees_local or archive.messages[link].is_hosted]
    cast = cast_of(whole)
    found: tuple[Evidence, ...] | None = () if need else None
    if need and need.chance:
        asked = session.conversation.turns[-1]
        foreign = () if playthrough is None else archive.messages.keys() - playthrough - own
        allowed = archive.within(
            shown=[*trimmed, *session.links[:asked], *session.links[asked + 1 :]],
            hidden=[*session.closed, *state.unanswered, *abandoned, *foreign, session.links[asked]],
            beside=archive.messages[session.links[asked]],
            elsewhere=bool(state.scope.user),
            sees_local=chat.sees_local,
        )
        sight = Sight(allowed, dict(zip(session.links, count())), own, set_aside, cast, chat.speed)
        found = tuple(Recall(state, timeline, need, sight).candidates(meaning))
    for_notes = partial(note_context, state, timeline=timeline, set_aside=set_aside, cast=cast)
    memories = Memories(
        timeline=(*timeline.candidates, *_on_trimmed(state, trimmed, for_notes(trimmed))) if state.store else (),
        found=found,
        notices=tuple(notices),
        today=_today(state),
        is_of_this_chat=lambda quote: any(short_id(link) == quote.message for link in reversed(session.links)),
        recall_share=state.policy.recall,
        chance=need.chance if need else 1,
        has_epochs=True,
        top_k=state.policy.top_k,
        revision=state.revision,
        extractor=state.extractor,
        for_notes=for_notes(session.links),
    )
    has_secrets = bool(archive.secrets.links & own)
    context = MemoryContext(whole, chat, state.generation, session.conversation, memories, session.links)
    return replace(context, has_secrets=has_secrets, changes_memory=bool(notices))


def _for_guest(
    state: ScopeState, whole: Conversation, chat: ChatInfo, need: Need | None, meaning: QueryVector | None
) -> MemoryContext:
    """For a chat of another scope. Nothing of it is taken in."""
    set_aside = places_set_aside(state, state.log)
    timeline = _timeline(state, state.log, state.playthrough(b""), (), state.archive.abandoned, set_aside, chat)
    memories = Memories(timeline=timeline.candidates, revision=state.revision)
    if need and need.chance and state.archive.messages and not state.has_playthroughs:
        hidden = [*state.unanswered, *state.archive.abandoned]
        allowed = state.archive.within(hidden, sees_local=chat.sees_local)
        recall = Recall(state, timeline, need, Sight(allowed, {}, (), set_aside, frozenset(), chat.speed))
        memories = replace(memories, found=tuple(recall.candidates(meaning)))
    return MemoryContext(whole, chat, state.generation, whole, memories)


def at_a_glance(state: ScopeState, store: Store, whole: Conversation, chat: ChatInfo) -> MemoryContext:
    """The timeline alone, straight from the store, for when the scope's queue is busy."""
    with store.reading(state.scope) as rows:
        log = Log(map(without_secrets, rows.items()))
        view = view_of(log, rows.abandoned(), set(whole.chain) if state.has_playthroughs else None)
        tombstones = Tombstones(frozenset(rows.forgotten()), frozenset(rows.redactions()))
    if log.set_aside():  # only the messages tell where else such a thing was said
        view = view.narrowed(lambda item: bool(item.pin_id))
    timeline = Timeline(_for_chat(state, view, chat), state.clock(), state.policy.max_facts)
    found = without_memory(state, whole, chat, tombstones)
    for_notes = replace(found.memories.for_notes, withheld=tuple(item.text for item in log.marked() if item.ended))
    memories = replace(found.memories, timeline=timeline.candidates, today=_today(state), for_notes=for_notes)
    return replace(found, memories=memories)


def without_memory(
    state: ScopeState, whole: Conversation, chat: ChatInfo, stored: Tombstones | None = None
) -> MemoryContext:
    conversation = in_session(whole, state.policy)
    tombstones = state.archive.tombstones | (stored or Tombstones())
    sent = enumerate(zip(whole.chain[-len(conversation.messages) :], conversation.messages, strict=True))
    touched = ((at, link, message) for at, (link, message) in sent if tombstones.touches(link, message.digest))
    redacted = {at: tombstones.apply(link, message.digest, spoken_text(message)) for at, link, message in touched}
    memories = Memories(extractor=NoteExtractor(Reader()), for_notes=NoteContext(redacted=redacted))
    return MemoryContext(whole, chat, state.generation, conversation, memories, has_secrets=True)  # for all we know


def note_context(
    state: ScopeState,
    links: Sequence[bytes],
    timeline: Timeline,
    set_aside: Collection[Location],
    cast: frozenset[str] = frozenset(),
) -> NoteContext:
    archive = state.archive
    messages = archive.messages
    places = dict(zip(links, count()))
    touched = places.keys() & (archive.redacted | {at.link for at in set_aside})
    redacted = {places[link]: text_without(messages[link], set_aside) for link in touched}
    for at in [at for at in redacted if messages[links[at]].role == "user"]:  # its turn's calls may repeat it
        turn = list(_rest_of_turn(archive, links, at))
        if any(message.role == "tool" for message in turn):
            redacted = {places[message.link]: message.text for message in turn} | redacted
    return NoteContext(
        redacted=redacted,
        withheld=timeline.corrected,
        later_elsewhere=partial(timeline.later, own=places) if state.store else lambda _: (),
        without_vectors=frozenset(
            compress(count(), map(archive.without_vectors.__contains__, links)) if archive.without_vectors else ()
        ),
        date_of=lambda at: day(messages[links[at]].time),
        cast=cast,
    )


def _rest_of_turn(archive: Archive, links: Sequence[bytes], at: int) -> Iterator[StoredMessage]:
    for later in range(at + 1, len(links)):
        message = archive.messages.get(links[later])
        if message is None or message.role == "user":
            return
        yield message


def notes_on(path: Sequence[StoredMessage], extractor: NoteExtractor, context: NoteContext) -> tuple[Note, ...]:
    """A tool's result is stored without its call, which its note would need."""
    messages = [Message("assistant") if m.role == "tool" else Message.of(m.role, m.text) for m in path]
    return extractor.extract(Conversation(None, (*messages, Message("user"))), len(path), context)


def _today(state: ScopeState) -> Today:
    today = date.fromtimestamp(state.clock())
    return Today(f"{today:%A}", today.isoformat(), (today - timedelta(days=1)).isoformat())


def _as_asked(state: ScopeState, link: bytes, need: Need | None) -> tuple[Log, list[str]]:
    """The log as it will be once this message is answered, and what the model is to be told of that."""
    if not (need and need.is_about_memory and link in state.arrived):
        return state.log, []
    log = state.log.copy()
    reading = state.reading(link)
    tombstones, notices = requests.off_the_record(reading)
    if tombstones:
        log.drop_all(tombstones.reaches)
    notices = notices or learning.obey(state, log, reading)
    return log if log.has_changed else state.log, notices  # whose timeline is at hand


def _timeline(
    state: ScopeState,
    log: Log,
    playthrough: set[bytes] | None,
    own: Collection[bytes],
    abandoned: set[bytes],
    set_aside: Collection[Location],
    chat: ChatInfo,
) -> Timeline:
    """Most chats see what the owner does, and that is at hand."""
    is_owners = log is state.log and abandoned == state.archive.abandoned and playthrough is None
    usual = state.timeline() if state.store and is_owners and not set_aside else None
    view = usual.view if usual else view_of(log, abandoned, playthrough)
    if set_aside:
        view = view.narrowed(lambda item: not item.overlaps(set_aside))
    if not state.store:
        view = view.narrowed(lambda item: item.message in own)
    view = _for_chat(state, view, chat)
    return usual if usual and view is usual.view else Timeline(view, state.clock(), state.policy.max_facts)


def _for_chat(state: ScopeState, view: View, chat: ChatInfo) -> View:
    """A hosted model sees the pins, and what was said to hosted models. A guessed link shares nothing.

    It sees no pinned secret. Nor does a guest, whose own scope would not know to keep that out of a stored reply.
    """
    if chat.sees_local and not chat.is_guest:
        return view
    items = [replace(item, text=state.masked_text(item)) if item.pin_id else item for item in view.items.values()]
    if not chat.sees_local:
        pinned = [item for item in items if item.pin_id and item.id in view.pins]
        items = [*(item for item in items if item.is_hosted), *pinned]
    elif items == list(view.items.values()):
        return view
    return View(Log(items), lambda _: True)


def _on_trimmed(state: ScopeState, links: Sequence[bytes], context: NoteContext) -> Iterator[Evidence]:
    """Notes on turns that the client no longer sends. They stand in the timeline, and share its room."""
    path = [state.archive.messages[link] for link in links]
    in_log = {item.text for link in links for item in state.log.of_message(link)}
    notes = notes_on(path, state.extractor, context)[:TRIMMED_NOTES] if path else ()
    for rank, note in enumerate(note for note in notes if note.text not in in_log):
        message = path[note.sources[0]]
        said = [(note.speaker, note.text), ("user", note.answer), *(("user", later.text) for later in note.later)]
        # A note has no span, so it counts as a message of its own, whose parts lie too far apart to be joined.
        quote = partial(Quote, id=short_id(message.link), message=item_id(message.link, note.text), kind="fact")
        said_on, order = day(message.time), (message.time, state.archive.place_of(message.link))
        quotes = tuple(
            quote(start=10 * at, stop=10 * at + 1, speaker=speaker, text=text, date=said_on, order=order)
            for at, (speaker, text) in enumerate(said)
            if text
        )
        yield Evidence((replace(quotes[0], name=note.name), *quotes[1:]), 1 / (1 + rank / 8))
