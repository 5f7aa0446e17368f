"""Gives a scope's passages their vectors, in the background. Where they are stored, one process makes each."""

import asyncio
from itertools import islice

import numpy as np

from windowseat.memory.archive import Place
from windowseat.memory.keeper import Keeper
from windowseat.recall.embedder import Embedder
from windowseat.store import Vector
from windowseat.store.records import STORED_FLOAT

JOB, LEASE_SECONDS, POLL_SECONDS = "embed", 15, 0.5
EMBEDDED_AT_ONCE = 32
LOADED_AT_ONCE = 2_000  # a request may be waiting for the scope's thread


async def catch_up(keeper: Keeper, embedder: Embedder) -> None:
    while await embedder.ready():
        if await keeper.run(load, embedder.name):
            continue
        if not await keeper.run(_waiting):
            return
        async with keeper.leased(JOB, LEASE_SECONDS) as is_ours:
            if is_ours and not await keeper.run(load, embedder.name) and (batch := await keeper.run(_waiting)):
                rows = (await embedder.embed(list(batch.values()))).astype(STORED_FLOAT)
                vectors = [Vector(*place, row.tobytes()) for place, row in zip(batch, rows, strict=True)]
                await keeper.run(attach, embedder.name, vectors)
        if not is_ours:
            await asyncio.sleep(POLL_SECONDS)


def load(keeper: Keeper, embedder: str) -> bool:
    """True while there are more. Another model's vectors do not count."""
    if not (keeper.store and keeper.keeps_transcripts):
        return False
    with keeper.store.reading(keeper.scope) as shelf:
        rows = shelf.vectors(after=keeper.last_vector, most=LOADED_AT_ONCE)
    if rows:
        keeper.sync()  # their messages were stored before them
        _index(keeper, [vector for _, its_embedder, vector in rows if its_embedder == embedder])
        keeper.last_vector = rows[-1][0]
    return len(rows) == LOADED_AT_ONCE


def attach(keeper: Keeper, embedder: str, vectors: list[Vector]) -> None:
    if keeper.keeps_transcripts:
        with keeper.writing() as (shelf, _):
            shelf.put_vectors(embedder, _wanted(keeper, vectors))
    _index(keeper, vectors)


def _waiting(keeper: Keeper) -> dict[Place, str]:
    """The newest passages that have no vector yet."""
    archive = keeper.archive
    places = (place for place in reversed(archive.unembedded) if place[0] not in keeper.unanswered)
    return {(link, number): archive.passages_of(link)[number] for link, number in islice(places, EMBEDDED_AT_ONCE)}


def _wanted(keeper: Keeper, vectors: list[Vector]) -> list[Vector]:
    """A message may have been forgotten in the meantime."""
    return [vector for vector in vectors if (vector.link, vector.passage) in keeper.archive.unembedded]


def _index(keeper: Keeper, vectors: list[Vector]) -> None:
    if wanted := _wanted(keeper, vectors):
        rows = np.frombuffer(b"".join(vector.data for vector in wanted), STORED_FLOAT).reshape(len(wanted), -1)
        keeper.archive.set_vectors([(vector.link, vector.passage) for vector in wanted], rows.astype("f"))
