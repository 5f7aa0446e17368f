"""One scope's memory in RAM, kept in step with the store. Only the scope's queue touches it, so it needs no locks."""

import secrets
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from windowseat.conversation import Conversation
from windowseat.errors import StoreError
from windowseat.language.secrets import masked
from windowseat.language.sentences import sentences
from windowseat.memory import echoes
from windowseat.memory.archive import Archive
from windowseat.memory.entries import NewItem
from windowseat.memory.epochs import Epochs
from windowseat.memory.linking import Linker
from windowseat.memory.log import Log, View
from windowseat.memory.playthroughs import character_of, is_in_playthrough, playthrough
from windowseat.memory.reading import Reading, Readings
from windowseat.memory.secrets import masked_alone, without_secrets
from windowseat.memory.timeline import Timeline
from windowseat.memory.tombstones import Tombstones
from windowseat.memory.worth import PassageWorth
from windowseat.notes import NoteExtractor
from windowseat.recall.embedder import Embedder
from windowseat.settings import Policy
from windowseat.statements import Reader, Vectors, spoken_text
from windowseat.statements.jobs import chance_of_a_job, job_score
from windowseat.store import Item, Scope, ScopeTransaction, Store, StoredMessage, Vector
from windowseat.store.records import FULL
from windowseat.tuning import TUNING

UNKNOWN = -1  # no stored edition has this number, so the next job loads items and branches again


@dataclass(frozen=True)
class ChatInfo:
    """What a request tells of its chat, beside the messages."""

    name: str = ""  # if the caller gave one
    has_schema: bool = False
    is_hosted: bool = False  # it is with a hosted model
    sees_local: bool = True  # whether its model may be shown what was said to local ones
    is_guest: bool = False  # it is an agent's, and only reads this memory
    speed: float = TUNING.usual_speed  # tokens that its model reads in a second


@dataclass
class Unsaved:
    """What has changed in RAM, and goes into the store with the next write."""

    messages: dict[bytes, bytes] = field(default_factory=dict)  # their packed statements, by link
    vectors: list[Vector] = field(default_factory=list)
    tombstones: Tombstones = field(default_factory=Tombstones)
    blanked: set[bytes] = field(default_factory=set)  # the messages that those changed

    def of_messages(self, links: Container[bytes]) -> "Unsaved":
        messages = {link: packed for link, packed in self.messages.items() if link in links}
        return Unsaved(messages, [vector for vector in self.vectors if vector.at.link in links])


def view_of(log: Log, abandoned: Container[bytes | None], links: Collection[bytes] | None) -> View:
    """Of an abandoned branch or beyond the playthrough of `links`, only the owner's pins count."""

    def is_visible(item: Item) -> bool:
        is_in_sight = item.message not in abandoned and is_in_playthrough(item, log, links)
        return is_in_sight or bool(item.pin and item.edited)

    return View(log, is_visible)


class ScopeState:
    """A scope's messages (`archive`) and what they told (`log`).

    A job that answers or writes begins with `sync` or `writing`, which is how it learns of another process's changes.
    """

    def __init__(
        self, scope: Scope, policy: Policy, store: Store | None, embedder: Embedder, clock: Callable[[], float]
    ) -> None:
        self.scope, self.policy, self.store, self.embedder, self.clock = scope, policy, store, embedder, clock
        self.reader = Reader(self._vectors_of)
        self.generation = 0  # each erasure begins another
        self.reset()

    def reset(self) -> None:
        self.generation += 1
        self.archive = Archive(masks=bool(self.store))
        self.epochs = Epochs()
        self.unanswered: set[bytes] = set()  # messages that are known only to the requests that sent them
        self.unsettled: dict[tuple[bytes, str], list[bytes]] = {}  # each chat's latest path, by its root and name
        self.users_set_aside: list[Item] = []  # for an agent that reads its user's memory
        self.unsaved = Unsaved()
        self._still_shown: list[tuple[str, frozenset[bytes]]] = []  # forgotten while these messages awaited a reply
        # The user's messages that the full reader has yet to read, by link:
        self.readers: dict[bytes, int] = {}  # the best reader so far: none, or the light one
        self.arrived: dict[bytes, None] = {}  # new in a request, and not read into the log yet (an ordered set)
        # Absent: imported or loaded, so nothing in it is obeyed. False: history, which may pin. True: or forget.
        self.was_latest: dict[bytes, bool] = {}
        # How far RAM has caught up with the store:
        self._stored_id: int | None = None
        self._stored_revision = self.edition = self._last_message = self.last_vector = 0
        self._begin_log(())
        self._drop_caches()

    def _begin_log(self, items: Iterable[Item]) -> None:
        self.log = Log(items)
        self.linker = Linker(self.reader)
        self.passage_worth = PassageWorth(self.archive)

    def _drop_caches(self) -> None:
        self.revision = secrets.token_hex(8) if self.scope.user else ""
        self.extractor = NoteExtractor(self.reader, self.clock)
        self.readings = Readings(self.archive, self.reader)
        self._timeline: Timeline | None = None

    @property
    def keeps_transcripts(self) -> bool:
        return self.store is not None and self.policy.keep == "everything"

    @property
    def has_playthroughs(self) -> bool:
        return self.policy.playthroughs and bool(self.scope.user)

    # What can be seen

    def reading(self, link: bytes, around: int | None = None) -> Reading:
        return self.readings.of(self.archive.messages[link], around)

    def playthrough(self, link: bytes | None) -> set[bytes] | None:
        """The messages that the chat of this one may know of, unless it may know of all."""
        if link is None or not self.has_playthroughs:
            return None
        return playthrough(self.archive, link, self.policy.shared_playthroughs)

    def view(self, log: Log, link: bytes | None = None) -> View:
        """The log as the chat of a message sees it, or else the owner."""
        return view_of(log, self.archive.abandoned, self.playthrough(link))

    def timeline(self) -> Timeline:
        """The timeline of the owner's view, which is also that of most chats."""
        if self._timeline is None or self._timeline.view.log is not self.log:
            self._timeline = Timeline(self.view(self.log), self.clock(), self.policy.max_facts)
        return self._timeline

    def current(self) -> tuple[list[Item], View]:
        """What probably holds now, as far as the setting `max_facts` goes, and the owner's view of it."""
        self.sync()
        timeline = self.timeline()
        return timeline.limited(timeline.view.current()), timeline.view

    def set_abandoned(self, abandoned: set[bytes]) -> None:
        self.archive.abandoned = abandoned
        self._timeline = None

    # Keeping in step with the store

    def sync(self) -> Log:
        """Catches up with what this or another process has stored, forgotten or erased."""
        if self.store:
            with self.store.reading(self.scope) as rows:
                self._catch_up(rows)
        return self.log

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[tuple[ScopeTransaction, Log]]:
        """A transaction, and a copy of the log to change. At its end that is stored, with all that is unsaved.

        What can be made again, such as a vector or a lease, need not be `durable`, so no request waits for the disk.
        """
        if self.store is None:
            log = self.log.copy()
            yield ScopeTransaction(None, self.scope), log
            log.drop_unused()
            self.log = log
            return
        if self._stored_id is None:
            self.sync()  # a long load must not hold the write lock
        with self.store.writing(self.scope, durable or bool(self.unsaved.tombstones)) as rows:
            self._catch_up(rows)
            log = self.log.copy()
            last_epoch = self._save_transcripts(rows) if self.keeps_transcripts else 0
            self._save_tombstones(rows, log)
            self.edition = UNKNOWN  # stays so if the job's changes are lost
            yield rows, log
            if log.has_changed:
                log.drop_unused()
            rows.drop_items(log.dropped)
            rows.put_items(log.changed.values())
        if rows.revision == self._stored_revision:  # otherwise the next job loads the log again
            self.edition = rows.edition
            if log.has_changed:
                self.log = log
                self._recognise_pinned_secrets(log.changed.values())
        self.epochs.saved(last_epoch)
        if self.unsaved.tombstones.marks:
            with suppress(StoreError):  # another program is reading. The copy in the log goes when that has closed.
                self.store.wipe()
        self.unsaved = self.unsaved.of_messages(self.unanswered)

    def flush(self) -> None:
        if self.keeps_transcripts:
            with self.writing(durable=False):
                pass

    # Taking messages in

    def links_of(self, conversation: Conversation) -> list[bytes]:
        """The link of each message. Without a user none rejoins a stored chat, which could be somebody else's."""
        return self.archive.links_of(conversation) if self.scope.user else conversation.chain

    def take(self, message: StoredMessage, chat: Container[bytes] = ()) -> None:
        """Adds a message to the archive now, and to the store with the next write."""
        packed = self._add(message, b"", chat)
        if self.store:
            self.unsaved.messages[message.link] = packed

    def take_in(self, conversation: Conversation, chat: ChatInfo) -> list[bytes]:
        """Takes in the messages that are new, and returns the link of each."""
        archive, links = self.archive, self.links_of(conversation)
        near = self._recognise_secrets(conversation, links)  # the messages whose secrets a new one may repeat
        whose = character_of(archive, conversation, links) if self.has_playthroughs else ""
        by_system_prompt = chance_of_a_job(conversation.system.text) if conversation.system else 0
        job = round(job_score(by_system_prompt, chat.has_schema), 2)
        new = []
        for message in archive.unseen(conversation.messages, links, chat.name, [self.clock()] * len(links), whose):
            self.take(replace(message, is_hosted=chat.is_hosted, job=job), near)
            near.add(message.link)
            new.append(message.link)
        if not self.store:
            return links
        self.unanswered.update(new)
        latest = links[conversation.turns[-1]]
        to_read = [link for link in new if archive.messages[link].role == "user"]
        if len(conversation.turns) == conversation.first_sent + 1:
            to_read.append(latest)  # a new chat may open as an old one
        for link in to_read:
            self.arrived[link] = None
            self.was_latest[link] = link == latest
        if new and archive.tombstones:
            self.blank_mentions([*self._still_sent(conversation, links), *self._shown_to(links)], new)
        return links

    def enter(self, log: Log, entry: NewItem) -> None:
        """Adds an item to the log, linked to those that its chat can see."""
        own = self.playthrough(entry.item.message)
        self.linker.enter(log, entry, lambda item: is_in_playthrough(item, log, own))

    def mark_read(self, link: bytes, reader: int) -> None:
        self.arrived.pop(link, None)
        self.readers[link] = reader
        if reader == FULL:
            del self.readers[link]
            self.was_latest.pop(link, None)

    # Leaving things out

    def blank(self, tombstones: Tombstones) -> None:
        """Applies tombstones in RAM now, and in the store with the next write."""
        if tombstones | self.archive.tombstones != self.archive.tombstones:
            self.unsaved.tombstones |= tombstones
            self.unsaved.blanked |= self._forget(tombstones)

    def blank_mentions(self, texts: Collection[str], among: Collection[bytes]) -> None:
        """Blanks forgotten texts in replies that are not stored yet, and whose model could still read them."""
        self.blank(Tombstones.at(echoes.mentions(texts, among, self.readings)))

    def masked_text(self, pin: Item) -> str:
        """A pin's text without secrets. Its message knows of those that only their context gives away."""
        at = pin.location
        return masked(self.archive.text_at(at)) if at and at.link in self.archive.messages else masked_alone(pin)

    def _vectors_of(self, text: str) -> Vectors:
        return self.archive.vectors_of(text) if self.embedder.suits_reader else {}

    def _add(self, message: StoredMessage, packed: bytes, chat: Container[bytes] = ()) -> bytes:
        if message.role == "user" and message.text and message.reader < FULL:
            self.readers[message.link] = message.reader
        return self.archive.add(message, packed, chat)

    def _save_transcripts(self, rows: ScopeTransaction) -> int:
        """Stores answered messages, their vectors, and epochs. Returns the row of the last epoch."""
        unsaved, messages, waiting = self.unsaved, self.archive.messages, self.unanswered
        rows.put_messages((messages[link], packed) for link, packed in unsaved.messages.items() if link not in waiting)
        rows.redact(messages[link] for link in unsaved.blanked)
        rows.put_vectors([vector for vector in unsaved.vectors if vector.at.link not in waiting])
        return self.epochs.save(rows, self.revision)

    def _save_tombstones(self, rows: ScopeTransaction, log: Log) -> None:
        tombstones = self.unsaved.tombstones
        rows.put_tombstones(tombstones.marks, tombstones.redactions)
        if tombstones.marks:
            log.drop_all(tombstones.reaches)
            rows.revise()

    def _catch_up(self, rows: ScopeTransaction) -> None:
        """A new id tells of an erasure, a new revision of forgetting or correcting, and a new edition of new items."""
        if self._stored_id not in (None, rows.id):
            self.reset()
        if (rows.id, rows.revision) != (self._stored_id, self._stored_revision):
            self._forget(Tombstones(frozenset(rows.forgotten()), frozenset(rows.redactions())))
            if rows.revision:
                self._drop_caches()
        self._load_messages(rows)
        if (rows.edition, rows.revision) != (self.edition, self._stored_revision):
            self._load_log(rows)
        self.epochs.load(rows, self.revision)
        self._stored_id, self._stored_revision, self.edition = rows.id, rows.revision, rows.edition

    def _load_messages(self, rows: ScopeTransaction) -> None:
        for row, message, stored in rows.messages(after=self._last_message):
            if message.link not in self.archive.messages:
                packed = self._add(message, stored)
                if packed != stored and self.archive.messages[message.link].text == message.text:
                    self.unsaved.messages[message.link] = packed  # another release had packed it
            self.unanswered.discard(message.link)
            self._last_message = row

    def _load_log(self, rows: ScopeTransaction) -> None:
        before = self.log.items
        self._begin_log(map(without_secrets, rows.items()))
        self._recognise_pinned_secrets(self.log.items.values())
        self.set_abandoned(rows.abandoned())
        marks = self.archive.tombstones.marks
        forgotten = [item.text for id, item in before.items() if id not in self.log.items and item.mark in marks]
        # Another process that forgets an item cannot see the messages that only this one holds.
        self.blank_mentions(forgotten, self.unsaved.messages if self.keeps_transcripts else self.archive.messages)
        if self.unanswered:
            self._still_shown += [(text, frozenset(self.unanswered)) for text in forgotten]

    def _recognise_pinned_secrets(self, items: Iterable[Item]) -> None:
        """A pin may hold a secret, which a reply must then not store again."""
        for item in items:
            if item.pin_id and (text := self.masked_text(item)) != item.text:
                self.archive.secrets.recognise(item.mark, item.text, text)

    def _recognise_secrets(self, conversation: Conversation, links: list[bytes]) -> set[bytes]:
        """Returns the chat's messages that have a secret. A restart loses those, but the client sends them again."""
        known = self.archive.secrets
        if not known.links:
            return set()
        with_secrets = known.links.intersection(links)
        for link in with_secrets - known.originals.keys() - self.archive.redacted:
            sent = conversation.messages[links.index(link)]
            known.recognise(link, spoken_text(sent), self.archive.messages[link].text)
        return with_secrets

    def _still_sent(self, conversation: Conversation, links: list[bytes]) -> Iterator[str]:
        """The forgotten statements that the client still sends. The model reads them, and may repeat them."""
        for at in (at for at in conversation.turns if links[at] in self.archive.redacted):
            left = self.archive.messages[links[at]].text
            yield from (said for said in sentences(spoken_text(conversation.messages[at])) if said not in left)

    def _shown_to(self, links: list[bytes]) -> list[str]:
        """What was forgotten while the model was answering this chat. Its prompt may have held that."""
        self._still_shown = [(text, waiting) for text, waiting in self._still_shown if waiting & self.unanswered]
        return [text for text, waiting in self._still_shown if not waiting.isdisjoint(links)]

    def _forget(self, tombstones: Tombstones) -> set[bytes]:
        """Applies tombstones in RAM. Returns the links of the messages that changed."""
        changed, unsaved = self.archive.forget(tombstones), self.unsaved
        unsaved.messages |= {link: packed for link, packed in changed.items() if link in unsaved.messages}
        unsaved.vectors = [vector for vector in unsaved.vectors if vector.at.link not in changed]
        if changed:
            self.passage_worth = PassageWorth(self.archive)  # they have new passages
        return set(changed)
