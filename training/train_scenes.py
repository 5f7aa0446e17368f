"""Trains the model that finds where a scene opens and closes, writes it into the package, and scores it."""

import sys
from collections import Counter

import data
from models import write_gram_model

from windowseat.statements import scenes
from windowseat.statements.features import tokens_of

WRITTEN_WEIGHT = 4  # of a line that was written for this model, against one of the reader's
MAY_BE_OF_A_SCENE = {"intro", "supposed", "story", "retracts"}


def ordinary(part):
    """The reader's lines that surely neither open nor close a scene."""
    yield from (line.text for line in data.lines(part) if not line.labels & {"intro", "retracts"})
    for chat in (*data.chats(part), *(chat for life in data.lives(part) for chat in life.chats)):
        is_plain = not any(line.labels & MAY_BE_OF_A_SCENE for line in chat.lines)
        yield from (
            line.text
            for line in chat.lines
            if is_plain or not line.by_user or (line.has("supposed") and not line.has("intro"))
        )


def train():
    rows = [(label, text) for _, label, text in data.rows("train", "scenes")] * WRITTEN_WEIGHT
    rows += (("-", text) for text in ordinary("train"))
    wanted = [[label == "opens", label == "closes"] for label, _ in rows]
    write_gram_model("scenes", [tokens_of(text) for _, text in rows], wanted, strength=10, least=WRITTEN_WEIGHT + 1)


def taken_for(text):
    odds = scenes.scene_odds(text)
    if list(scenes.open_scenes([odds])):
        return "opens"
    return "closes" if odds.closes > scenes.MAY_CLOSE else "-"


def score(part):
    rows = [(label, text) for _, label, text in data.rows(part, "scenes")]
    rows += (("ordinary", text) for text in ordinary(part))
    for group in ("opens", "closes", "-", "ordinary"):
        taken = Counter(taken_for(text) for label, text in rows if label == group)
        print(f"On {part}, {taken.total()} lines of {group!r} are taken for: {dict(taken)}")


if __name__ == "__main__":
    train()
    score(sys.argv[1] if sys.argv[1:] else "dev")
