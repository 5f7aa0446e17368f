"""Terms, keywords and identifiers."""

import re
import unicodedata
from functools import lru_cache

from windowseat.language.stems import LATIN, korean_parts, language_of, stem

LONE_SURROGATE = re.compile("[\ud800-\udfff]")
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"  # Thai, kana and Han
WORD = re.compile(rf"[가-힣]+|[{UNSPACED}]+|[\u0900-\u0963\u0970-\u0dff]+|[^\W_가-힣{UNSPACED}]+")
HAS_UNSPACED = re.compile(f"[{UNSPACED}]").search
CODE_WORD = re.compile(r"[\w./@:#+~-]{4,}", re.ASCII)
IDENTIFIER = re.compile(
    r"[A-Za-z].*\d|\d.*[A-Z].*[A-Z\d]|\d{5}|\d[-/]\d+[-/]\d|\w[_@]\w|\w\w\.[a-z]\w|/\w+/|\d\.\d+\.\d"
)
LONGEST_WORD = 64
SHORT = 300  # characters, as of a statement, whose terms are asked for again and again


def well_formed(text: str) -> str:
    """JavaScript clients can send half an emoji, which has no UTF-8 form."""
    return LONE_SURROGATE.sub("\ufffd", text)


def words(text: str) -> list[str]:
    """In lower case. A script without spaces gives each pair of characters."""
    plain = HUMP.sub(" ", unicodedata.normalize("NFKC", text)).replace("İ", "i").lower()
    found = WORD.findall(plain)
    if HAS_UNSPACED(plain):
        found = [part for word in found for part in (_pairs(word) if HAS_UNSPACED(word) else (word,))]
    return [word[:LONGEST_WORD] for word in found]


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(max(len(run) - 1, 1))]


def terms(text: str, language: str | None = None) -> frozenset[str]:
    """The stems of the words that carry meaning."""
    return _short_terms(text, language) if len(text) <= SHORT else frozenset(terms_in_order(text, language))


@lru_cache(maxsize=4096)
def _short_terms(text: str, language: str | None) -> frozenset[str]:
    return frozenset(terms_in_order(text, language))


def terms_in_order(text: str, language: str | None = None) -> list[str]:
    found = words(text)
    language = language or language_of(found) or "english"
    return [term for word in found if (term := stem(word, language))]


def keywords(text: str, language: str | None = None) -> frozenset[str]:
    """The terms under which a text is found."""
    found = terms(text, language)
    return found if text.isascii() else found.union(*(korean_parts(term) for term in found if "가" <= term[0] <= "힣"))


def query_terms(text: str) -> list[frozenset[str]]:
    """For each word, the keywords that match it. A few words do not prove their language, so each is tried."""
    found = words(text)
    likely = language_of(found)
    own = likely or "english"
    tried = ["english"] if likely == "english" else LATIN
    meaningful = [word for word in found if stem(word, own)]
    stems = [
        frozenset({stem(word, language) for language in tried} - {""} | keywords(word, own)) for word in meaningful
    ]
    return list(dict.fromkeys(stems))


def identifiers(text: str) -> list[str]:
    """Ids, dates, paths, addresses and versions: what is useless unless it is copied exactly."""
    found = (word.lstrip(".@:#+-").rstrip("_./@:#+~-") for word in CODE_WORD.findall(text) if not word.isalpha())
    return [word for word in found if 4 <= len(word) <= 100 and IDENTIFIER.search(word)]
