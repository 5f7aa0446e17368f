"""Forgetting for good. It is planned first, so that every door can show what would go.

A statement is wiped with its plain repetitions. What is only suspected of echoing it is set aside.
The same goes for the replies of the agents that read the user's memory.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import nlargest

from windowseat.conversation import Json
from windowseat.errors import NotFound
from windowseat.memory import control, echoes, views
from windowseat.memory.aside import with_text
from windowseat.memory.chats import Chat, chats_of
from windowseat.memory.state import ScopeState
from windowseat.memory.tombstones import TO_THE_END, Tombstones
from windowseat.recall.vectors import from_stored
from windowseat.statements import GAP
from windowseat.store import Item, Location, Redaction, StoredMessage

ALL_SET_ASIDE = "set-aside"  # an id for all of it
PARAPHRASE, MOST_PARAPHRASES = 0.7, 10  # a cosine; statements


def preview(state: ScopeState, id: str) -> list[Json]:
    if fact := _bearing_pin(state, id):
        return [views.as_listed(fact, state.view(state.log))]
    return _plan(state, id).preview()


def forget(state: ScopeState, id: str) -> Json:
    if _bearing_pin(state, id):
        control.unpin(state, id)
        return {"items": 1, "messages": 0}
    if not state.log.items and state.archive.messages.keys() <= state.unanswered:
        raise _unknown(id)  # before a transaction, which would create a store
    return _plan(state, id).carry_out(id)


def told_by(state: ScopeState, id: str) -> list[Item]:
    """What would go that an agent may have repeated."""
    if _bearing_pin(state, id):
        return []
    removal = _plan(state, id)
    return [*removal.told, *(item for item in removal.items if item.kind != "statement")]


def preview_echoes(state: ScopeState, told: list[Item], id: str) -> list[Json]:
    """Runs in an agent's memory. `told` and `id` are of its user's."""
    return [entry | {"agent": state.scope.agent} for entry in _plan_for_agent(state, told, id).preview()]


def forget_echoes(state: ScopeState, told: list[Item], id: str) -> Json:
    removal = _plan_for_agent(state, told, id)
    return removal.carry_out(id) if removal.tombstones or removal.suspects else {}


class Removal:
    """The plan of one forgetting. Say first what goes, and then what is only suspected."""

    def __init__(self, state: ScopeState) -> None:
        self._state, self._archive, self._log = state, state.archive, state.log
        self.items: list[Item] = []
        self.tombstones = Tombstones()  # what goes of the messages
        self.suspects: list[Item] = []  # these are only set aside
        self.told: list[Item] = []  # what the suspects may echo

    def take_items(self, items: Sequence[Item], statements: Iterable[Item] = ()) -> None:
        """Takes their plain repetitions too, and the items that were learned from those."""
        places = {at for item in (*items, *statements) for at in echoes.repetitions(item, self._state.readings)}
        texts = {(item.name, item.text.casefold()) for item in items if echoes.is_telling(item.text)}
        going = {item.id: item for item in items}
        for other in self._log.items.values():
            if (other.name, other.text.casefold()) in texts or other.overlaps(places):
                going.setdefault(other.id, other)
        self.items = list(going.values())
        places.update(item.location for item in self.items if item.location)
        marks = set()
        redactions = {self._redaction(at) for at in places if at.link in self._archive.messages}
        for item in self.items:  # its place in its message may not be known, or that message not be held
            if item.digest and not item.location:
                marks.add(item.digest)
            elif item.digest and item.location and item.message not in self._archive.messages:
                redactions.add(Redaction(item.digest, item.location.start, item.location.stop))
        self.tombstones |= Tombstones(frozenset(marks), frozenset(redactions))

    def take_message(self, message: StoredMessage) -> None:
        if self._goes_everywhere(message, message.text):
            self.tombstones = Tombstones(frozenset([message.digest]))
        else:
            self.tombstones = Tombstones.of_turn(message, self._archive.children.get(message.link, ()))
        marks = self.tombstones.marks
        items = [item for item in self._log.items.values() if item.message == message.link or item.digest in marks]
        self.take_items(items)
        self.suspect_echoes([item for item in items if item.kind != "statement"])

    def take_chat(self, chat: Chat) -> None:
        places = [Location(message.link, 0, len(message.text)) for message in chat.messages]
        places += [Location(item.message, 0, TO_THE_END) for item in chat.items if item.message]
        self.items, self.tombstones = chat.items, Tombstones.at(places)

    def suspect_echoes(self, told: list[Item]) -> None:
        """Sets aside what shares their words or meaning, and their history, which would seem to hold again."""
        state, view = self._state, self._state.view(self._log)
        places = [at for item in told for at in (*echoes.suspects(item, state.readings), *_paraphrases(state, item))]
        self.told = told
        self.suspect(places, [old for item in told if view.get(item.id) for old in view.history(item)])

    def suspect(self, places: Iterable[Location], items: Iterable[Item] = ()) -> None:
        """Sets these aside, but for pins and what goes anyway."""
        found = {item.id: item for item in items}
        for at in places:
            held = [item for item in self._log.of_message(at.link) if item.overlaps([at])]
            found |= {item.id: item for item in held or [echoes.as_item(at, self._state.readings)]}
        emptied = {message.link for message in self._archive.changed_by(self.tombstones) if not message.text}
        settled = {*(item.id for item in self.items), *self._state.view(self._log).pins}
        for item in sorted(found.values(), key=lambda item: item.order):
            if not (item.id in settled or item.ended or item.message in emptied or self.tombstones.reaches(item)):
                self.suspects.append(item)

    def preview(self) -> list[Json]:
        shown = [views.of_item(with_text(self._state, item)) for item in self._listed()]
        for left in self._archive.changed_by(self.tombstones):
            message = self._archive.messages[left.link]
            lost = [at for at in self._archive.statements_of(left.link) if GAP in left.text[at.start : at.stop]]
            shown += [views.of_statement(message, at) for at in lost] if left.text else [views.of_message(message)]
        return shown + [views.of_item(item) | {"suspected": True} for item in self.suspects]

    def carry_out(self, id: str) -> Json:
        """Counts the items that went, and the messages that lost something."""
        state, tombstones = self._state, self.tombstones
        with state.writing() as (rows, log):
            changed = state.archive.changed_by(tombstones)
            emptied = {message.link for message in changed if not message.text}
            for item in self.items:
                log.drop(item)
            log.drop_all(lambda item: item.message in emptied)
            for item in self.suspects:
                text = item.text if state.keeps_transcripts or item.id in log.items else ""
                log.put_aside(replace(item, text=text), state.clock())
            rows.put_tombstones(tombstones.marks | {item.mark for item in self.items}, tombstones.redactions)
            rows.redact(changed)
            rows.revise()
        state.sync()
        assert state.store
        state.store.wipe()
        items = [item for item in self._listed() if item.kind != "news" or item.id == id]
        counts = {"items": len(items), "messages": len(changed)}
        return counts | {"set_aside": len(self.suspects)} if self.suspects else counts

    def _listed(self) -> list[Item]:
        """The items without their frames, which are only copies of statements."""
        return [item for item in self.items if item.kind != "statement" or item.ended]

    def _redaction(self, at: Location) -> Redaction:
        """The user's words go from every copy of their message. A reply means something else in another place."""
        message = self._archive.messages[at.link]
        everywhere = message.role == "user" and self._goes_everywhere(message, self._archive.text_at(at))
        return Redaction(message.digest if everywhere else Redaction.at(at.link), at.start, at.stop)

    def _goes_everywhere(self, message: StoredMessage, text: str) -> bool:
        """Unless it is as bare as "yes", or somebody else has sent the same."""
        return echoes.is_telling(text) and not self._archive.was_sent_by_another(message)


def _bearing_pin(state: ScopeState, id: str) -> Item | None:
    """The fact whose pin has this id. Such a pin goes alone."""
    item = state.view(state.sync()).named(id)
    return item if item and item.id != id else None


def _plan(state: ScopeState, id: str) -> Removal:
    """`id` is that of an item, a statement, a message or a chat, or a chat's name."""
    log, removal = state.log, Removal(state)
    if item := log.items.get(id):
        removal.take_items(log.wordings(with_text(state, item)))
        if item.kind != "statement":
            removal.suspect_echoes(log.wordings(item))
    elif at := state.archive.named(id):
        message = state.archive.messages[at.link]
        if "-" in id:
            told = echoes.as_item(at, state.readings)
            removal.take_items([], [told])
            removal.suspect_echoes([told] if message.role == "user" else [])
        else:
            removal.take_message(message)
    elif chat := next((chat for chat in chats_of(state, log) if id in (chat.id, chat.name)), None):
        removal.take_chat(chat)
    elif id == ALL_SET_ASIDE:
        aside = [with_text(state, item) for item in log.set_aside()]
        removal.take_items(aside)
        # What was only hidden along with an item must not come back now.
        removal.suspect(
            at for item in aside if item.kind != "statement" for at in echoes.suspects(item, state.readings)
        )
    else:
        raise _unknown(id)
    return removal


def _plan_for_agent(state: ScopeState, told: list[Item], id: str) -> Removal:
    """Takes only from the agent's replies. What the user has told it themselves is its own."""
    log = state.sync()
    found = echoes.in_agents_replies(told, state.readings)
    going = [at for at, is_plain in found.items() if is_plain]
    if id == ALL_SET_ASIDE:
        going += [item.location for item in log.set_aside() if item.location and item.role != "user"]
    removal = Removal(state)
    removal.items = [item for item in log.items.values() if item.overlaps(going)]
    removal.tombstones = Tombstones.at(going)
    removal.suspect(found)
    return removal


def _unknown(id: str) -> NotFound:
    return NotFound(f"No memory has the id {id!r}. List or search them to see their ids.")


def _paraphrases(state: ScopeState, item: Item) -> Iterator[Location]:
    """The statements that mean much the same. It goes by the stored vectors, so it needs no encoder."""
    assert state.store
    with state.store.reading(state.scope) as rows:
        stored = {vector.at: vector for _, vector in rows.vectors()}
    if item.location is None or item.location not in stored:
        return
    own = stored[item.location]
    query = from_stored(own.data)
    cosines = {at: float(from_stored(data) @ query) for at, name, data in stored.values() if name == own.embedder}
    for at in nlargest(MOST_PARAPHRASES, cosines, key=cosines.__getitem__):
        message = state.archive.messages.get(at.link)
        if message and cosines[at] >= PARAPHRASE and echoes.has_speaker_of(message, item):
            yield at
