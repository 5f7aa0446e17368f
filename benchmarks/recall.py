"""A store of 100,000 messages: its migration from format 1, its loading, a search, the first request after a restart,
and the memory of an idle proxy. It fails if that first request went without its memory.

Random vectors are written straight into the store, since they cost the same to search as real ones. The query's
embedding is real, and counts toward the time. So is that of the one fact that is asked about after a restart.
"""

import hashlib
import itertools
import random
import statistics
import sys
import time

import lab
import numpy as np
import psutil
from alembic import command
from alembic.config import Config

from support.chats import text_of, user
from support.processes import eventually
from support.prompter import serving
from support.proxy import running_proxy
from support.stand_ins import StandIn
from support.stores import Backing
from windowseat import Windowseat
from windowseat.settings import Settings

SIZES, CHAT, QUERIES = (10_000, 100_000), 500, 40
ENCODER = Settings.model_fields["embedder"].default
FACT, FACT_AT = "The spare key to the boathouse hangs behind the periwinkle sail.", 10
QUESTIONS = {
    "in other words": "What unlocks the shed where I keep my dinghy?",
    "in its words": "Where does the spare key to the boathouse hang?",
}
rng = random.Random(0)
WORDS = ["".join(rng.choices("bcdfghklmnprstvz" + "aeiou" * 2, k=7)) for _ in range(20_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def sentence():
    """With its capital and full stop. Without them it might be read as two statements, and one would lack a vector."""
    return " ".join(rng.choices(WORDS, cum_weights=ZIPF, k=15)).capitalize() + "."


def link(number):
    return hashlib.sha256(str(number).encode()).digest()


def write_format_1(store, texts):
    config = Config()
    config.set_main_option("script_location", "windowseat.store:migrations")
    rows = [
        (link(n), link(n - 1) if n % CHAT else None, link(n), str(n // CHAT), ("user", "assistant")[n % 2], text)
        for n, text in enumerate(texts)
    ]
    with store.engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "1")
        connection.exec_driver_sql("INSERT INTO scopes VALUES (1, 'bench', '', 0, 0)")
        columns = "scope, link, parent, digest, chat, role, text, time, keywords"
        connection.exec_driver_sql(f"INSERT INTO messages ({columns}) VALUES (1, ?, ?, ?, ?, ?, ?, 0, x'')", rows)


def write_vectors(store, texts):
    vectors = (np.random.default_rng(0).standard_normal((len(texts), 384)) / 384**0.5).astype(">f2")
    rows = [(link(n), len(text), ENCODER, vectors[n].tobytes()) for n, text in enumerate(texts) if text != FACT]
    with store.engine.begin() as connection:
        columns = "scope, link, start, stop, embedder, data"
        connection.exec_driver_sql(f"INSERT INTO vectors ({columns}) VALUES (1, ?, 0, ?, ?, ?)", rows)


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def restarts_with_memory(folder, model, wording):
    """Asks as soon as a new proxy listens, with default settings."""
    with running_proxy(folder, model.url) as proxy:
        began = time.perf_counter()
        response = proxy.chat([user(QUESTIONS[wording])], "/u/bench", model="big")
        seconds = time.perf_counter() - began
        warnings = proxy.report(response, "/u/bench")["warnings"]
    has_fact = FACT in model.prompt
    outcome = "with the fact" if has_fact else "WITHOUT the fact"
    print(f"  the first request after a restart, {wording}: {seconds:.1f} s, {outcome}.", *warnings, flush=True)
    return has_fact


def measure(size, model):
    """Returns whether each first request had its memory."""
    texts = [sentence() for _ in range(size)]
    texts[FACT_AT] = FACT
    with lab.folder() as folder:
        data = folder / "data"
        data.mkdir()
        write_format_1(store := Backing(data), texts)
        migration = timed(lambda: Windowseat(data_dir=data).close())
        write_vectors(store, texts)
        with Windowseat(model.url, data_dir=data) as seat:
            loading = timed(seat.memory("bench").facts)
            lab.await_encoder(seat, "big")
            seat.chat("big", [user("Hello")], user="bench")
            lab.await_vectors(data)
            for question in QUESTIONS.values():  # so that a miss below is the restart's doing
                assert FACT in text_of(seat.fit("big", [user(question)], user="bench").messages), question
            topics = (" ".join(rng.sample(rng.choice(texts).rstrip(".").split(), 6)) for _ in range(QUERIES))
            asks = [[user(f"What did I say about {topic}?")] for topic in topics]
            assert seat.fit("big", asks[0], user="bench").report["recalled"]
            search = statistics.median(timed(lambda ask=ask: seat.fit("big", ask, user="bench")) for ask in asks)
        print(f"{size:,} messages: migration {migration:.1f} s, loading {loading:.1f} s,", end=" ")
        print(f"a question {search * 1000:.0f} ms")
        outcomes = [restarts_with_memory(folder, model, wording) for wording in QUESTIONS]
    return all(outcomes)


with serving(StandIn("vllm")) as model, lab.folder() as folder:
    model.window = 4096
    had_memory = [measure(size, model) for size in SIZES]
    with running_proxy(folder, model.url) as proxy:
        eventually(lambda: "is ready" in proxy.log.read_text(), 900)
        chat = [
            {"role": ("user", "assistant")[n % 2], "content": f"We left {n} crates on the north pier today."}
            for n in range(2001)
        ]
        proxy.chat(chat, "/u/me", model="big").raise_for_status()
        print(f"background reading: {len(chat) / timed(lambda: lab.await_vectors(proxy.data)):.0f} statements a second")
        print(f"the idle proxy after that: {psutil.Process(proxy.process.pid).memory_info().rss / 1e6:.0f} MB")
sys.exit(not all(had_memory))
