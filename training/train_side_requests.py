"""Trains the model that knows a side request's wording, writes its weights, and scores it on the test lines."""

import json
import random
from collections import defaultdict
from importlib.resources import files

import numpy as np
from side_examples import Examples, rows
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from windowseat.engine.side.features import features
from windowseat.engine.side.recognise import THRESHOLD, log_odds

FILLINGS = 6  # of each line's gaps
STRENGTH, LEAST_WEIGHT = 40, 0.05


def examples():
    """The written lines, and the messages and system prompts of the reader's chats, none of which is a side request."""
    made = Examples("train")
    written = [(kind != "-", *line) for kind, *line in rows("train-*.tsv")] * FILLINGS
    others = [*made.ordinary(), *strung_together([line[1:3] for line in written if not line[0]])]
    for is_side, place, *texts in [*written, *((False, *line) for line in others)]:
        if found := dict(features(made.request(place, *texts).conversation)).get(place):
            yield found, is_side


def strung_together(lines):
    """A long text touches on many things, which must not add up to a side request."""
    rng, texts = random.Random(0), defaultdict(list)
    for place, text in lines:
        texts[place].append(text)
    return [(place, "\n\n".join(rng.sample(texts[place], rng.randint(2, 5)))) for place, _ in lines[::3]]


def train():
    found, wanted = zip(*examples(), strict=True)
    columns = DictVectorizer()
    model = LogisticRegression(C=STRENGTH, max_iter=2000).fit(columns.fit_transform(found), wanted)
    weights = dict(zip(columns.feature_names_, np.round(model.coef_[0], 2).tolist(), strict=True))
    return {"": round(model.intercept_[0], 2)} | {s: w for s, w in weights.items() if abs(w) >= LEAST_WEIGHT}


def score(weights):
    made, lines = Examples("test"), rows("test.tsv")
    groups = {
        "side requests": [line for kind, *line in lines if kind != "-"],
        "look-alikes": [line for kind, *line in lines if kind == "-"],
        "ordinary messages": list(made.ordinary()),
    }
    for name, group in groups.items():
        taken = sum(log_odds(made.request(*line), weights) >= THRESHOLD for line in group)
        print(f"Taken for a side request: {taken} of {len(group)} {name}")


if __name__ == "__main__":
    trained = train()
    text = json.dumps(trained, ensure_ascii=False, separators=(",", ":"))
    (files("windowseat.engine.side") / "weights.json").write_text(f"{text}\n", "utf-8")
    score(trained)
