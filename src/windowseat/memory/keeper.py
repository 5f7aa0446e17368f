"""One scope's memory. A single thread owns it, so its jobs run in order and need no locks."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from itertools import repeat
from typing import Concatenate, ParamSpec, TypeVar

from windowseat.conversation import Conversation
from windowseat.errors import InvalidRequest
from windowseat.memory.archive import Archive
from windowseat.memory.claims import ROLE_PLAY, Claim, facts_in, pins_in, relationship_in
from windowseat.memory.epochs import Epochs
from windowseat.memory.ledger import Ledger, new_item
from windowseat.notes import Notetaker
from windowseat.notes.notebook import CACHE_SECONDS
from windowseat.settings import Policy
from windowseat.store import Item, ModelNotes, Scope, ScopeTransaction, Store, StoredMessage

P = ParamSpec("P")
T = TypeVar("T")

MESSAGES_AT_ONCE = 5_000


class Keeper:
    def __init__(self, scope: Scope, policy: Policy, store: Store | None, clock: Callable[[], float]) -> None:
        self.scope, self.policy, self.store, self.clock = scope, policy, store, clock
        self.troubles: dict[str, str] = {}  # by cause, for the reports, until each has passed
        self.is_loading = False
        self.life = 0  # each erasure begins another
        self._thread = ThreadPoolExecutor(1, "windowseat-memory")
        self._reset()

    def _reset(self) -> None:
        self.life += 1
        self.archive, self.epochs = Archive(), Epochs()
        self.written: dict[tuple[bytes, int], ModelNotes] = {}
        self.unanswered: set[bytes] = set()  # known only to the requests that sent them
        self._items: list[Item] = []
        self._unlearned: dict[bytes, bool] = {}  # and whether it was just said, as against resent
        self._unsaved: dict[bytes, bytes] = {}  # with their keywords
        self._unsaved_forgotten: set[bytes] = set()
        self._shelf_id: int | None = None
        self._last_row = self._shelf_revision = self._shelf_edition = 0
        self.last_vector = 0
        self._drop_caches()

    def _drop_caches(self) -> None:
        self.revision = secrets.token_hex(8) if self.scope.user else ""
        self.notetaker = Notetaker(self.clock)

    @property
    def keeps_transcripts(self) -> bool:
        return self.store is not None and self.policy.keep == "everything"

    def run(self, job: Callable[Concatenate["Keeper", P], T], *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[T]":
        """Queues a job at once. It runs even if nobody waits for it."""
        queued = asyncio.wrap_future(self._thread.submit(job, self, *args, **kwargs))
        queued.add_done_callback(lambda done: done.cancelled() or done.exception())
        return asyncio.shield(queued)

    def sync(self) -> Ledger:
        """Catches up with what this or another process has stored, forgotten or erased."""
        if self.store is None:
            return Ledger((), self.policy.pin_quota)
        with self.store.reading(self.scope) as shelf:
            return self._catch_up(shelf)

    @contextmanager
    def writing(self) -> Iterator[tuple[ScopeTransaction, Ledger]]:
        """What is entered in the ledger is stored at the end, with the messages that wait for it."""
        assert self.store
        if self._shelf_id is None:
            self.sync()  # a long load must not hold the write lock
        with self.store.writing(self.scope) as shelf:
            ledger = self._catch_up(shelf)
            archive, last_epoch = self.archive, 0
            due = [link for link in self._unsaved if link not in self.unanswered]
            if self.keeps_transcripts:
                rows = ((archive.messages[link], self._unsaved[link]) for link in due)
                shelf.put_messages((said, keywords if said.text else b"") for said, keywords in rows)
                last_epoch = self.epochs.save(shelf, self.revision)
            if self._unsaved_forgotten:
                shelf.forget(self._unsaved_forgotten, ())
            yield shelf, ledger
            shelf.put_items(ledger.changed.values())
        self.epochs.saved(last_epoch)
        self._unsaved_forgotten.clear()
        for link in due:
            del self._unsaved[link]

    def flush(self) -> None:
        if self.keeps_transcripts:
            with self.writing():
                pass

    @asynccontextmanager
    async def leased(self, job: str, seconds: float) -> AsyncIterator[bool]:
        """Whether this process may do a job whose result all of them will see."""

        def lease(_: Keeper) -> None:
            with self.writing() as (shelf, _ledger):
                won.append(shelf.lease(job, time.time(), seconds))

        def release(_: Keeper) -> None:
            if any(won):
                with self.writing() as (shelf, _ledger):
                    shelf.release(job)

        won: list[bool] = []
        try:
            if self.keeps_transcripts:
                await self.run(lease)
            yield all(won)
        finally:
            self.run(release)

    def erase(self, disk: Store) -> None:
        """Also from the disk, where an earlier `keep` may have put it."""
        for store in {disk, self.store or disk}:
            if store.exists:
                with store.writing(self.scope) as shelf:
                    shelf.erase()
                store.wipe()
        self._reset()

    def _catch_up(self, shelf: ScopeTransaction) -> Ledger:
        if self._shelf_id not in (None, shelf.id):
            self._reset()
        self._load_messages(shelf)
        if (shelf.id, shelf.revision) != (self._shelf_id, self._shelf_revision):
            self.archive.forget(shelf.forgotten())
            if shelf.revision:
                self._drop_caches()
                self.written = {}
        if (shelf.edition, shelf.revision) != (self._shelf_edition, self._shelf_revision):
            self.written = {(block.link, block.depth): block for block in shelf.written()} | self.written
            before, self._items = self._items, shelf.items()
            self._forget_in_ram([item for item in before if item.mark in self.archive.forgotten], self._items)
        self.epochs.load(shelf, self.revision)
        self._shelf_id, self._shelf_revision, self._shelf_edition = shelf.id, shelf.revision, shelf.edition
        return Ledger(self._items, self.policy.pin_quota)

    def _load_messages(self, shelf: ScopeTransaction) -> None:
        try:
            while rows := list(shelf.messages(after=self._last_row, most=MESSAGES_AT_ONCE)):
                self.is_loading |= len(rows) == MESSAGES_AT_ONCE
                for row, said, stored in rows:
                    if (
                        said.link not in self.archive.messages
                        and (keywords := self.archive.add(said, stored)) != stored
                    ):
                        self._unsaved[said.link] = keywords
                    self.unanswered.discard(said.link)
                    self._last_row = row
        finally:
            self.is_loading = False

    def _forget_in_ram(self, marked: list[Item], remaining: list[Item]) -> None:
        """Another process that forgets an item cannot see the messages that only this one holds."""
        gone = [item for item in marked if item not in remaining]
        if digests := {digest for item in gone for digest in self.archive.stating(item.text)}:
            self._unsaved_forgotten |= digests
            self.archive.forget(digests)

    def links_of(self, conversation: Conversation) -> list[bytes]:
        """Without a user, an overlap could be with somebody else's chat."""
        return self.archive.links_of(conversation) if self.scope.user else conversation.chain

    def take(self, said: StoredMessage) -> None:
        """Into the archive now, and into the store with the next write."""
        keywords = self.archive.add(said)
        if self.store:
            self._unsaved[said.link] = keywords

    def follow(self, conversation: Conversation, chat: str) -> list[bytes]:
        """Takes in the messages that are new, and returns the link of each."""
        links = self.links_of(conversation)
        for said in self.archive.unseen(conversation.messages, links, chat, repeat(self.clock())):
            self.take(said)
            if self.store:
                self.unanswered.add(said.link)
                self._unlearned[said.link] = said.link == links[conversation.turns[-1]]
        return links

    def record(self, conversation: Conversation, chat: str, life: int) -> list[str]:
        """Stores an exchange and learns from it. If that fails, the next exchange tries again. Returns refusals.

        `life` is that in which the exchange began: one that was under way must not undo an erasure.
        """
        try:
            self.sync()
        finally:
            links = self._answered(conversation, chat) if life == self.life else []
        if self.store is None or not links:
            return []
        due = {link: is_new for link, is_new in self._unlearned.items() if link not in self.unanswered}
        if len(conversation.turns) == 1 + (not conversation.messages[0].sources):  # a new chat may open as an old one
            due[links[conversation.turns[-1]]] = True
        refusals = []
        with self.writing() as (_, ledger):
            for link, is_new in due.items():
                said = self.archive.messages[link]
                for item in self.items_in(replace(said, time=self.clock()) if link not in self._unlearned else said):
                    try:
                        if is_new or not ledger.knew(item):  # a resent history must not bring an old value back
                            ledger.enter(item)
                    except InvalidRequest as refusal:
                        refusals.append(str(refusal))
        self._unlearned = {link: is_new for link, is_new in self._unlearned.items() if link not in due}
        return refusals[-1:]

    def _answered(self, conversation: Conversation, chat: str) -> list[bytes]:
        links = self.follow(conversation, chat)
        self.unanswered.difference_update(links)
        if self.unanswered:  # a failed request may have brought what the client has trimmed since
            self.unanswered.difference_update(said.link for said in self.archive.path(self.archive.messages[links[-1]]))
        return links

    def items_in(self, said: StoredMessage) -> list[Item]:
        if said.role != "user":
            return []
        facts = list(facts_in(said.text)) if self.policy.facts else []
        bonds = relationship_in(said.text) if self.policy.relationships else ()
        claims = [*pins_in(said.text), *(() if facts and self._is_role_play(said) else facts), *bonds]
        return [new_item(claim, said.time, "chat", said) for claim in claims]

    def _is_role_play(self, said: StoredMessage) -> bool:
        return any(older.role == "user" and ROLE_PLAY.search(older.text) for older in self.archive.path(said))

    def use_written(self, links: Sequence[bytes]) -> list[ModelNotes]:
        """The model's notes on this path. Those that no request has used for a day are dropped."""
        now, path = self.clock(), set(links) if self.written else set()
        expired = {block.link for block in self.written.values() if now - block.used >= CACHE_SECONDS}
        self.written = {key: block for key, block in self.written.items() if block.link not in expired}
        used = [replace(block, used=now) for block in self.written.values() if block.link in path]
        self.written |= {(block.link, block.depth): block for block in used}
        return used

    def save_written(self, new: ModelNotes | None = None, claims: Sequence[tuple[Claim, bytes]] = ()) -> None:
        self.sync()
        if new and new.link in self.archive.messages:
            remaining = [note for note in new.notes if self.archive.messages[bytes.fromhex(note["source"])].text]
            self.written[new.link, new.depth] = replace(new, notes=remaining)
        if self.store and (self.written or claims):
            with self.writing() as (shelf, ledger):
                for claim, link in claims:
                    source = self.archive.messages.get(link)
                    if source and source.text and not (claim.kind == "fact" and self._is_role_play(source)):
                        ledger.enter(new_item(claim, self.clock(), "model", source))
                if self.keeps_transcripts:
                    shelf.put_written(self.written.values())
                    shelf.drop_written_before(self.clock() - CACHE_SECONDS)
