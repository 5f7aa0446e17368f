"""Sentences, terms and identifiers, in any script."""

import re
import textwrap
import unicodedata

from windowseat.language.cues import STOPWORDS

LONGEST_SENTENCE = 280
SENTENCE_END = re.compile(
    r"(?<=[.!?…।؟])(?<!\b[A-Z]\.)(?<!\b[A-Z][rst]\.)(?<!\bMrs\.)(?<!\.[a-z]\.)(?<!\bvs\.)\s+"  # not after Dr. or e.g.
    r"|(?<=[。！？])|(?<=[ㅋㅎㅠㅜ;~]{2}) +|\n\s*"
)
LONE_SURROGATE = re.compile("[\ud800-\udfff]")
HANGUL = re.compile(r"[가-힣]+")
PARTICLE = re.compile(r"(?<=.)(?:에서|에게|한테|으로|이랑|이야|[은는이가을를에의도로와과만랑야요])$")
WRAPPED = re.compile(r"(?<=[^\n]{59}[a-z,])\r?\n(?=[a-z]+ )")  # a line that was broken to fit a margin
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
WORD = re.compile(r"([가-힣]+)|([\u3040-\u30ff\u4e00-\u9fff]+)|([^\W_가-힣\u3040-\u30ff\u4e00-\u9fff]+)")
ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|e|y|(?<!s)s)$")
CODE_WORD = re.compile(r"[\w./@:#+~-]{4,}", re.ASCII)
IDENTIFIER = re.compile(
    r"[A-Za-z].*\d|\d.*[A-Z].*[A-Z\d]|\d{5}|\d[-/]\d+[-/]\d|\w[_@]\w|\w\w\.[a-z]\w|/\w+/|\d\.\d+\.\d"
)


def well_formed(text: str) -> str:
    """JavaScript clients can send half an emoji, which has no UTF-8 form."""
    return LONE_SURROGATE.sub("\ufffd", text)


def sentences(text: str) -> list[str]:
    """Pieces of `text`, verbatim but for no-break spaces. One that runs on without a full stop is cut between words."""
    pieces = (piece.strip() for piece in SENTENCE_END.split(WRAPPED.sub(" ", text.replace("\xa0", " "))))
    return [part for piece in pieces if piece for part in _wrapped(piece)]


def _wrapped(piece: str) -> list[str]:
    if len(piece) <= LONGEST_SENTENCE:
        return [piece]
    return textwrap.wrap(piece, LONGEST_SENTENCE, expand_tabs=False, replace_whitespace=False, break_on_hyphens=False)


def terms(text: str) -> set[str]:
    """The words that carry meaning, cut down so that their inflections match."""
    found: set[str] = set()
    for hangul, unspaced, word in WORD.findall(HUMP.sub(" ", unicodedata.normalize("NFKC", text)).lower()):
        if hangul:
            found.add(hangul[:2])  # particles and endings follow the stem
        elif unspaced:
            found.update(unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1)))
        elif word not in STOPWORDS and (len(word) > 1 or word.isdigit()):
            found.add(ENDING.sub("", word))
    return found - STOPWORDS


def keywords(text: str) -> set[str]:
    """Terms for search. Korean compounds and one-syllable nouns hide inside words, so their parts count too."""
    found = terms(text)
    for word in HANGUL.findall(unicodedata.normalize("NFC", text)):
        stem = PARTICLE.sub("", word)
        found.update(stem[at : at + 2] for at in range(max(len(stem) - 1, 1)))
    return found - STOPWORDS


def identifiers(text: str) -> list[str]:
    """Ids, dates, paths, addresses and versions: what is useless unless it is copied exactly."""
    words = (word.lstrip(".@:#+-").rstrip("_./@:#+~-") for word in CODE_WORD.findall(text))
    return [word for word in words if 4 <= len(word) <= 100 and IDENTIFIER.search(word)]
