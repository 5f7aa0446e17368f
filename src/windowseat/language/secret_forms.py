"""Finds the secrets that show by their form: service keys, private keys, passwords in URLs and card numbers."""

import re
from collections.abc import Iterator

from windowseat.language.folding import any_of
from windowseat.language.secret_words import KEY_PREFIXES, PLACEHOLDER, read, starts_word
from windowseat.language.sentences import Range

SERVICE_KEY = re.compile(any_of(KEY_PREFIXES) + r"[\w-]{16,}(?:\.[\w-]{6,})*", re.ASCII)
UNLIKE_A_NAME = re.compile(r"\d[A-Za-z]+\d|[a-z][A-Z]+[a-z]{1,2}[A-Z]|[A-Z]\d[A-Z]|\d{8}|^[A-Z\d]{20}$")
BREAK = r"(?:\s|\\[rn])*+"  # between two lines, also inside a JSON string
PRIVATE_KEY = re.compile(
    rf"""-----BEGIN[A-Z ]{{1,20}}PRIVATE\ KEY[A-Z ]{{0,6}}-----{BREAK}
    ((?:{BREAK}(?:
        [\w+/=]{{16,}}+                           # a full line
        |[\w-]++:\ [^\n\\]*+                      # a header
        |[\w+/=]++(?={BREAK}(?:-----|=\w{{4}}\s)) # the last line
    ))++)""",
    re.VERBOSE,
)
URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}:([^\s/]{1,200})@[\w\[]")
CARD = re.compile(
    r"""(?P<number>[2-6](?<![A-Za-z\d_./-].)\d{3}(?:\d{9,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5}))
    (?![A-Za-z\d_]|[.-]\d)                                             # not part of a longer identifier
    (?:[ ,|]+(?:exp\w*[.:]?\ ?)?\d\d/\d{2,4}[ ,|]+(?P<code>\d{3,4})\b)? # the expiry date and the security code""",
    re.VERBOSE,
)


def known_by_form(text: str) -> Iterator[Range]:
    """Where such secrets stand in the text."""
    for key in SERVICE_KEY.finditer(text):
        if starts_word(text, key.start()) and UNLIKE_A_NAME.search(key[0]) and "EXAMPLE" not in key[0]:
            yield key.span()
    for block in PRIVATE_KEY.finditer(text):
        yield block.span(1)
    for url in URL_PASSWORD.finditer(text):
        if not PLACEHOLDER.fullmatch(url[1]):
            yield url.span(1)
    for card in CARD.finditer(text):
        if _passes_luhn(card["number"]) and not _is_other_number(text, card):
            yield from (card.span(part) for part in ("number", "code") if card[part])


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_other_number(text: str, card: re.Match[str]) -> bool:
    """Whether it follows a label such as "order": one long number in ten passes Luhn's check by chance."""
    lead = read(text, max(0, card.start() - 20), card.start())
    return card["number"].isdigit() and any(word.role == "label" for word in lead)
