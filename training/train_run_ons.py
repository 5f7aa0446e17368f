"""Trains the model that parts run-on sentences, and writes it into the package.

It learns from the rows of the lives' messages, and from other lines that are strung together without their marks.
"""

import json
import random
import re
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

import data
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from windowseat.statements.run_ons import features_at, thought_ranges

MARKS = re.compile(r"[.,!?;:¿¡。、，！？\"']")
LEAST_WEIGHT = 0.12
ONE_THOUGHT = 6  # words. A longer row without a last mark may hold several, so it tells only where it begins.
WRITTEN_AS_ONE = 3  # times the weight of what was only strung together


def messages(part):
    """The user's, each as its language and its rows."""
    found, by_user = [], False
    for language, role, _, text in data.rows(part, "lives"):
        by_user = role == "U" or (role == "+" and by_user)
        if by_user and "\\n" not in text:
            found += [(language, [])] if role == "U" or not found else []
            found[-1][1].append(text)
    return found


def strung_together():
    rng, by_language = random.Random(0), defaultdict(list)
    for language, rows in messages("train"):
        by_language[language] += rows
    for line in data.lines("train"):
        by_language[line.language] += [line.text] if line.by_user and "," not in line.text else []
    for texts in by_language.values():
        for _ in range(2):
            rng.shuffle(texts)
            yield from (texts[at : at + 3] for at in range(0, len(texts), 3))


def examples(rows):
    parts = [MARKS.sub("", row).lower().split() for row in rows]
    words = [word for part in parts for word in part]
    starts = {sum(map(len, parts[:count])) for count in range(len(parts))}
    is_whole = [
        len(part) <= ONE_THOUGHT or row[-1] in ".?!" for row, part in zip(rows, parts, strict=True) for _ in part
    ]
    return [(features_at(words, at), at in starts) for at in range(1, len(words)) if at in starts or is_whole[at]]


def train():
    sources = [(rows, WRITTEN_AS_ONE) for _, rows in messages("train")] + [(rows, 1) for rows in strung_together()]
    sources += [([text], WRITTEN_AS_ONE) for life in data.lives("train") for text, _ in life.questions]
    features, wanted, weights = zip(*((*e, weight) for rows, weight in sources for e in examples(rows)), strict=True)
    vocabulary = CountVectorizer(analyzer=list, min_df=4)
    model = LogisticRegression(C=0.15, solver="liblinear", fit_intercept=False, random_state=0)
    model.fit(vocabulary.fit_transform(features), wanted, sample_weight=weights)
    named = zip(vocabulary.get_feature_names_out().tolist(), model.coef_[0].tolist(), strict=True)
    return {name: round(weight, 2) for name, weight in named if abs(weight) >= LEAST_WEIGHT}


def score(weights, part):
    """Precision and recall of the cuts, on messages with their marks taken out."""
    right = made = needed = 0
    for _, rows in messages(part):
        rows = [" ".join(MARKS.sub("", row).lower().split()) for row in rows]
        text = " ".join(rows)
        starts = {sum(len(row) + 1 for row in rows[:count]) for count in range(1, len(rows))}
        cuts = {start for start, _ in thought_ranges(text, 0, len(text), weights) if start}
        right, made, needed = right + len(cuts & starts), made + len(cuts), needed + len(starts)
    return f"Cuts in run-on sentences, on {part}: {right / made:.2f}/{right / needed:.2f}"


if __name__ == "__main__":
    trained = train()
    print(score(trained, "dev"))
    path = Path(str(files("windowseat.statements") / "run_ons.json"))
    path.write_text(json.dumps(trained, ensure_ascii=False, separators=(",", ":")), "utf-8")
