"""Reads the files that README.md describes."""

from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent


@dataclass
class Line:
    language: str
    text: str
    labels: set
    by_user: bool = True

    @property
    def topics(self):
        return {label.partition(":")[2] for label in self.labels if label.startswith("fact:")}

    @property
    def ends(self):
        """The numbers of the sentences that it replaces, reverses or completes."""
        return {label.removeprefix("ends") for label in self.labels if label.startswith("ends")}

    def has(self, label):
        return bool(self.topics) if label == "fact" else {"denies": "not"}.get(label, label) in self.labels


@dataclass
class Chat:
    language: str
    system: str
    messages: list = field(default_factory=list)  # each a list of lines

    @property
    def lines(self):
        return [line for message in self.messages for line in message]


def _rows(part, kind):
    for path in sorted((HERE / part / kind).glob("*.tsv")):
        for row in filter(None, path.read_text("utf-8").splitlines()):
            yield path.stem.partition("-")[0], *row.split("\t")


def lines(part):
    rows = ((language, text, set(labels.split())) for language, labels, text in _rows(part, "lines"))
    return [Line(language, text, labels - {"reply"}, "reply" not in labels) for language, text, labels in rows]


def pairs(part):
    """Each as its language, its relation, the older text and the newer."""
    return list(_rows(part, "pairs"))


def chats(part):
    found = []
    for language, role, labels, text in _rows(part, "chats"):
        if role == "S":
            found.append(Chat(language, text))
        elif role == "+" and not found[-1].messages:
            found[-1].system += f" {text}"
        elif role == "+":
            found[-1].messages[-1].append(Line(language, text, set(labels.split()), found[-1].messages[-1][0].by_user))
        else:
            found[-1].messages.append([Line(language, text, set(labels.split()), role == "U")])
    return found
