"""One scope's memory in RAM, kept in step with the store. Only the scope's queue touches it, so it needs no locks."""

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import repeat

from cachetools import LRUCache

from windowseat.conversation import Conversation
from windowseat.memory import playthroughs
from windowseat.memory.archive import Archive
from windowseat.memory.echoes import Echoes, as_item
from windowseat.memory.epochs import Epochs
from windowseat.memory.facts import FactSet
from windowseat.memory.tombstones import Tombstones
from windowseat.notes import NoteExtractor
from windowseat.settings import Policy
from windowseat.statements import Reader, Vectors, spoken_text
from windowseat.store import Item, Location, ModelNotes, Redaction, Scope, ScopeTransaction, Store, StoredMessage

MESSAGES_AT_ONCE = 5_000
ECHOES_HELD = 1024
UNKNOWN = -1  # no stored edition has this number, so the next job loads items and branches again


class ScopeState:
    """Each job begins with `sync` or `writing`, which is how it learns of another process's changes."""

    def __init__(self, scope: Scope, policy: Policy, store: Store | None, clock: Callable[[], float]) -> None:
        self.scope, self.policy, self.store, self.clock = scope, policy, store, clock
        self.is_loading = False
        self.reads_vectors = False  # whether they are those of the encoder that the reader was fitted to
        self.reader = Reader(self._vectors_of)
        self.generation = 0  # each erasure begins another
        self.reset()

    def reset(self) -> None:
        self.generation += 1
        self.archive, self.epochs = Archive(), Epochs()
        self.model_notes: dict[tuple[bytes, int], ModelNotes] = {}
        self.abandoned: set[bytes] = set()
        self.unanswered: set[bytes] = set()  # known only to the requests that sent them
        self.unlearned: dict[bytes, tuple[bool, float]] = {}  # the user's: whether it was just said, and when
        self.unsettled: dict[tuple[bytes, str], list[bytes]] = {}  # each chat's latest path, by its root and name
        self.lightly_read: dict[bytes, bool] = {}  # those that the full reader will look at again, and the same
        self.fresh_vectors: Vectors = {}  # of the items and of the latest messages
        self.last_vector = 0
        self._items: list[Item] = []
        self._unsaved: dict[bytes, bytes] = {}  # with their packed statements
        self._unsaved_redactions: set[Redaction] = set()
        self._still_shown: list[tuple[Item, frozenset[bytes]]] = []  # forgotten while these messages awaited a reply
        self._stored_id: int | None = None
        self._last_row = self._stored_revision = self._stored_edition = 0
        self._drop_caches()

    def _drop_caches(self) -> None:
        self.revision = secrets.token_hex(8) if self.scope.user else ""
        self.extractor = NoteExtractor(self.reader, self.clock)
        self._echoes: LRUCache[Item, Echoes] = LRUCache(ECHOES_HELD)

    @property
    def keeps_transcripts(self) -> bool:
        return self.store is not None and self.policy.keep == "everything"

    @property
    def has_playthroughs(self) -> bool:
        return self.policy.playthroughs and bool(self.scope.user)

    def narrow(self, facts: FactSet, link: bytes, more: Iterable[bytes] = ()) -> set[bytes]:
        """Limits the facts to the playthrough of this message, and returns the messages that lie outside it."""
        if not self.has_playthroughs:
            return set()
        own = playthroughs.playthrough(self.archive, link, self.policy.shared_playthroughs).union(more)
        playthroughs.narrow(facts, own)
        return self.archive.messages.keys() - own

    def sync(self) -> FactSet:
        """Catches up with what this or another process has stored, forgotten or erased."""
        if self.store is None:
            return self.facts()
        with self.store.reading(self.scope) as rows:
            return self._catch_up(rows)

    def facts(self, resumed: Iterable[bytes] = ()) -> FactSet:
        """A chat that returns to a branch has its facts back at once, before that is stored."""
        abandoned = self.abandoned.difference(resumed) if resumed else self.abandoned
        return FactSet(self._items, abandoned, self.policy.pin_quota, self.reader, self.archive.order_of)

    @contextmanager
    def writing(self) -> Iterator[tuple[ScopeTransaction, FactSet]]:
        """What changes in the facts is stored at the end, with the messages that wait for it."""
        assert self.store
        if self._stored_id is None:
            self.sync()  # a long load must not hold the write lock
        with self.store.writing(self.scope) as rows:
            facts, last_epoch = self._catch_up(rows), 0
            due = [link for link in self._unsaved if link not in self.unanswered]
            if self.keeps_transcripts:
                rows.put_messages((self.archive.messages[link], self._unsaved[link]) for link in due)
                last_epoch = self.epochs.save(rows, self.revision)
            rows.put_tombstones((), self._unsaved_redactions)
            edition, self._stored_edition = self._stored_edition, UNKNOWN  # stays so if the job's changes are lost
            yield rows, facts
            rows.drop_items(facts.dropped)
            rows.put_items(facts.changed.values())
        self._stored_edition = edition
        self.epochs.saved(last_epoch)
        self._unsaved_redactions.clear()
        for link in due:
            del self._unsaved[link]

    def flush(self) -> None:
        if self.keeps_transcripts:
            with self.writing():
                pass

    def links_of(self, conversation: Conversation) -> list[bytes]:
        """Without a user, an overlap could be with somebody else's chat."""
        return self.archive.links_of(conversation) if self.scope.user else conversation.chain

    def take(self, message: StoredMessage) -> None:
        """Into the archive now, and into the store with the next write."""
        packed = self.archive.add(message)
        if self.store:
            self._unsaved[message.link] = packed

    def follow(self, conversation: Conversation, chat: str) -> list[bytes]:
        """Takes in the messages that are new, and returns the link of each."""
        links, new = self.links_of(conversation), []
        whose = playthroughs.character_of(self.archive, conversation, links) if self.has_playthroughs else ""
        for message in self.archive.unseen(conversation.messages, links, chat, repeat(self.clock()), whose):
            self.take(message)
            new.append(message.link)
            if self.store:
                self.unanswered.add(message.link)
            if self.store and message.role == "user":
                self.unlearned[message.link] = message.link == links[conversation.turns[-1]], message.time
        if new and self.archive.tombstones:
            said_anew = links[conversation.turns[-1]]  # which is how the user brings a statement back
            self.redact_echoes([*self._still_sent(conversation, links), *self._shown_to(links)], set(new) - {said_anew})
        return links

    def echoes(self, item: Item) -> Echoes:
        if item not in self._echoes:
            self._echoes[item] = Echoes(item, self.archive, self.reader)
        return self._echoes[item]

    def redaction(self, location: Location) -> Redaction:
        """The user's message goes wherever it is repeated. But a bare "yes" or a reply means something else there."""
        message = self.archive.messages[location.link]
        is_telling = message.role == "user" and len(self.reader.read_one(self.archive.text_at(location)).terms) > 1
        everywhere = is_telling and not self.archive.was_sent_by_another(message)
        return Redaction(message.digest if everywhere else Redaction.at(message.link), location.start, location.stop)

    def redact_echoes(self, forgotten: Iterable[Item], among: Collection[bytes]) -> None:
        """For messages that whoever forgot these items could not see."""
        if not among:
            return
        found = {at for item in forgotten for at in Echoes(item, self.archive, self.reader).find(among)}
        if redactions := {self.redaction(at) for at in found} - self.archive.tombstones.redactions:
            self._unsaved_redactions |= redactions
            self._forget(Tombstones(redactions=frozenset(redactions)))

    def _vectors_of(self, text: str) -> Vectors:
        return (self.archive.vectors_of(text) or self.fresh_vectors) if self.reads_vectors else {}

    def _catch_up(self, rows: ScopeTransaction) -> FactSet:
        if self._stored_id not in (None, rows.id):
            self.reset()
        is_revised = (rows.id, rows.revision) != (self._stored_id, self._stored_revision)
        is_edited = (rows.edition, rows.revision) != (self._stored_edition, self._stored_revision)
        if is_revised:
            self._forget(Tombstones(frozenset(rows.forgotten()), frozenset(rows.redactions())))
            if rows.revision:
                self._drop_caches()
                self.model_notes, self.fresh_vectors = {}, {}
        self._load_messages(rows)
        if is_edited:
            self.model_notes = {(block.link, block.depth): block for block in rows.written()} | self.model_notes
            before, self._items, self.abandoned = self._items, rows.items(), rows.abandoned()
            gone = [item for item in before if item.mark in self.archive.tombstones.marks and item not in self._items]
            # Another process that forgets an item cannot see the messages that only this one holds.
            self.redact_echoes(gone, self._unsaved if self.keeps_transcripts else self.archive.messages)
            self._still_shown += [(item, frozenset(self.unanswered)) for item in gone if self.unanswered]
        self.epochs.load(rows, self.revision)
        self._stored_id, self._stored_revision, self._stored_edition = rows.id, rows.revision, rows.edition
        return self.facts()

    def _load_messages(self, rows: ScopeTransaction) -> None:
        try:
            while batch := list(rows.messages(after=self._last_row, most=MESSAGES_AT_ONCE)):
                self.is_loading |= len(batch) == MESSAGES_AT_ONCE
                for row, message, stored in batch:
                    is_new = message.link not in self.archive.messages
                    if is_new and (packed := self.archive.add(message, stored)) != stored:
                        self._unsaved[message.link] = packed
                    self.unanswered.discard(message.link)
                    self._last_row = row
        finally:
            self.is_loading = False

    def _still_sent(self, conversation: Conversation, links: list[bytes]) -> Iterator[Item]:
        """The forgotten statements that the client still sends. The model reads them, and may repeat them."""
        for at in (at for at in conversation.turns if links[at] in self.archive.redacted):
            message = conversation.messages[at]
            for start, stop in self.archive.tombstones.spans.get(message.digest, ()):
                sent = replace(self.archive.messages[links[at]], text=spoken_text(message))
                yield as_item(sent, start, stop)

    def _shown_to(self, links: list[bytes]) -> list[Item]:
        """What was forgotten while the model was answering this chat. Its prompt may have held that."""
        self._still_shown = [(item, waiting) for item, waiting in self._still_shown if waiting & self.unanswered]
        return [item for item, waiting in self._still_shown if not waiting.isdisjoint(links)]

    def _forget(self, tombstones: Tombstones) -> None:
        changed = self.archive.forget(tombstones)
        self._unsaved |= {link: packed for link, packed in changed.items() if link in self._unsaved}
