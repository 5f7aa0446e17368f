"""Cuts words down so that their inflections match: by Snowball's stemmers, and by a list of endings for Korean."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files

from Stemmer import Stemmer  # type: ignore[import-not-found]

FUNCTION_WORDS = {
    language: frozenset(words.split())
    for language, words in tomllib.loads(files(__package__).joinpath("function_words.toml").read_text("utf-8")).items()
}
LATIN = [language for language in FUNCTION_WORDS if language not in ("russian", "korean")]
LAST_LATIN = "\u024f"
BY_SCRIPT = {"\u03ff": "greek", "\u052f": "russian", "\u058f": "armenian", "\u06ff": "arabic", "\u097f": "hindi"}
OWN_LETTERS = {"turkish": "ğış", "german": "ßäöü", "spanish": "ñ", "portuguese": "ãõ", "polish": "ąęłńśż"}
BRITISH = re.compile(r"(?<=\w{3})our")  # colour, favourite

PARTICLE = re.compile(
    r"(?<=.)(?:(?:에서|에게|한테|으로|까지|부터|처럼|보다|이랑|에)[은는도만]?|[은는을를])$"
    r"|(?<=..)(?:[이가의도로와과만랑들]|로는)$"
)
SHORT_PARTICLE = re.compile(r"(?<=^.)[이가의도로와과만랑야]$")  # 배가 is 배, but 사과 is no 사
VERB_ENDING = re.compile(
    r"(?<=.)(?:[하해했되돼됐이였었았겠]*(?:습니다|습니까|[어아에예네세지나]요|더라|는데|거든|기로|어야|[어다])"
    r"|[하해했되돼됐]+[고기는던면서야자지요]?|[합됩입]니[다까]|이야|이고)$|(?<=..)[요야할한]$"
)

_SPEAKERS = {
    word: [name for name in LATIN if word in FUNCTION_WORDS[name]] for n in LATIN for word in FUNCTION_WORDS[n]
}


def language_of(words: Sequence[str]) -> str | None:
    """Which language in the Latin script has the most of these lower-case words, if any has one."""
    votes = [language for word in words if word in _SPEAKERS for language in _SPEAKERS[word]]
    if not (letters := "".join(words)).isascii():
        votes += (language for language, own in OWN_LETTERS.items() for letter in own if letter in letters)
    return max(LATIN, key=votes.count) if votes else None


@lru_cache(maxsize=1 << 16)
def stem(word: str, language: str) -> str:
    """Empty for a function word. `language` counts only for the Latin script."""
    if "가" <= word[0] <= "힣":
        root = PARTICLE.sub("", PARTICLE.sub("", VERB_ENDING.sub("", word)))
        return "" if FUNCTION_WORDS["korean"] & {word, root, SHORT_PARTICLE.sub("", root)} else root
    if word[0] > LAST_LATIN:
        language = next((name for last, name in BY_SCRIPT.items() if word[0] <= last), "")
        word = word.replace("ё", "е")
    if word in FUNCTION_WORDS.get(language, ()) or (len(word) == 1 and not word.isdigit()):
        return ""
    word = BRITISH.sub("or", word) if language == "english" else word
    return str(_stemmer(language).stemWord(word)) if language else word


def korean_parts(root: str) -> list[str]:
    """What else a stem may be: one syllable with its particle, or a compound of two nouns."""
    if len(root) == 4:
        return [root[:2], root[2:]]
    return [root[0]] if SHORT_PARTICLE.search(root) else []


@cache
def _stemmer(language: str) -> Stemmer:
    return Stemmer(language, 0)
