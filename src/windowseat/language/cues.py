"""Loads each language's cues. `en.toml` says what each cue means."""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, get_args

Cue = Literal[
    "rule",
    "limit",
    "decision",
    "todo",
    "reversal",
    "done",
    "unmet",
    "proposal",
    "approval",
    "assent",
    "refusal",
    "receipt",
    "profile",
    "detail",
    "backref",
    "chatter",
    "supposition",
    "question",
    "error",
]


@dataclass(frozen=True)
class Language:
    script: re.Pattern[str]
    stopwords: frozenset[str]
    cues: dict[Cue, re.Pattern[str]]


def _load(source: str) -> Language:
    data = tomllib.loads(source)
    edge = r"\b" if data["whole_words"] else ""
    cues = {cue: re.compile(f"{edge}(?:{'|'.join(data['cues'][cue])}){edge}") for cue in get_args(Cue)}
    return Language(re.compile(data["script"]), frozenset(data["stopwords"].split()), cues)


LANGUAGES = [_load(file.read_text("utf-8")) for file in files(__package__).iterdir() if file.name.endswith(".toml")]
STOPWORDS = frozenset().union(*(language.stopwords for language in LANGUAGES))


def without(cue: Cue, text: str) -> str:
    """What the text is about, apart from the cue's own words. In lower case."""
    plain = _plain(text)
    for language in LANGUAGES:
        plain = language.cues[cue].sub(" ", plain)
    return plain


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")


def has(cue: Cue, text: str) -> bool:
    plain = _plain(text)
    return any(language.script.search(plain) and language.cues[cue].search(plain) for language in LANGUAGES)
