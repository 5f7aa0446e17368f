"""A message's spans and keywords as bytes. They are stored, so that a large memory loads without being split again."""

from array import array
from typing import NamedTuple
from zlib import crc32

from windowseat.conversation import Role
from windowseat.language.stems import FUNCTION_WORDS, language_of
from windowseat.language.words import keywords, words
from windowseat.statements import run_ons
from windowseat.statements.split import split

SAMPLE = (
    "Dr. Who tried readFile's 3 puppies and I live in Köln. 备用钥匙。열쇠를 뒀더라? Лебёдку оставили.\n```x = 1```"
    '\n"Ahoy!" he said.'
    "\nwe got back from the coast last night what is a quick supper i have nothing in the fridge but eggs"
)


class Packed(NamedTuple):
    """One entry for each statement, and then the hashes of all their keywords."""

    starts: "array[int]"
    stops: "array[int]"
    opens: "array[int]"
    keyword_counts: "array[int]"
    keywords: "array[int]"


def keyword_hash(keyword: str) -> int:
    return crc32(keyword.encode())


def _numbers(text: str, role: Role) -> list[int]:
    spans = split(text, role)
    language = language_of(words(text[:2000])) or "english"
    hashes = [sorted(map(keyword_hash, keywords(text[span.start : span.stop], language))) for span in spans]
    places = [*(span.start for span in spans), *(span.stop for span in spans), *(int(span.opens) for span in spans)]
    return [len(spans), *places, *map(len, hashes), *(number for some in hashes for number in some)]


def _recipe() -> int:
    """A checksum that changes with what a statement or a keyword is."""
    rules = _numbers(SAMPLE, "user"), list(map(sorted, FUNCTION_WORDS.values()))
    return crc32(repr(rules).encode() + run_ons.WEIGHTS.read_bytes().strip())


RECIPE = _recipe()


def pack(text: str, role: Role) -> bytes:
    return array("I", [RECIPE, *_numbers(text, role)]).tobytes()


def is_current(packed: bytes) -> bool:
    return packed.startswith(array("I", [RECIPE]).tobytes())


def unpack(packed: bytes) -> Packed:
    numbers = array("I", packed)
    a, b, c, d = (2 + numbers[1] * column for column in (1, 2, 3, 4))
    return Packed(numbers[2:a], numbers[a:b], numbers[b:c], numbers[c:d], numbers[d:])
