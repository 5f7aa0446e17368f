"""Reads the files that README.md describes."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from windowseat.statements import Span, split
from windowseat.statements.statement import plain

HERE = Path(__file__).parent


@dataclass(eq=False)
class Line:
    """A labelled sentence. One of a life has every label; the other files have only those above `life`."""

    language: str
    text: str
    labels: set
    by_user: bool = True
    span: Span | None = None  # in its message, for one of a life

    @property
    def topics(self):
        return {label.partition(":")[2] for label in self.labels if label.startswith("fact:")}

    def numbers(self, prefix=""):
        """Its own, or with `ends` or `same`, those of the sentences that it ends or repeats."""
        return {label.partition("#")[2] for label in self.labels if label.startswith(f"{prefix}#")}

    def has(self, label):
        return bool(self.topics) if label == "fact" else {"denies": "not"}.get(label, label) in self.labels


@dataclass
class Chat:
    language: str
    system: Line | None = None
    day: int = 0
    has_schema: bool = False
    messages: list = field(default_factory=list)  # each a list of lines
    texts: list = field(default_factory=list)  # of the messages, for one of a life

    @property
    def lines(self):
        return [line for message in self.messages for line in message]


@dataclass
class Life:
    language: str
    chats: list = field(default_factory=list)
    questions: list = field(default_factory=list)  # each its text, and the numbers of the sentences that it needs

    @property
    def lines(self):
        return [line for chat in self.chats for line in chat.lines]


def rows(part, kind):
    for path in sorted((HERE / part / kind).glob("*.tsv")):
        for row in filter(None, path.read_text("utf-8").splitlines()):
            yield path.stem.partition("-")[0], *row.split("\t")


def lines(part):
    found = ((language, text, set(labels.split())) for language, labels, text in rows(part, "lines"))
    return [Line(language, text, labels - {"reply"}, "reply" not in labels) for language, text, labels in found]


def scoped(part):
    """Each lasting instruction again, after words that bind it to one chat, and after words that name all chats."""
    rng, openings = random.Random(0), defaultdict(list)
    for language, reach, opening in rows(part, "scopes"):
        openings[language, reach].append(opening)
    found = []
    for line in (line for line in lines(part) if line.has("standing") and not line.topics):
        text = line.text if line.text.startswith(("I ", "I'")) else line.text[0].lower() + line.text[1:]
        for reach, labels in (("one", line.labels - {"standing", "life"}), ("all", line.labels)):
            opening = rng.choice(openings[line.language, reach])
            found.append(Line(line.language, opening.replace("…", text), set(labels)))
    return found


def pairs(part):
    """Each as its language, its relation, the older text and the newer."""
    return list(rows(part, "pairs"))


def chats(part):
    found = []
    for language, role, labels, text in rows(part, "chats"):
        if role == "S":
            found.append(Chat(language))
        elif role != "+":
            found[-1].messages.append([Line(language, text, set(labels.split()), role == "U")])
        elif found[-1].messages:
            message = found[-1].messages[-1]
            message.append(Line(language, text, set(labels.split()), message[0].by_user))
    return found


def lives(part):
    found = []
    for language, role, labels, text in rows(part, "lives"):
        line = Line(language, text.replace("\\n", "\n"), set(labels.split()), role != "A")
        if role == "P":
            found.append(Life(language))
        elif role == "Q":
            found[-1].questions.append((text, line.labels))
        elif role == "S":
            day = next((int(label[4:]) for label in line.labels if label.startswith("day:")), 0)
            found[-1].chats.append(Chat(language, line if text != "-" else None, day, line.has("schema")))
        elif role != "+":
            found[-1].chats[-1].messages.append([line])
        elif found[-1].chats[-1].messages:
            found[-1].chats[-1].messages[-1].append(line)
    for chat in (chat for life in found for chat in life.chats):
        _split_again(chat)
    return found


def questions(part):
    """Each of the lives' questions as a chat of its own. It asks about the user's life, and tells nothing of it."""
    asked = ((language, text) for language, role, _, text in rows(part, "lives") if role == "Q")
    found = [Chat(language, messages=[[Line(language, text, {"ask"})]]) for language, text in asked]
    for chat in found:
        _split_again(chat)
    return found


def _split_again(chat):
    """As the product would. A statement gets the labels of every row that it overlaps."""
    written, chat.messages = chat.messages, []
    for message in written:
        text, places, by_user = "", [], message[0].by_user
        for row in message:
            is_joined = (
                not text or row.text.startswith("\n") or (chat.language in ("ja", "zh") and text[-1] in "。！？，、")
            )
            text += "" if is_joined else " "
            places.append((len(text), len(text) + len(row.text), row))
            text += row.text
        said = []
        for span in split(text, "user" if by_user else "assistant"):
            overlapped = (row.labels for start, stop, row in places if start < span.stop and span.start < stop)
            if span.voice != "code":
                said.append(Line(chat.language, plain(text, span), set().union(*overlapped), by_user, span))
        if said:
            chat.messages.append(said)
            chat.texts.append(text)
