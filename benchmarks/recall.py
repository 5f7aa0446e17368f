"""Recall over 100,000 stored messages, and the memory of an idle proxy with the embedding model loaded.

This one reaches inside: making 100,000 real embeddings would take a quarter of an hour, and random
vectors cost the same to search. The query's embedding is real, and counts toward the time.
"""

import asyncio
import itertools
import random
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

import lab
import numpy as np
import psutil

from windowseat.engine import Engine
from windowseat.memory import Caller, embedding
from windowseat.memory.keeper import Keeper
from windowseat.settings import Settings
from windowseat.store import Scope, Vector
from windowseat.store.records import STORED_FLOAT
from windowseat.wire.messages import read_conversation

SIZES, CHAT, QUERIES = (10_000, 100_000), 500, 40
rng = random.Random(0)
WORDS = ["".join(rng.choices("bcdfghklmnprstvz" + "aeiou" * 2, k=7)) for _ in range(20_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def words(amount):
    return " ".join(rng.choices(WORDS, cum_weights=ZIPF, k=amount))


async def search_times(data):
    engine, caller = Engine(Settings(data_dir=data)), Caller(Scope("bench"))
    registry, keeper = engine.memories, engine.memories.keeper(caller.scope)
    assert await registry.embedder.ready(), registry.embedder.trouble
    for stored in range(CHAT, SIZES[-1] + 1, CHAT):
        chat = [{"role": ("user", "assistant")[at % 2], "content": words(15)} for at in range(CHAT)]
        await keeper.run(Keeper.record, read_conversation(chat), "", keeper.life)
        places = list(keeper.archive.unembedded)
        rows = (np.random.default_rng(stored).standard_normal((len(places), 384)) / 384**0.5).astype(STORED_FLOAT)
        vectors = [Vector(*place, row.tobytes()) for place, row in zip(places, rows, strict=True)]
        await keeper.run(embedding.attach, registry.embedder.name, vectors)
        if stored in SIZES:
            seconds = []
            for _ in range(QUERIES):
                topic = " ".join(rng.sample(rng.choice(chat)["content"].split(), 6))
                question = read_conversation([{"role": "user", "content": f"What about {topic}?"}])
                start = time.perf_counter()
                visit = await registry.visit(caller, question)
                seconds.append(time.perf_counter() - start)
                assert visit.found.memories.passages and not visit.warnings, visit.warnings
            yield stored, statistics.median(seconds) * 1000
    await engine.aclose()


async def cold_start(data):
    engine = Engine(Settings(data_dir=data, embedder="none"))
    start = time.perf_counter()
    await engine.memories.keeper(Scope("bench")).run(Keeper.sync)
    seconds = time.perf_counter() - start
    await engine.aclose()
    return seconds


def idle_megabytes(data):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        port, nobody = one.getsockname()[1], two.getsockname()[1]
    serve = [Path(sys.executable).with_name("windowseat"), "serve", "--port", str(port), "--data-dir", data]
    with subprocess.Popen([*serve, "--upstream", f"127.0.0.1:{nobody}"], stderr=subprocess.PIPE, text=True) as proxy:
        assert any("is ready" in line for line in proxy.stderr)
        resident = psutil.Process(proxy.pid).memory_info().rss
        proxy.terminate()
    return resident / 1e6


async def main():
    with lab.folder() as data:
        times = [entry async for entry in search_times(data)]
        print(
            *(f"{size:,} messages: {ms:.0f} ms" for size, ms in times),
            f"ratio {times[1][1] / times[0][1]:.1f}",
            sep=", ",
        )
        print(f"loading them after a restart: {await cold_start(data):.1f} s")
        print(f"idle proxy with the embedding model: {idle_megabytes(data):.0f} MB")


asyncio.run(main())
