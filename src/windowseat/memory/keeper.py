"""One scope's memory. A single thread owns it, so its jobs run in order and need no locks."""

import asyncio
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from windowseat.conversation import Conversation
from windowseat.errors import InvalidRequest
from windowseat.memory.archive import Archive
from windowseat.memory.claims import Claim, facts_in, pins_in, relationship_in
from windowseat.memory.ledger import Ledger, new_item
from windowseat.notes import Notetaker
from windowseat.notes.notebook import CACHE_SECONDS
from windowseat.recall.index import Floats
from windowseat.settings import Policy
from windowseat.store import Said, Scope, Shelf, Store, Written

P = ParamSpec("P")
T = TypeVar("T")

STORED_FLOAT = np.dtype("<f2")


class Keeper:
    def __init__(self, scope: Scope, policy: Policy, store: Store | None, clock: Callable[[], float]) -> None:
        self.scope, self.policy, self.store, self.clock = scope, policy, store, clock
        self.troubles: dict[str, str] = {}  # by cause, for the reports, until each has passed
        self._thread = ThreadPoolExecutor(1, "windowseat-memory")
        self._stamp: tuple[int | None, int] = (None, 0)
        self._reset()

    def _reset(self) -> None:
        self.archive = Archive()
        self.forgotten: frozenset[bytes] = frozenset()
        self.written: dict[tuple[bytes, int], Written] = {}
        self._unsaved: list[tuple[Said, bool]] = []  # and whether it was just said, as against resent
        self._last_row, self._embedder = 0, ""
        self._drop_caches()

    def _drop_caches(self) -> None:
        self.revision = secrets.token_hex(8) if self.scope.user else ""
        self.notetaker = Notetaker(self.clock)

    @property
    def _keeps_transcripts(self) -> bool:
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
    def writing(self) -> Iterator[tuple[Shelf, Ledger]]:
        """What is entered in the ledger is stored at the end."""
        assert self.store
        with self.store.writing(self.scope) as shelf:
            ledger = self._catch_up(shelf)
            yield shelf, ledger
            shelf.put_items(ledger.changed.values())

    def erase(self, disk: Store) -> None:
        """Also from the disk, where an earlier `keep` may have put it."""
        for store in {disk, self.store or disk}:
            if store.exists:
                with store.writing(self.scope) as shelf:
                    shelf.erase()
                store.wipe_log()
        self._reset()

    def _catch_up(self, shelf: Shelf) -> Ledger:
        stamp = (shelf.id, shelf.revision)
        if self._stamp[0] not in (None, shelf.id):
            self._reset()
        for row, said in shelf.messages(after=self._last_row):
            self.archive.add(said)
            self._last_row = row
        if stamp != self._stamp:
            self.written = {(block.link, block.depth): block for block in shelf.written()}
            self.forgotten = frozenset(shelf.forgotten())
            gone = [link for link, said in self.archive.messages.items() if said.text and self._is_forgotten(said)]
            self.archive.blank(gone)
            if shelf.revision:
                self._drop_caches()
        self._stamp = stamp
        return Ledger(shelf.items(), self.policy.pin_quota)

    def _is_forgotten(self, said: Said) -> bool:
        """A reply tends to repeat what it answers, so it goes too."""
        parent = self.archive.messages.get(said.parent or b"") if said.role == "assistant" else None
        return said.digest in self.forgotten or (parent is not None and parent.digest in self.forgotten)

    def links_of(self, conversation: Conversation) -> list[bytes]:
        """Without a user, an overlap could be with somebody else's chat."""
        return self.archive.links_of(conversation) if self.scope.user else conversation.chain

    def follow(self, conversation: Conversation, chat: str) -> list[bytes]:
        """Takes in the messages that are new, and returns the link of each."""
        links = self.links_of(conversation)
        for said in self.archive.unseen(conversation.messages, links, chat, self.clock()):
            self.archive.add(replace(said, text="") if self._is_forgotten(said) else said)
            if self.store:
                self._unsaved.append((said, said.link == links[conversation.turns[-1]]))
        return links

    def record(self, conversation: Conversation, chat: str) -> list[str]:
        """Stores an exchange and learns from it. If that fails, the next exchange tries again. Returns refusals."""
        self.sync()
        self.follow(conversation, chat)
        if self.store is None:
            return []
        refusals = []
        with self.writing() as (shelf, ledger):
            unsaved = [(self.archive.messages[said.link], is_new) for said, is_new in self._unsaved]
            learned_from = {item.digest for item in ledger.items.values()}
            for said, is_new in unsaved:
                # A resent history must not bring an old value back.
                for claim in self._claims(said) if is_new or said.digest not in learned_from else ():
                    try:
                        ledger.enter(new_item(claim, self.clock(), "chat", said))
                    except InvalidRequest as refusal:
                        refusals.append(str(refusal))
            if self._keeps_transcripts:
                shelf.add_messages(said for said, _ in unsaved)
        self._unsaved.clear()
        return refusals[-1:]

    def _claims(self, said: Said) -> Iterator[Claim]:
        if said.role == "user":
            yield from pins_in(said.text)
            yield from facts_in(said.text) if self.policy.facts else ()
            yield from relationship_in(said.text) if self.policy.relationships else ()

    def use_written(self, links: Sequence[bytes]) -> list[Written]:
        """The model's notes on this path. Those that no request has used for a day are dropped."""
        now, path = self.clock(), set(links) if self.written else set()
        expired = {block.link for block in self.written.values() if now - block.used >= CACHE_SECONDS}
        self.written = {key: block for key, block in self.written.items() if block.link not in expired}
        used = [replace(block, used=now) for block in self.written.values() if block.link in path]
        self.written |= {(block.link, block.depth): block for block in used}
        return used

    def save_written(self, new: Written | None = None, claims: Sequence[tuple[Claim, bytes]] = ()) -> None:
        self.sync()
        if new and new.link in self.archive.messages:
            remaining = [note for note in new.notes if self.archive.messages[bytes.fromhex(note["source"])].text]
            self.written[new.link, new.depth] = replace(new, notes=remaining)
        if self.store and (self.written or claims):
            with self.writing() as (shelf, ledger):
                for claim, link in claims:
                    if (source := self.archive.messages.get(link)) and source.text:
                        ledger.enter(new_item(claim, self.clock(), "model", source))
                if self._keeps_transcripts:
                    shelf.put_written(self.written.values())
                    shelf.drop_written_before(self.clock() - CACHE_SECONDS)

    def unembedded(self, embedder: str, most: int) -> dict[bytes, list[str]]:
        """The newest messages that have no vector from this model. Another model's vectors do not count."""
        if self._embedder != embedder and self.store:
            with self.store.reading(self.scope) as shelf:
                for link, data in shelf.vectors(embedder):
                    if link in self.archive.unembedded:
                        rows = len(self.archive.passages_of(link))
                        self.archive.set_vectors(link, np.frombuffer(data, STORED_FLOAT).reshape(rows, -1).astype("f"))
        self._embedder = embedder
        links = [link for link, _ in zip(reversed(self.archive.unembedded), range(most), strict=False)]
        return {link: self.archive.passages_of(link) for link in links}

    def attach(self, vectors: dict[bytes, Floats]) -> None:
        self.sync()
        fresh = [(link, rows) for link, rows in vectors.items() if self.archive.set_vectors(link, rows)]
        if fresh and self.store and self._keeps_transcripts:
            with self.store.writing(self.scope) as shelf:
                shelf.put_vectors(self._embedder, ((link, rows.astype(STORED_FLOAT).tobytes()) for link, rows in fresh))
