"""Fits recall's score to the chats in the files that are named, and writes it into the package."""

import json
import sys
from dataclasses import dataclass
from importlib.resources import files
from itertools import repeat
from pathlib import Path

import numpy as np
from fit_reader import embedding_with, linear

from windowseat.conversation import Message, arrange
from windowseat.memory.archive import Archive
from windowseat.recall.embedder import PROBES, unrelated_cosine
from windowseat.recall.vectors import Meaning
from windowseat.settings import Settings


@dataclass
class Chat:
    archive: Archive
    questions: list  # each with its meaning and its evidence

    @classmethod
    def read(cls, path, embed):
        rows = [row.replace("\\n", "\n").split("\t") for row in Path(path).read_text("utf-8").split("\n") if row]
        roles, archive = {"U": "user", "A": "assistant"}, Archive()
        said = [Message.of(roles[role], "\t".join(texts)) for role, *texts in rows if role in roles]
        conversation = arrange([Message(m.role, m.parts, sources=(at,)) for at, m in enumerate(said)])
        for message in archive.unseen(conversation.messages, conversation.chain, "", repeat(0)):
            archive.add(message)
        asked = [row[1:] for row in rows if row[0] == "Q"]
        places = list(archive.awaiting_vectors())
        vectors = embed([*PROBES, *map(archive.text_at, places), *(question for question, *_ in asked)])
        archive.set_vectors(places, np.array([vectors[archive.text_at(at)] for at in places]))
        unrelated = unrelated_cosine(np.array([vectors[probe] for probe in PROBES]))
        return cls(archive, [(text, Meaning(vectors[text], unrelated), evidence) for text, *evidence in asked])

    def passages_with(self, evidence):
        for link, message in self.archive.messages.items():
            if (start := message.text.find(evidence)) >= 0:
                spans = zip(self.archive.statements_of(link), self.archive.passages_of(link), strict=True)
                yield from (passage for at, passage in spans if at.start < start + len(evidence) and start < at.stop)

    def examples(self, with_meaning):
        everything = self.archive.within((), (), beside=None, elsewhere=True)
        for text, meaning, evidence in self.questions:
            signs = self.archive.index.signs(text, meaning if with_meaning else None, everything)
            helps = np.isin(signs.passages, [passage for quoted in evidence for passage in self.passages_with(quoted)])
            yield signs.by_meaning if with_meaning else signs.by_keywords, helps


def fit(chats):
    score = {}
    for name in ("keywords", "meaning"):
        signs, helps = zip(*(example for chat in chats for example in chat.examples(name == "meaning")), strict=True)
        weights = linear(np.vstack(signs), np.concatenate(helps), strength=10)
        score[name] = [[[round(weight, 3)] for weight in weights.tolist()]]
    return score


if __name__ == "__main__":
    embed = embedding_with(Settings.model_fields["embedder"].default)
    score = fit([Chat.read(path, embed) for path in sys.argv[1:]])
    Path(str(files("windowseat.recall") / "score.json")).write_text(json.dumps(score) + "\n")
