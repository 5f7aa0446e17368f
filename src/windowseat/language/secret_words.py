"""Splits text into words and gives each a role: by the lists in `secret_words.toml`, or else by its shape."""

import re
import tomllib
from importlib.resources import files
from typing import NamedTuple

from windowseat.language.folding import JOINED, any_of, entries, folded
from windowseat.language.stems import FUNCTION_WORDS

MASK = "•"
LONGEST_WORD = 1000
LETTER_OR_DIGIT = rf"[^\W_{JOINED}]"  # of a script that puts spaces between its words

LISTS = tomllib.loads(files(__package__).joinpath("secret_words.toml").read_text("utf-8"))
KEY_PREFIXES = LISTS["key_prefixes"].split()
ROLES = {folded(word): "prose" for words in FUNCTION_WORDS.values() for word in words}
ROLES |= {word: role for role, words in LISTS["roles"].items() for word in entries(words)}

DIGIT = rf"(?:{any_of(entries(LISTS['digits']))}|\d\d?)(?!{LETTER_OR_DIGIT})"
WORD = re.compile(
    rf"""(?<![a-z\d])\\?["'`“„«「『‘]\ ??(?P<quoted>[^\s,:;)\]}}+*"`][^\n"`]{{0,200}}?)\ ?\\?["'`”“»」』’](?![a-z\d])
    |(?P<sign>[:=→][=>]*|->|[-–—](?=\s))
    |(?P<stop>[.!?]+(?=[\s{JOINED}]|\Z)|[。\n])
    |(?P<pause>[,;、()])
    |(?P<setting>[a-z_]+(?=\ ?=[^=]))                       # timeout=30
    |(?P<label>(?<=\n)\ *[a-z_]+(?=:))                      # port: 5432
    |(?P<number>{DIGIT}(?:[ ,-]{{0,2}}{DIGIT}){{2,20}})     # four eight one one
    |(?P<mixed>(?:[a-z\d][ -]){{5,40}}[a-z\d]\b)            # h u n t e r 2
    |{any_of(word for word in ROLES if re.match(f"[{JOINED}]", word))}|[{JOINED}]
    |(?!\*)(?:(?![&,;]\w+=)[^\s{JOINED}"`“”«»「」。、¿¡\\]){{1,{LONGEST_WORD}}}(?<![.,;:?)'}}*])""",
    re.VERBOSE,
)
PLACEHOLDER = re.compile(
    r"""[<\[{/~].+ | .*(?:\.\.\.|…|\*\*\*|://).*                    # <token>, sk-..., a path or a URL
    |\$[{(].* | \$[A-Z_]+\d? | \$[a-z_]+ | %\(?\w+[%)].* | %s      # a variable of a shell or a template
    |(?i:(?:your|insert|replace)[-_ ].* | .*(?:xxxx|placeholder|changeme|redacted|[-_ ]here).*)
    |(?i:(?:[a-z_]+_)?(?:password|passwd|pass|pwd|token)) | [a-z]+(?:Password|Token)
    |[A-Za-z_.@]++\d{0,2}(?:\.[A-Za-z_]+)*[(\[].*                   # a call or a lookup
    |[A-Za-z_]\w*(?:\.[A-Za-z_]+)+ | [A-Z]+(?:_[A-Z]+\d?)+ | [a-z_]+=\w+  # an attribute, a constant, an argument
    |[\w.+-]+@[\w-]+(?:\.[a-z]+)+                                  # an email address
    |(?i:(?:sha|aes|rsa|md|base|utf|oauth|argon|pbkdf|wpa|[her]s|v)-?\d[\w.:-]{0,7})  # SHA256
    |.*==\d.*                                                      # flask==3.0""",
    re.VERBOSE,
)
# The roles of the words that no list holds. The first that fits counts.
SHAPES = {
    "masked": re.compile(f".*{MASK}.*"),
    "placeholder": PLACEHOLDER,
    "year": re.compile(r"(?:19|20)\d\d"),
    "three_digits": re.compile(r"\d{3}"),
    "number": re.compile(r"\d{4,}[#*!]?|\d\d[ -]\d\d"),
    "figure": re.compile(
        r"[\d.,:/%+-]+|\d+[a-z]{1,2}|\d{1,3}[a-z]{3,4}|\d+-[a-z-]+"
    ),  # 12.03.2024, 100ms, 16-character
    "hash": re.compile(r"[\da-f-]{32,}"),
    "random": re.compile(r"(?=.*\d[A-Za-z]+\d)\S{16,}|(?=(?:.*?[a-z][A-Z]){5})[\w+/=-]{16,}"),
    "mixed": re.compile(r"(?=.*[^\W\d_])(?=.*(?:\d|[!^*+?~].|[@#$%&]))\S{5,}"),  # letters, with digits or symbols
    "remark": re.compile(rf"\w{{4,}}{any_of(entries(LISTS['remark_endings']))}|\w+['_]\w*"),
    "plain": re.compile(rf"(?![{JOINED}])[^\W\d_]\S*"),
}


class Word(NamedTuple):
    role: str
    start: int
    stop: int


def read(text: str, start: int, stop: int, reach: int = LONGEST_WORD) -> list[Word]:
    """The words between `start` and `stop` that begin within `reach` characters."""
    words = []
    for match in WORD.finditer(folded(text[start : min(stop, start + reach + LONGEST_WORD)])):
        if match.start() >= reach:
            break
        first, end = (start + at for at in match.span(match.lastgroup or 0))
        if "(" in match[0][1:] and text.startswith(")", end):  # this bracket closes the word's own
            end += 1
        words.append(Word(_role(text[first:end], match.lastgroup), first, end))
    return words


def _role(word: str, group: str | None) -> str:
    if group not in (None, "quoted"):
        return str(group)
    listed = ROLES.get(folded(word).rstrip("!"))
    role = listed or next((role for role, shape in SHAPES.items() if shape.fullmatch(word)), "prose")
    return "quoted" if group and not listed and role in ("plain", "remark", "prose") else role


def starts_word(text: str, at: int) -> bool:
    return at == 0 or not re.match(LETTER_OR_DIGIT * 2, text[at - 1 : at + 1])
