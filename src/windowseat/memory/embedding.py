"""Gives a scope's statements their vectors. Where they are stored, one process does."""

from dataclasses import replace
from itertools import islice

from windowseat.conversation import Conversation
from windowseat.memory.state import ChatInfo, ScopeState
from windowseat.recall.vectors import as_stored
from windowseat.statements import Vectors
from windowseat.store import Location, Vector

EMBEDDED_AT_ONCE = 48
READ_AHEAD = 12  # statements
LOADED_AT_ONCE = 2_000  # a request may be waiting in the scope's queue

Batch = dict[Location, str]


def load(state: ScopeState) -> bool:
    """Loads some of the stored vectors that the present model made. True while there are more."""
    if not (state.store and state.keeps_transcripts):
        return False
    with state.store.reading(state.scope) as rows:
        batch = list(islice(rows.vectors(after=state.last_vector), LOADED_AT_ONCE))
    if batch:
        state.sync()  # their messages were stored before them
        state.archive.take_vectors(vector for _, vector in batch if vector.embedder == state.embedder.name)
        state.last_vector = batch[-1][0]
    return len(batch) == LOADED_AT_ONCE


def waiting(state: ScopeState) -> Batch:
    answered = (at for at in state.archive.awaiting_vectors() if at.link not in state.unanswered)
    return {at: state.archive.text_at(at) for at in islice(answered, EMBEDDED_AT_ONCE)}


def has_work(state: ScopeState) -> bool:
    return bool(waiting(state) or items_without_vectors(state))


def latest(state: ScopeState, conversation: Conversation, chat: ChatInfo) -> Batch:
    """What the full reader needs for the user's latest message."""
    state.sync()
    link = state.take_in(conversation, chat)[conversation.turns[-1]]
    return {at: state.archive.text_at(at) for at in state.archive.awaited_by_reader(link)[:READ_AHEAD]}


def items_without_vectors(state: ScopeState) -> list[str]:
    """Pins, and the items whose messages are not held. The rest get theirs when they are read in full."""
    lacking = (item for item in state.log.items.values() if not item.vector and item.kind != "statement")
    texts = (item.text for item in lacking if item.message not in state.readers)
    return list(islice(texts, EMBEDDED_AT_ONCE)) if state.embedder.suits_reader else []


def attach(state: ScopeState, batch: Batch, vectors: Vectors) -> None:
    """Gives statements their vectors, which are stored with the next write."""
    made = (Vector(at, state.embedder.name, as_stored(vectors[text])) for at, text in batch.items())
    taken = state.archive.take_vectors(made)
    if state.keeps_transcripts:
        state.unsaved.vectors += taken


def attach_to_items(state: ScopeState, vectors: Vectors) -> None:
    """Gives items their vectors, and stores all that are unsaved."""
    with state.writing(durable=False) as (_, log):
        for item in [item for item in log.items.values() if not item.vector and item.text in vectors]:
            log.put(replace(item, vector=as_stored(vectors[item.text])))
