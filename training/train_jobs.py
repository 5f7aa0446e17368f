"""Trains the model that tells a program's job by its system prompt, writes it into the package, and scores it."""

import sys
from collections import Counter

import data
from models import write_gram_model

from windowseat.statements.features import tokens_of
from windowseat.statements.jobs import chance_of_a_job

WITHOUT_WORDS = 100  # examples, so that a prompt in a language that the model lacks is no job


def train():
    chats = [*data.chats("train"), *(chat for life in data.lives("train") for chat in life.chats)]
    is_job = {chat.system.text: chat.system.has("job") for chat in chats if chat.system}
    is_job |= {text: label == "job" for _, label, text in data.rows("train", "systems")}
    rows = [(tokens_of(text), wanted) for text, wanted in is_job.items()] + [([], False)] * WITHOUT_WORDS
    write_gram_model("jobs", [tokens for tokens, _ in rows], [[wanted] for _, wanted in rows], strength=100)


def score(part):
    rows = list(data.rows(part, "systems"))
    for group in ("job", "-"):
        taken = Counter("job" if chance_of_a_job(text) else "-" for _, label, text in rows if label == group)
        print(f"On {part}, {taken.total()} system prompts of {group!r} are taken for: {dict(taken)}")


if __name__ == "__main__":
    train()
    score(sys.argv[1] if sys.argv[1:] else "dev")
