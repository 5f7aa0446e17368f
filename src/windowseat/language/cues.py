"""Loads each language's cues. `en.toml` says what each cue means."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, get_args

Cue = Literal[
    "rule",
    "limit",
    "decision",
    "todo",
    "reversal",
    "lifting",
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
    "request",
    "recollection",
    "addressed",
    "greeting",
    "pronoun",
    "pin",
    "hearsay",
    "reported",
    "self",
    "attitude",
    "change",
    "negation",
    "relative",
    "side",
]
Table = Literal["facts", "relationship"]


@dataclass(frozen=True)
class Language:
    script: re.Pattern[str]
    stopwords: frozenset[str]
    cues: dict[Cue, re.Pattern[str]]
    slots: dict[Table, dict[str, re.Pattern[str]]]
    clause_start: re.Pattern[str]
    clause_end: re.Pattern[str]
    probes: list[str]


def _load(source: str) -> Language:
    data = tomllib.loads(source)
    edge = r"\b" if data["whole_words"] else ""

    def any_of(patterns: list[str], flags: int = 0) -> re.Pattern[str]:
        return re.compile(f"{edge}(?:{'|'.join(patterns)}){edge}", flags)

    return Language(
        re.compile(data["script"]),
        frozenset(data["stopwords"].split()),
        {cue: any_of(data["cues"][cue]) for cue in get_args(Cue)},
        {table: {slot: any_of(found, re.I) for slot, found in data[table].items()} for table in get_args(Table)},
        re.compile(data["clause_start"], re.I),
        re.compile(data["clause_end"], re.I),
        data["probes"],
    )


BY_CODE = {
    file.name.removesuffix(".toml"): _load(file.read_text("utf-8"))
    for file in sorted(files(__package__).iterdir(), key=str)
    if file.name.endswith(".toml")
}
ENGLISH, LANGUAGES = BY_CODE["en"], list(BY_CODE.values())
STOPWORDS = frozenset().union(*(language.stopwords for language in LANGUAGES))


def without(cue: Cue, text: str) -> str:
    """What the text is about, apart from the cue's own words. In lower case."""
    plain = _plain(text)
    for language in LANGUAGES:
        plain = language.cues[cue].sub(" ", plain)
    return plain


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower().replace("’", "'").replace("\xa0", " ")


def has(cue: Cue, text: str) -> bool:
    plain = _plain(text)
    return any(language.script.search(plain) and language.cues[cue].search(plain) for language in LANGUAGES)
