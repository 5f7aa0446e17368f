"""Gives a scope's statements their vectors. Where they are stored, one process does."""

from dataclasses import replace
from itertools import islice

import numpy as np

from windowseat.conversation import Conversation
from windowseat.memory.state import ChatInfo, ScopeState
from windowseat.statements import Vectors
from windowseat.store import Location, Vector
from windowseat.store.records import STORED_FLOAT

EMBEDDED_AT_ONCE = 48
READ_AHEAD = 12  # statements
LOADED_AT_ONCE = 2_000  # a request may be waiting in the scope's queue

Batch = dict[Location, str]


def load(state: ScopeState, embedder: str) -> bool:
    """True while there are more. Another model's vectors do not count, nor do those that a damaged one made."""
    if not (state.store and state.keeps_transcripts):
        return False
    with state.store.reading(state.scope) as rows:
        batch = rows.vectors(after=state.last_vector, most=LOADED_AT_ONCE)
    if batch:
        state.sync()  # their messages were stored before them
        _index(state, [vector for _, its_embedder, vector in batch if its_embedder == embedder])
        state.last_vector = batch[-1][0]
    return len(batch) == LOADED_AT_ONCE


def waiting(state: ScopeState) -> Batch:
    answered = (at for at in state.archive.awaiting_vectors() if at.link not in state.unanswered)
    return {at: state.archive.text_at(at) for at in islice(answered, EMBEDDED_AT_ONCE)}


def has_work(state: ScopeState) -> bool:
    return bool(waiting(state) or items_without_vectors(state))


def is_ready_for_reader(state: ScopeState) -> bool:
    """It reads the oldest message first, and that gets its vectors last."""
    oldest = next((link for link in state.readers if link not in state.unanswered), None)
    return not (oldest and state.reads_vectors and state.archive.awaited_by_reader(oldest))


def latest(state: ScopeState, conversation: Conversation, chat: ChatInfo) -> Batch:
    """What the full reader needs for the user's latest message."""
    state.sync()
    link = state.follow(conversation, chat)[conversation.turns[-1]]
    return {at: state.archive.text_at(at) for at in state.archive.awaited_by_reader(link)[:READ_AHEAD]}


def items_without_vectors(state: ScopeState) -> list[str]:
    """Pins, and the items whose messages are not held. The rest get theirs when they are read in full."""
    lacking = (item for item in state.log.items.values() if not item.vector and item.kind != "statement")
    texts = (item.text for item in lacking if item.message not in state.readers)
    return list(islice(texts, EMBEDDED_AT_ONCE)) if state.reads_vectors else []


def attach(state: ScopeState, embedder: str, batch: Batch, vectors: Vectors) -> None:
    """They are stored with the next write."""
    made = [Vector(*at, vectors[text].astype(STORED_FLOAT).tobytes()) for at, text in batch.items()]
    state.add_vectors(embedder, _index(state, made))


def attach_to_items(state: ScopeState, vectors: Vectors) -> None:
    """It also stores the vectors that are due."""
    with state.writing(durable=False) as (_, log):
        for item in [item for item in log.items.values() if not item.vector and item.text in vectors]:
            log.put(replace(item, vector=vectors[item.text].astype(STORED_FLOAT).tobytes()))


def _index(state: ScopeState, vectors: list[Vector]) -> list[Vector]:
    """Returns those that it took. A statement may have been forgotten in the meantime."""
    if not (vectors := [vector for vector in vectors if state.archive.awaits(Location(*vector[:3]))]):
        return []
    rows = (
        np.frombuffer(b"".join(vector.data for vector in vectors), STORED_FLOAT).reshape(len(vectors), -1).astype("f")
    )
    is_finite = np.isfinite(rows).all(axis=1)
    if vectors := [vector for vector, is_sound in zip(vectors, is_finite, strict=True) if is_sound]:
        state.archive.set_vectors([Location(*vector[:3]) for vector in vectors], rows[is_finite])
    return vectors
