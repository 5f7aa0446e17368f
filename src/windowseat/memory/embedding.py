"""Gives a scope's statements their vectors, and has the reader look again. Where they are stored, one process does."""

from itertools import islice

import numpy as np

from windowseat.memory.learning import learn_again, with_items
from windowseat.memory.state import ScopeState
from windowseat.statements import Vectors
from windowseat.store import Location, Vector
from windowseat.store.records import STORED_FLOAT

EMBEDDED_AT_ONCE = 48
LOADED_AT_ONCE = 2_000  # a request may be waiting in the scope's queue


def load(state: ScopeState, embedder: str) -> bool:
    """True while there are more. Another model's vectors do not count."""
    if not (state.store and state.keeps_transcripts):
        return False
    with state.store.reading(state.scope) as rows:
        batch = rows.vectors(after=state.last_vector, most=LOADED_AT_ONCE)
    if batch:
        state.sync()  # their messages were stored before them
        _index(state, _awaited(state, [vector for _, its_embedder, vector in batch if its_embedder == embedder]))
        state.last_vector = batch[-1][0]
    return len(batch) == LOADED_AT_ONCE


def waiting(state: ScopeState) -> dict[Location, str]:
    answered = (at for at in state.archive.awaiting_vectors() if at.link not in state.unanswered)
    return {at: state.archive.text_at(at) for at in islice(answered, EMBEDDED_AT_ONCE)}


def items_without_vectors(state: ScopeState) -> list[str]:
    return [item.text for item in state.sync().current() if item.text not in state.fresh_vectors]


def attach(state: ScopeState, embedder: str, batch: dict[Location, str], vectors: Vectors) -> None:
    """`vectors` has those of the batch, and of the items that they may be compared with."""
    made = [Vector(*at, vectors[text].astype(STORED_FLOAT).tobytes()) for at, text in batch.items()]
    if state.store is None:
        _index(state, _awaited(state, made))
        return
    with state.writing() as (rows, facts):
        made = _awaited(state, made)
        if state.keeps_transcripts:
            rows.put_vectors(embedder, made)
        read = [link for link in _index(state, made) if state.archive.messages[link].role == "user"]
        if state.reads_vectors:
            state.fresh_vectors = with_items(state, facts, vectors)
            learn_again(state, rows, facts, read)


def _awaited(state: ScopeState, vectors: list[Vector]) -> list[Vector]:
    """A statement may have been forgotten in the meantime."""
    return [vector for vector in vectors if state.archive.awaits(Location(*vector[:3]))]


def _index(state: ScopeState, vectors: list[Vector]) -> list[bytes]:
    if not vectors:
        return []
    rows = np.frombuffer(b"".join(vector.data for vector in vectors), STORED_FLOAT).reshape(len(vectors), -1)
    return state.archive.set_vectors([Location(*vector[:3]) for vector in vectors], rows.astype("f"))
