"""Finds what users say about themselves, with no model. The patterns are in each language's file."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from windowseat.language import has, sentences, terms, without
from windowseat.language.cues import LANGUAGES, Language, Table
from windowseat.notes.speech import CODE_BLOCK, PASTED, asks
from windowseat.store import ItemKind

# Quotations, retrieved documents, and the *actions* of role-play.
NOT_THEIRS = re.compile(
    r'<(\w+)[^<>]*>.*?</\1>|["“「][^"“”「」]{12,}["”」]|^>[^\n]*|\*[^*\n]+\*|(?<=:)\n.*', re.DOTALL | re.MULTILINE
)
IN_CHARACTER = re.compile(r"(?:^|\s)\*[^*\n]+ [^*\n]+\*(?:\s|$)")
ROLE_PLAY = re.compile(  # once the user has said this, the rest of the chat is not about them
    r"(?:^|let['’]?s (?:\w+ ){0,2}|we(?:'re| are|'ll| will|'re going to) |want to )role[- ]?play"
    r"|\bstay in character|\blet['’]?s pretend"
    r"|\byou(?:'re| are) (?:a|the|my|our) (?:dm|gm|dungeon master|game master)\b"
    r"|(?:역할극|상황극|롤플레[이잉])[을를]? ?(?:하자|할래|해 ?보자|해 ?줘|시작)",
    re.IGNORECASE,
)
LONGEST = 200  # characters


@dataclass(frozen=True)
class Claim:
    kind: ItemKind
    slot: str
    text: str


def own_sentences(text: str) -> list[str]:
    """Of a long message, only the first and last lines are likely to be the user's own. "Suppose" ends them."""
    own = CODE_BLOCK.sub("\n", text).strip()
    if len(own) > PASTED:
        first, last = own.partition("\n")[0], own.rpartition("\n")[2]
        own = "\n".join(line for line in (first, last) if len(line) <= LONGEST and not line.endswith(":"))
    return list(takewhile(lambda line: not has("supposition", line), sentences(NOT_THEIRS.sub(" ", own))))


def pins_in(text: str) -> Iterator[Claim]:
    lines = sentences(CODE_BLOCK.sub("\n", text)) if len(text) <= PASTED else []
    outside_documents = NOT_THEIRS.sub(" ", text) if lines else ""
    for at, line in enumerate(lines):
        if has("pin", line) and not asks(line) and line[:10] in outside_documents:
            if not terms(gist(line)):  # "Remember this:" leads, and "기억해 줘" follows
                line = " ".join(lines[at : at + 2] if at + 1 < len(lines) else lines[max(at - 1, 0) :])
            if terms(gist(line)):
                yield Claim("pin", "", line)


def facts_in(text: str) -> Iterator[Claim]:
    if not IN_CHARACTER.search(text):
        yield from (claim for line in own_sentences(text) if not has("pin", line) for claim in _claims(line, "facts"))


def relationship_in(text: str) -> Iterator[Claim]:
    spoken = re.sub('["“”]', "", text)  # in role-play, what is quoted is what the user says
    return (claim for line in own_sentences(spoken) for claim in _claims(line, "relationship"))


def _claims(sentence: str, table: Table) -> Iterator[Claim]:
    plain, taken = sentence.replace("’", "'"), set()
    for language in LANGUAGES:
        for slot, pattern in language.slots[table].items():
            for match in pattern.finditer(plain):
                start, end = _clause(plain, match, language)
                text, lead = sentence[start:end].strip(" ,"), plain[start : match.start()]
                doubtful = asks(text) or has("hearsay", lead) or has("reported", plain[match.end() : end])
                if start not in taken and not doubtful and len(text) <= LONGEST:
                    taken.add(start)
                    which = match.groupdict().get("which")
                    name = f"{slot}:{which.lower().replace('ou', 'o')}" if which else slot
                    yield Claim("fact" if table == "facts" else "relationship", name, text)


def _clause(sentence: str, match: re.Match[str], language: Language) -> tuple[int, int]:
    start = max((edge.end() for edge in language.clause_start.finditer(sentence, 0, match.start() + 1)), default=0)
    end = language.clause_end.search(sentence, match.end())
    return min(start, match.start() + 1), end.start() if end else len(sentence)


def gist(text: str) -> str:
    """Without "Remember that"."""
    return without("pin", text) if has("pin", text) else text


def states(message: str, fact: str) -> bool:
    """One word may be a coincidence, and so may several that are sentences apart."""
    words = terms(gist(fact))
    if fact in message and (" " in fact or fact == message):
        return True
    return len(words) > 1 and any(words <= terms(line) for line in sentences(message))


def repeats_any(facts: Sequence[str]) -> Callable[[str], bool]:
    """A test for a passage that says one of these, and no more: "You live in Busan", but not "Jo lives in Busan"."""
    senses = {_sense(fact) for fact in facts}
    telling = [words for _, words in senses if len(words) > 1]

    def test(passage: str) -> bool:
        plain = passage.lower()
        if any(fact in passage for fact in facts):
            return True
        is_likely = any(all(word in plain for word in words) for words in telling)
        return is_likely and any(_sense(line) in senses and not asks(line) for line in sentences(passage))

    return test


def _sense(sentence: str) -> tuple[bool, frozenset[str]]:
    return has("negation", sentence), frozenset(terms(without("recollection", without("change", sentence))))


def value_of(text: str) -> set[str]:
    """The words that tell one value of a slot from another: "walnut" in "I'm allergic to walnuts"."""
    return terms(without("attitude", without("negation", without("change", text))))
