"""One scope's memory in RAM, kept in step with the store. Only the scope's queue touches it, so it needs no locks."""

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import repeat

from windowseat.conversation import Conversation
from windowseat.errors import StoreError
from windowseat.language.secrets import masked
from windowseat.language.sentences import sentences
from windowseat.memory import echoes, playthroughs
from windowseat.memory.archive import Archive
from windowseat.memory.epochs import Epochs
from windowseat.memory.linking import Linker
from windowseat.memory.log import Log, View
from windowseat.memory.reading import Reading, Readings
from windowseat.memory.secrets import masked_alone, without_secrets
from windowseat.memory.timeline import Timeline
from windowseat.memory.tombstones import Tombstones
from windowseat.memory.worth import PassageWorth
from windowseat.notes import NoteExtractor
from windowseat.settings import Policy
from windowseat.statements import Reader, Vectors, spoken_text
from windowseat.statements.packed import pack
from windowseat.statements.reader import job_score
from windowseat.store import (
    Item,
    Location,
    Redaction,
    Scope,
    ScopeTransaction,
    Store,
    StoredMessage,
    Vector,
)
from windowseat.store.records import FULL
from windowseat.tuning import TUNING

MESSAGES_AT_ONCE = 5_000
JOB_SAMPLE = 350  # characters of a system prompt
UNKNOWN = -1  # no stored edition has this number, so the next job loads items and branches again


@dataclass(frozen=True)
class ChatInfo:
    """What a request tells of its chat, beside the messages."""

    name: str = ""  # if the caller gave one
    has_schema: bool = False
    is_hosted: bool = False  # its model is
    sees_local: bool = True  # whether its model may be shown what was said to local ones
    is_guest: bool = False  # it is an agent's, and only reads this memory
    speed: float = TUNING.usual_speed  # tokens that its model reads in a second


class ScopeState:
    """Each job begins with `sync` or `writing`, which is how it learns of another process's changes."""

    def __init__(self, scope: Scope, policy: Policy, store: Store | None, clock: Callable[[], float]) -> None:
        self.scope, self.policy, self.store, self.clock = scope, policy, store, clock
        self.reads_vectors = False  # whether they are those of the encoder that the reader was fitted to
        self.reader = Reader(self._vectors_of)
        self.generation = 0  # each erasure begins another
        self.reset()

    def reset(self) -> None:
        self.generation += 1
        self.archive, self.log, self.epochs = Archive(masks=bool(self.store)), Log(), Epochs()
        self.abandoned: set[bytes] = set()
        self.unanswered: set[bytes] = set()  # known only to the requests that sent them
        self.unsettled: dict[tuple[bytes, str], list[bytes]] = {}  # each chat's latest path, by its root and name
        # Of the user's messages that the full reader has yet to read:
        self.readers: dict[bytes, int] = {}  # which reader has
        self.arrived: dict[bytes, None] = {}  # those that are new, as an ordered set
        self.was_latest: dict[bytes, bool] = {}  # those that came in a chat, and whether as its latest
        self.last_vector = 0
        self.users_set_aside: list[Item] = []  # for an agent that reads its user's memory
        self._unsaved: dict[bytes, bytes] = {}  # messages, with their packed statements
        self._unsaved_vectors: list[tuple[str, Vector]] = []  # each with its embedder
        self._unsaved_tombstones, self._blanked = Tombstones(), set[bytes]()  # and the messages that they changed
        self._still_shown: list[tuple[str, frozenset[bytes]]] = []  # forgotten while these messages awaited a reply
        self._stored_id: int | None = None
        self._last_row = self._stored_revision = self._stored_edition = 0
        self._drop_caches()

    def _drop_caches(self) -> None:
        self.revision = secrets.token_hex(8) if self.scope.user else ""
        self.extractor, self.linker = NoteExtractor(self.reader, self.clock), Linker(self.reader)
        self.readings = Readings(self.archive, self.reader, self.abandoned)
        self.passage_worth = PassageWorth(self.archive)
        self._timeline: Timeline | None = None

    @property
    def keeps_transcripts(self) -> bool:
        return self.store is not None and self.policy.keep == "everything"

    @property
    def has_playthroughs(self) -> bool:
        return self.policy.playthroughs and bool(self.scope.user)

    # What can be seen

    def reading(self, link: bytes) -> Reading:
        return self.readings.of(self.archive.messages[link])

    def playthrough(self, link: bytes | None) -> set[bytes] | None:
        """The messages that the chat of this one may know of, unless it may know of all."""
        if link is None or not self.has_playthroughs:
            return None
        return playthroughs.playthrough(self.archive, link, self.policy.shared_playthroughs)

    def sight_from(self, link: bytes | None, log: Log) -> Callable[[Item], bool]:
        """Tells which items belong to that chat's world."""
        own = self.playthrough(link)
        return lambda item: playthroughs.is_in_playthrough(item, log, own)

    def view(self, log: Log, link: bytes | None = None, abandoned: Collection[bytes] | None = None) -> View:
        """From the chat of a message, or the owner's. An abandoned branch does not count, but for what was pinned."""
        is_in_sight, left = self.sight_from(link, log), self.abandoned if abandoned is None else abandoned
        return View(
            log, lambda item: bool(item.pin and item.edited) or (item.message not in left and is_in_sight(item))
        )

    def timeline(self) -> Timeline:
        """Of the owner's view, which is also that of most chats."""
        if self._timeline is None or self._timeline.view.log is not self.log:
            self._timeline = Timeline(self.view(self.log), self.clock(), self.policy.max_facts)
        return self._timeline

    def set_branches(self, abandoned: set[bytes]) -> None:
        self.abandoned = self.readings.abandoned = abandoned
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
        """What changes in the log is stored at the end, with all that waits for it.

        What can be made again, such as a vector or a lease, need not be `durable`, so no request waits for the disk.
        """
        if self.store is None:
            log = self.log.copy()
            yield ScopeTransaction(None, self.scope), log
            self.log = log
            return
        if self._stored_id is None:
            self.sync()  # a long load must not hold the write lock
        with self.store.writing(self.scope, durable or bool(self._unsaved_tombstones)) as rows:
            self._catch_up(rows)
            log, due = self.log.copy(), [link for link in self._unsaved if link not in self.unanswered]
            last_epoch = self._save_messages(rows, due) if self.keeps_transcripts else 0
            self._save_tombstones(rows, log)
            self._stored_edition = UNKNOWN  # stays so if the job's changes are lost
            yield rows, log
            rows.drop_items(log.dropped)
            rows.put_items(log.changed.values())
        if rows.revision == self._stored_revision:
            self._stored_edition, self.log = rows.edition, log if log.changed or log.dropped else self.log
            self._recognise_pinned_secrets()
        self.epochs.saved(last_epoch)
        self._unsaved = {link: packed for link, packed in self._unsaved.items() if link in self.unanswered}
        self._unsaved_vectors = [entry for entry in self._unsaved_vectors if entry[1].link in self.unanswered]
        if self._unsaved_tombstones.marks:
            with suppress(StoreError):  # another program is reading. The copy in the log goes when that has closed.
                self.store.wipe()
        self._unsaved_tombstones, self._blanked = Tombstones(), set()

    def flush(self) -> None:
        if self.keeps_transcripts:
            with self.writing(durable=False):
                pass

    # Taking messages in

    def links_of(self, conversation: Conversation) -> list[bytes]:
        """Without a user, an overlap could be with somebody else's chat."""
        return self.archive.links_of(conversation) if self.scope.user else conversation.chain

    def take(self, message: StoredMessage) -> None:
        """Into the archive now, and into the store with the next write."""
        packed = self._add(message)
        if self.store:
            self._unsaved[message.link] = packed

    def follow(self, conversation: Conversation, chat: ChatInfo) -> list[bytes]:
        """Takes in the messages that are new, and returns the link of each."""
        links, archive, new = self.links_of(conversation), self.archive, []
        self._recognise_secrets(conversation, links)
        whose = playthroughs.character_of(archive, conversation, links) if self.has_playthroughs else ""
        job, latest = self._job(conversation, chat), links[conversation.turns[-1]]
        for message in archive.unseen(conversation.messages, links, chat.name, repeat(self.clock()), whose):
            self.take(replace(message, is_hosted=chat.is_hosted, job=job))
            new.append(message)
        if archive.secrets:
            archive.secrets.chat = frozenset()
        if not self.store:
            return links
        self.unanswered.update(message.link for message in new)
        spoken = [message.link for message in new if message.role == "user"]
        is_opening = len(conversation.turns) == (1 if conversation.messages[0].sources else 2)
        for link in [*spoken, latest] if is_opening else spoken:  # a new chat may open as an old one
            self.was_latest[link], self.arrived[link] = link == latest, None
        if new and archive.tombstones:
            shown = [*self._still_sent(conversation, links), *self._shown_to(links)]
            self.blank_mentions(shown, [message.link for message in new])
        return links

    def mark_read(self, link: bytes, reader: int) -> None:
        self.arrived.pop(link, None)
        self.readers[link] = reader
        if reader == FULL:
            del self.readers[link]
            self.was_latest.pop(link, None)

    def add_vectors(self, embedder: str, vectors: Iterable[Vector]) -> None:
        if self.keeps_transcripts:
            self._unsaved_vectors += ((embedder, vector) for vector in vectors)

    # Leaving things out

    def blank(self, tombstones: Tombstones) -> None:
        """In RAM now, and in the store with the next write."""
        if tombstones | self.archive.tombstones != self.archive.tombstones:
            self._unsaved_tombstones |= tombstones
            self._blanked |= self._forget(tombstones)

    def blank_mentions(self, texts: Collection[str], among: Collection[bytes]) -> None:
        """In replies that are not stored yet, and whose model could still read what has been forgotten."""
        found = echoes.mentions(texts, among, self.readings)
        self.blank(Tombstones(redactions=frozenset(Redaction(Redaction.at(at.link), *at[1:]) for at in found)))

    def redaction(self, location: Location) -> Redaction:
        """The user's message goes wherever it is repeated. But a bare "yes" or a reply means something else there."""
        message = self.archive.messages[location.link]
        is_telling = message.role == "user" and len(self.archive.text_at(location).encode()) >= echoes.TELLING
        everywhere = is_telling and not self.archive.was_sent_by_another(message)
        return Redaction(message.digest if everywhere else Redaction.at(message.link), location.start, location.stop)

    def masked_text(self, pin: Item) -> str:
        """Its message knows of secrets that only their context gives away."""
        at = pin.location
        return masked(self.archive.text_at(at)) if at and at.link in self.archive.messages else masked_alone(pin)

    def _vectors_of(self, text: str) -> Vectors:
        return self.archive.vectors_of(text) if self.reads_vectors else {}

    def _job(self, conversation: Conversation, chat: ChatInfo) -> float:
        text = conversation.system.text[:JOB_SAMPLE] if conversation.system else ""
        return round(job_score(self.readings.of_system_prompt(text) if text else None, chat.has_schema), 2)

    def _add(self, message: StoredMessage, packed: bytes = b"") -> bytes:
        if message.role == "user" and message.text and message.reader < FULL:
            self.readers[message.link] = message.reader
        return self.archive.add(message, packed)

    def _save_messages(self, rows: ScopeTransaction, due: list[bytes]) -> int:
        """Returns the row of the last epoch."""
        rows.put_messages((self.archive.messages[link], self._unsaved[link]) for link in due)
        blanked = (self.archive.messages[link] for link in self._blanked)
        rows.redact([(message, pack(message.text, message.role)) for message in blanked])
        vectors = [entry for entry in self._unsaved_vectors if entry[1].link not in self.unanswered]
        for embedder in {embedder for embedder, _ in vectors}:
            rows.put_vectors(embedder, [vector for its_embedder, vector in vectors if its_embedder == embedder])
        return self.epochs.save(rows, self.revision)

    def _save_tombstones(self, rows: ScopeTransaction, log: Log) -> None:
        tombstones = self._unsaved_tombstones
        rows.put_tombstones(tombstones.marks, tombstones.redactions)
        if tombstones.marks:
            for item in list(filter(tombstones.reaches, log.items.values())):
                log.drop(item)
            rows.revise()

    def _catch_up(self, rows: ScopeTransaction) -> None:
        if self._stored_id not in (None, rows.id):
            self.reset()
        is_revised = (rows.id, rows.revision) != (self._stored_id, self._stored_revision)
        is_edited = (rows.edition, rows.revision) != (self._stored_edition, self._stored_revision)
        if is_revised:
            self._forget(Tombstones(frozenset(rows.forgotten()), frozenset(rows.redactions())))
            if rows.revision:
                self._drop_caches()
        self._load_messages(rows)
        if is_edited:
            before, self.log = self.log, Log(map(without_secrets, rows.items()))
            self._recognise_pinned_secrets()
            self.set_branches(rows.abandoned())
            marks = self.archive.tombstones.marks
            gone = [i.text for id, i in before.items.items() if id not in self.log.items and i.mark in marks]
            # Another process that forgets an item cannot see the messages that only this one holds.
            self.blank_mentions(gone, self._unsaved if self.keeps_transcripts else self.archive.messages)
            self._still_shown += [(text, frozenset(self.unanswered)) for text in gone if self.unanswered]
        self.epochs.load(rows, self.revision)
        self._stored_id, self._stored_revision, self._stored_edition = rows.id, rows.revision, rows.edition

    def _load_messages(self, rows: ScopeTransaction) -> None:
        while batch := list(rows.messages(after=self._last_row, most=MESSAGES_AT_ONCE)):
            for row, message, stored in batch:
                if message.link not in self.archive.messages:
                    packed = self._add(message, stored)
                    if packed != stored and self.archive.messages[message.link].text == message.text:
                        self._unsaved[message.link] = packed
                self.unanswered.discard(message.link)
                self._last_row = row

    def _recognise_pinned_secrets(self) -> None:
        """A pin may hold a secret, which a reply must then not store again."""
        for pin in (item for item in self.log.items.values() if item.pin_id):
            if self.archive.secrets and (text := self.masked_text(pin)) != pin.text:
                self.archive.secrets.recognise(pin.mark, pin.text, text)

    def _recognise_secrets(self, conversation: Conversation, links: list[bytes]) -> None:
        """A restart loses them, but the client sends them again."""
        if known := self.archive.secrets:
            known.chat = frozenset(links)
        if known and (lost := known.links.intersection(links) - known.originals.keys() - self.archive.redacted):
            for link, message in zip(links, conversation.messages, strict=True):
                if link in lost:
                    known.recognise(link, spoken_text(message), self.archive.messages[link].text)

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
        """Returns the links of the messages that changed."""
        changed = self.archive.forget(tombstones)
        self._unsaved |= {link: packed for link, packed in changed.items() if link in self._unsaved}
        self._unsaved_vectors = [entry for entry in self._unsaved_vectors if entry[1].link not in changed]
        return set(changed)
