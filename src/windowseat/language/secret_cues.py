"""Finds the secrets that a cue such as "password" or "비번" announces.

The less a value looks like a secret, the more plainly the text has to say that it is one. "Hunter2" counts anywhere
near its cue, but "sunshine" or "1984" only where it is stated: "my password is sunshine".
"""

import re
from collections import Counter
from collections.abc import Iterator, Set
from itertools import dropwhile, takewhile
from typing import NamedTuple

from windowseat.language.folding import JOINED, any_of, entries, folded
from windowseat.language.secret_words import LISTS, ROLES, Word, read, starts_word
from windowseat.language.sentences import Range


class Kind(NamedTuple):
    """What one kind of cue takes for its value, by the roles of the words."""

    nearby: Set[str]  # these count anywhere within reach
    stated: Set[str]  # these count only right after the cue, or after its "is"
    reach: int  # in characters


KINDS = {
    "password": Kind({"mixed", "random", "number"}, {"quoted", "hash", "year", "plain"}, reach=100),
    "vague_password": Kind({"mixed"}, {"random", "number"}, reach=25),
    "secret_setting": Kind({"mixed"}, {"random", "number", "quoted"}, reach=10),
    "pin": Kind({"number"}, {"year"}, reach=60),
    "security_code": Kind({"number", "three_digits"}, {"year"}, reach=30),
    "key": Kind({"random"}, {"mixed", "hash"}, reach=60),
    "vague_key": Kind(set(), {"random"}, reach=30),
    "recovery_phrase": Kind(set(), {"word_list"}, reach=60),
}
DIGITS = {"number", "year", "three_digits"}
CLAUSE_ENDS = {"stop", "pause", "conjunction", "setting"}
QUESTION = 200  # characters at the end of a message, in which it may ask for a secret
LOOK_BACK = 50  # characters before a cue
OVERLAP = 30  # characters read beyond the next cue, which may be part of a value: "my-password!"
COMPOUNDING = 7  # letters, from which a cue is no chance ending of another word

CUES = {cue: KINDS[kind] for kind, cues in LISTS["cues"].items() for cue in entries(cues)}
KIND_OF = {cue.replace(" ", ""): kind for cue, kind in CUES.items()}
CUE = re.compile(
    f"(?P<cue>{any_of(CUES, space='[ _-]?')})"
    rf"""(?:(?<=[{JOINED}])|(?=[\s{JOINED}:=>"'`\\\]),;。、—]|[.!?*]+(?!\w)|\Z))"""  # the word ends here
    r"""(?:\\?["'`]\]?(?![a-z]))?"""  # the closing quote of a setting's name
)
TOPIC = re.compile(rf" ?{any_of(entries(LISTS['topics']))}(?![a-z])")
QUALIFIER = re.compile(rf"{any_of(entries(LISTS['qualifiers']))}[ _-]?\Z")
# `self.password =`, `(password=` or a name in backticks, but not the `DB_PASSWORD=` of a .env file.
IN_CODE = re.compile(r"(?:[.(_\t]|[ ,] |const |let |var )[a-z_A-Z]*[a-z] ?=|[a-z]`:")
WORD_LIST = re.compile(r"\b[a-z]{3,8}(?:[,\s]{1,3}(?:\d\d?[.)] ?)?[a-z]{3,8}\b){11,26}")


class Cue(NamedTuple):
    kind: Kind
    start: int
    stop: int


def announced(text: str) -> Iterator[Range]:
    """Where the values of the text's own cues stand."""
    cues = _cues(text)
    for place, cue in enumerate(cues):
        previous = cues[place - 1].stop if place else 0
        following = cues[place + 1].start if place + 1 < len(cues) else len(text)
        before = read(text, max(previous, cue.start - LOOK_BACK), cue.start)[::-1]
        after = read(text, cue.stop, following + OVERLAP, min(cue.kind.reach, following - cue.stop))
        if "word_list" in cue.kind.stated:
            yield from _word_list(text, cue.stop, cue.kind.reach)
        elif IN_CODE.search(text, max(0, cue.start - 6), cue.stop + 2):  # only a literal counts: a word is a variable
            yield from _stated(after, (cue.kind.nearby | cue.kind.stated) - {"plain"})
        else:
            yield from _values_around(cue.kind, before, after)


def _values_around(kind: Kind, before: list[Word], after: list[Word]) -> list[Range]:
    """The values of one cue. On both sides of it, the nearest word comes first."""
    clause = {word.role for word in _clause(before) + _clause(after)}
    roles = kind.nearby | kind.stated
    if "door" in clause:
        roles -= DIGITS
    links = {"link", "sign", "to"} if "change" in clause else {"link", "sign"}

    found = _stated(after[:1], roles - {"plain"})  # "PIN 1984"
    found += _stated(_after_link(after, links), roles)  # "the password for the wifi is sunshine"
    found += _nearby(after, roles & kind.nearby, same_sentence=bool(found))  # "reset my password, went with Hunter2"
    if not found and not _clause(after):  # "sunshine is my password"
        found = _stated(_after_link(before, {"link"}), roles)
    if not found:  # "I use Hunter2 for my password there"
        found = _stated(_after_link(before, {"link", "preposition"}), roles & kind.nearby)
    return found


def answered(text: str, asked: str) -> list[Range]:
    """Where the value stands in an answer, if the message before ends by asking for a secret."""
    question = asked[-QUESTION:]
    cues = _cues(question)
    if not cues:
        return []
    kind, start, stop = cues[-1]
    before = read(question, 0, start)[::-1]
    after = read(question, stop, len(question))
    clause = {word.role for word in _clause(before) + _clause(after)}
    is_question = "request" in clause or "?" in folded(question[stop:]) or question.endswith(":")
    if not is_question or "door" in clause:
        return []
    if "word_list" in kind.stated:
        return _word_list(text, 0, kind.reach)
    words = read(text, 0, len(text), kind.reach)
    found = _nearby(words, kind.nearby, same_sentence=False)
    asks_for_value = "request" in clause or clause <= {"plain", "filler", "sign"}  # "What is …", or just "Password?"
    if found or not asks_for_value or len(text) > kind.reach:
        return found
    return _stated(list(dropwhile(lambda word: word.role in ("filler", "pause"), words)), kind.nearby | kind.stated)


def _cues(text: str) -> list[Cue]:
    plain = folded(text)
    cues = []
    for match in CUE.finditer(plain):
        start, stop = match.span()
        # "wlanpasswort" and "userPin" hold a cue, but "spin" holds none.
        after_hump = text[start].isupper() and text[start - 1].islower()
        is_word = starts_word(text, start) or after_hump or len(match["cue"]) >= COMPOUNDING
        if is_word and not QUALIFIER.search(plain, max(0, start - 20), start) and not TOPIC.match(plain, stop):
            cues.append(Cue(KIND_OF[re.sub("[ _-]", "", match["cue"])], start, stop))
    return cues


def _clause(words: list[Word]) -> list[Word]:
    return list(takewhile(lambda word: word.role not in CLAUSE_ENDS, words))


def _after_link(words: list[Word], links: Set[str]) -> list[Word]:
    """What follows the first link of the clause: the end of "for the guest network is sunshine"."""
    return next((words[place + 1 :] for place, word in enumerate(_clause(words)) if word.role in links), [])


def _stated(words: list[Word], roles: Set[str]) -> list[Range]:
    """The value that the words begin with, if it has one of these roles."""
    words = list(dropwhile(lambda word: word.role in ("filler", "link", "sign"), words))
    if words and words[0].role in (roles - {"plain"}) | {"masked"}:
        return [(words[0].start, words[0].stop)]
    phrase = list(takewhile(lambda word: word.role in {"plain", "remark", "figure", "mixed", *DIGITS}, words))
    # "correct horse battery staple" is a value, but "correct", "stored offline" and "12 chars" are remarks.
    count = Counter(word.role for word in phrase)
    if "plain" not in roles or count["plain"] <= count["remark"] or phrase[0].role == "figure":
        return []
    return [(min(word.start for word in phrase), max(word.stop for word in phrase))]


def _nearby(words: list[Word], roles: Set[str], same_sentence: bool) -> list[Range]:
    """The words with these roles in the first sentence, or else in the next, unless they name something else."""
    found: list[Range] = []
    owner = None  # a preposition as in "for my iPhone13", or a label as in "username is bob123"
    for word in words:
        if word.role == "stop":
            if found or same_sentence:
                break
            same_sentence = True
        if word.role == "door":
            roles -= DIGITS
        if word.role == "masked" or (word.role in roles and not owner):
            found.append((word.start, word.stop))
        if word.role in ("preposition", "label", "setting", "placeholder"):
            owner = owner or word.role
        elif word.role != "filler" and not (word.role in ("link", "sign") and owner != "preposition"):
            owner = None
    return found


def _word_list(text: str, start: int, reach: int) -> list[Range]:
    """A wallet's recovery phrase: twelve or more short words, with too few common ones to be a sentence."""
    run = WORD_LIST.search(text, start, start + reach + 400)
    if not run or run.start() > start + reach:
        return []
    words = run[0].split()
    return [] if sum(word in ROLES for word in words) > len(words) / 3 else [run.span()]
