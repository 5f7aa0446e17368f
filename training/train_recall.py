"""Trains recall's score to the questions of the lives and of the long chats, and writes it into the package."""

import json
from importlib.resources import files
from pathlib import Path

import data
import numpy as np
from encoding import default_encoder
from memories import Remembered
from models import linear, network

from windowseat.recall.embedder import PROBES, unrelated_cosine
from windowseat.recall.index import Query
from windowseat.recall.vectors import QueryVector
from windowseat.statements import Reader

ROLES = {"U": "user", "A": "assistant"}
LONG_CHAT = 6  # the weight of its questions, since there are few


def of_lives(part, embed):
    """Each memory with its questions, and for each of those the places of its evidence."""
    for life in (life for life in data.lives(part) if life.questions):
        memory = Remembered(embed).live(life)
        places = memory.places.items()
        yield (
            memory,
            [(text, [at for line, at in places if line.numbers() & needed]) for text, needed in life.questions],
        )


def of_long_chats(embed):
    for path in sorted((data.HERE / "train/recall").glob("*.tsv")):
        rows = [row.replace("\\n", "\n").split("\t") for row in path.read_text("utf-8").split("\n") if row]
        memory = Remembered(embed)
        memory.hear([(ROLES[role], "\t".join(texts)) for role, *texts in rows if role in ROLES])
        asked = (row[1:] for row in rows if row[0] == "Q")
        yield memory, [(text, list(_places_of(evidence, memory.state.archive))) for text, *evidence in asked]


def _places_of(evidence, archive):
    for quoted in evidence:
        for link, message in archive.messages.items():
            if (start := message.text.find(quoted)) >= 0:
                yield from (
                    at for at in archive.statements_of(link) if at.start < start + len(quoted) and start < at.stop
                )


def examples(memories, embed):
    """For each question and each of the two scores: its name, the shortlist's features, and which of them help."""
    unrelated = unrelated_cosine(np.array(list(embed(list(PROBES)).values())))
    for memory, questions in memories:
        archive = memory.state.archive
        everything = archive.within(hidden=())
        of_log = memory.state.passage_worth.of(memory.state.log)
        for number, (text, evidence) in enumerate(questions):
            worth = of_log * (number % 3 > 0)  # a chat without a user has no log at first, and the reader misses things
            looks_back = Reader().read_one(text).labels.lookback
            for meaning in (None, QueryVector(embed([text])[text], unrelated)):
                features = archive.index.features(
                    Query(text, meaning, looks_back, worth, np.zeros_like(worth)), everything
                )
                helps = np.isin(features.passages, list(map(archive.passage_at, evidence)))
                yield ("meaning", features.by_meaning, helps) if meaning else ("keywords", features.by_keywords, helps)


def train(found):
    """A logistic regression for keywords alone, and a small network where there are vectors too."""
    by_name = {name: [] for name in ("keywords", "meaning")}
    for name, rows, helps in found:
        by_name[name].append((rows, helps))
    (by_keywords, helps), (by_meaning, helps_too) = (
        map(np.concatenate, zip(*some, strict=True)) for some in by_name.values()
    )
    wanted = helps_too[:, None]
    layers = {
        "keywords": [linear(by_keywords, helps, strength=10)[:, None]],
        "meaning": network(
            by_meaning, wanted, np.ones_like(wanted), 1 / by_meaning.std(axis=0), 16, epochs=3, decay=0.1
        ).layers,
    }
    return {name: [layer.astype(float).round(3).tolist() for layer in own] for name, own in layers.items()}


if __name__ == "__main__":
    embed = default_encoder()
    found = [*examples(of_lives("train", embed), embed), *list(examples(of_long_chats(embed), embed)) * LONG_CHAT]
    Path(str(files("windowseat.recall") / "score.json")).write_text(json.dumps(train(found)) + "\n")
