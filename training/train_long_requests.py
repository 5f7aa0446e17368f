"""Trains the models that tell how much of a long text a request needs, writes their weights, and scores them."""

import json
import random
from collections import Counter, defaultdict
from importlib.resources import files
from pathlib import Path

import numpy as np
from encoding import default_encoder
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from windowseat.engine.pastes.wording import NEEDS, features, weighed

HERE = Path(__file__).parent
STRENGTH = {"full": 2, "light": 5}
LEAST_WEIGHT = {"full": 0.3, "light": 0.6}
WRITTEN_WEIGHT = 8  # of a line that was written for these models, against one of the reader's


def written(part):
    """Each as its language, its need, whether it names the text, and its wording."""
    rows = (row.split("\t") for row in (HERE / "long_requests" / f"{part}.tsv").read_text("utf-8").splitlines())
    return [(language, labels.split()[0], "names" in labels, text) for language, labels, text in rows]


def ordinary(part):
    """The reader's lines: questions and orders that need no long text, and sentences that ask for nothing."""
    for path in sorted((HERE / part / "lines").glob("*.tsv")):
        for labels, text in (row.split("\t") for row in path.read_text("utf-8").splitlines() if row):
            if not {"intro", "job"} & set(labels.split()):
                yield path.name[:2], "part" if "ask" in labels.split() else "-", False, text


def examples():
    """Each with its weight. A written line comes again without its last mark, and beside a remark."""
    rng, remarks, others = random.Random(0), defaultdict(list), list(ordinary("train"))
    for need, step in (("part", 1), ("-", 10)):
        yield from ((need, False, text, 1) for *_, text in [line for line in others if line[1] == need][::step])
    for language, need, _, text in others:
        if need == "-":
            remarks[language].append(text)
    for language, need, names, text in written("train"):
        yield need, names, text, WRITTEN_WEIGHT / 2
        yield need, names, text.rstrip("?？:：.。 "), WRITTEN_WEIGHT / 4
        remark = rng.choice(remarks[language])
        yield need, names, " ".join(rng.sample([text, remark], 2)), WRITTEN_WEIGHT / 4
        yield "-", False, remark, WRITTEN_WEIGHT / 4  # or its words would share the request's credit


def train(name, vector_of):
    """Once with all features, and again with those that weigh most."""
    needs, names, texts, weights = map(np.array, zip(*examples(), strict=True))
    columns, whole = DictVectorizer(), np.isin(needs, ["notes", "each"])
    found = columns.fit_transform(features(text, vector_of(text)) for text in texts.tolist())

    def fitted_to(found):
        needing = LogisticRegression(C=STRENGTH[name], max_iter=300).fit(found, list(map(NEEDS.index, needs)), weights)
        naming = LogisticRegression(C=STRENGTH[name], max_iter=300).fit(found[whole], names[whole])
        return np.vstack([needing.coef_, naming.coef_]).T, np.append(needing.intercept_, naming.intercept_)

    rows, _ = fitted_to(found)
    known = columns.get_feature_names_out().astype(str)
    kept = np.char.startswith(known, "#") | (abs(rows).max(axis=1) >= LEAST_WEIGHT[name])
    rows, bias = fitted_to(found[:, kept])
    return dict(zip(["", *known[kept].tolist()], np.vstack([bias, rows]).round(1).tolist(), strict=True))


def score(name, vector_of, weights):
    lines = [(need, text) for _, need, _, text in written("test")]
    lines += [("ordinary", text) for *_, text in list(ordinary("test"))[::4]]
    groups = defaultdict(Counter)
    for group, text in lines:
        wording = weighed(text, vector_of(text), weights)
        way = "each" if wording.is_for_each_part else "notes"
        groups[group][way if wording.needs_all else "part"] += 1
    for group, taken in groups.items():
        print(f"The {name} model takes {taken.total()} lines of {group!r} for: {dict(taken)}")


if __name__ == "__main__":
    embed = default_encoder()
    vectors = {"full": lambda text: embed([text])[text].tolist(), "light": lambda _: ()}
    trained = {name: train(name, vector_of) for name, vector_of in vectors.items()}
    text = json.dumps(trained, ensure_ascii=False, separators=(",", ":"))
    (files("windowseat.engine.pastes") / "weights.json").write_text(f"{text}\n", "utf-8")
    for name, vector_of in vectors.items():
        score(name, vector_of, trained[name])
