"""Finds passwords, keys and card numbers, and masks them.

Some secrets show by their form: a key with a known prefix, a card number, the password in a URL. The others are
announced by a cue, such as "password" or "비번". Each word near a cue gets a letter for its role, so that
"password for the wifi is Hunter2." reads `pfw=V.` after its cue, and one small grammar over those letters serves every
language. The less a value looks like a secret, the more plainly the sentence has to say that it is one.

Only a bounded stretch around each cue is read, so the time is in proportion to the text.
"""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from windowseat.language.folding import JOINED, any_of, folded
from windowseat.language.sentences import Range
from windowseat.language.stems import FUNCTION_WORDS

MASK = "•"
REACH = 120  # characters on each side of a cue, within which a value must begin
LONGEST_VALUE = 1000
COMPOUNDING = 7  # letters, from which a cue is no chance ending of another word

# The roles of listed words. Any other is `w` if it could be a password, `z` if it is code or a placeholder, else `x`.
LETTERS = {
    "link": "=",
    "ending": ",",
    "to": "t",
    "into": "i",
    "change": "c",
    "filler": "f",
    "preposition": "p",
    "conjunction": "&",
    "digit": "d",
    "door": "D",
    "other": "o",
    "topic": "r",
    "request": "?",
    "remark": "r",
}
PUNCTUATION = {"sign": "=", "stop": ".", "pause": ",", "name": "o"}
# The roles of what may be a value. The first that fits counts.
SHAPES = {
    "M": f".*{MASK}.*",  # masked before
    "Y": r"(?:19|20)\d\d",  # perhaps a year
    "n": r"\d\d?",
    "S": r"\d{3}",
    "N": r"\d{4,}[#*]?|\d(?:[-,]\d){3,}|\d\d(?:-\d\d)+",
    "x": r"[\W\d_]{1,3}|\d+[年년]|[\d.,:/%+-]+|\d+-?[a-z]+(?<![a-z]{5})|\d+-[a-z-]+",  # signs, dates and measures
    "H": r"[\da-f]{32,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}",  # a hash or a UUID, unless it is called a key
    "K": r"(?=.*\d[A-Za-z]+\d)\S{16,}|(?=(?:.*?[a-z][A-Z]){5})[\w+/=-]{16,}",  # long and random
    "V": r"(?=.*[^\W\d_])(?=.*(?:\d|[!@#$%^&*+?~].|[@#$%&]))\S{5,}|(?:\w[ -]){5,}\w",  # mixed, or spelled out
}
# What each kind of cue takes for its value.
VALUES = {
    "password": "[MVKHQNY]|[dnS]{3,}",
    "vague_password": "[MVKN]|(?<=^=)Q",
    "pin": "[MNY]|[dnS]{2,}",
    "security_code": "[MSNY]|[dn]{3,4}",
    "key": "[MVKH]",
    "vague_key": "[MK]",
}

_WORDS = tomllib.loads(files(__package__).joinpath("secret_words.toml").read_text("utf-8"))


def _entries(listed: str) -> list[str]:
    return [entry.strip() for entry in listed.split(",")]


CUES = {cue: kind for kind, cues in _WORDS["cues"].items() for cue in _entries(folded(cues))}
KINDS = {cue.replace(" ", ""): kind for cue, kind in CUES.items()}
ROLES = {folded(word): "x" for words in FUNCTION_WORDS.values() for word in words} | {
    word: LETTERS[role] for role in reversed(LETTERS) for word in _entries(folded(_WORDS["roles"][role]))
}
SOMETIMES_DIGITS = frozenset(_entries(_WORDS["sometimes_digits"]))

IS_JOINED = re.compile(f"[{JOINED}]").match
CUE = re.compile(
    f"(?P<cue>{any_of(CUES, space='[ _-]?')})"
    rf"""(?:(?<=[{JOINED}])|(?=[\s{JOINED}:=>"'`\\\]),;。、—]|[.!?*]+(?!\w)|\Z))"""
    r"""(?:\\?["'`]\]?(?![a-z])|\*+)?"""
)
TOPIC = re.compile(rf" ?{any_of(_entries(folded(_WORDS['roles']['topic'])))}(?![a-z])")
QUALIFIER = re.compile(rf"{any_of(_entries(_WORDS['roles']['qualifier']))}[ _-]?\Z")
TOKEN = re.compile(
    rf"""(?<![a-z\d])\\?(?:["'`“„「『‘]|«\s?|\*\*)
      (?P<quoted>[^\s,:;)\]}}+*"`][^\n"`]{{0,200}}?)(?<![\s\\])
      \\?(?:["'`”“」』]|\s?»|\*\*)(?![a-z\d])
    |(?P<sign>:=|[=-]>|[:=→]=*\**(?=[\s\\])|[:=→]=*|[-–—](?=\s))
    |(?P<stop>[.!?]+(?=[\s{JOINED}]|\Z)|[。\n])
    |(?P<pause>[,;、()])
    |{any_of(filter(IS_JOINED, ROLES))}|[{JOINED}]|\d+[年년]
    |(?P<name>[a-z_]+(?==[^=\s]))|[a-z_]+(?=:(?!//|\s|\Z))
    |(?<![\w-])(?:[a-z\d][ -]){{5,40}}[a-z\d](?![\w-])
    |(?:(?!&\w+=|[,;]\w+=)[^\s{JOINED}"`“”«»「」。、¿¡\\]){{1,{LONGEST_VALUE}}}(?<![.,;:?)'}}*])""",
    re.VERBOSE,
)
SHAPE = re.compile("|".join(f"(?P<{role}>{shape})" for role, shape in SHAPES.items()))
PLACEHOLDER = re.compile(
    r"[<\[{/~].*|[a-z]+(?:_[a-z]+){3,}|\$[{(].*|\$[A-Z_]+\d?|\$[a-z_]+|%\(?\w+[%)].*|%s|.*(?:\.\.\.|…|\*\*\*|://).*"
    r"|(?i:(?:your|insert|replace)[-_ ].*|.*(?:xxxx|placeholder|changeme|redacted|[-_ ]here).*)"
    r"|[A-Za-z_.]++\d{0,2}(?:\.[A-Za-z_]+)*[(\[].*|[A-Za-z_]\w*(?:\.[A-Za-z_]+)+|[A-Z]+(?:_[A-Z]+\d?)+"  # code
    r"|[\w.+-]+@[\w-]+(?:\.[a-z]+)+|(?i:(?:sha|aes|rsa|md|base|utf|oauth|argon|pbkdf|wpa|[her]s|erc|v)-?\d[\w.-]{0,4})"
)
INFLECTED = re.compile(r"\w{4,}(?:ed|ing|able|less|[ai]d[ao]|[ыи][им]|[еа]н|ть|ся)|\w+'\w+|\w+_\w*")
ASSIGNMENT = re.compile(r"(?:[.(_\t]|[ ,] |const |let |var )[a-z_A-Z]*[a-z] ?=")
RECOVERY_WORDS = re.compile(r"(?<![\w'])[a-z]{3,8}(?:[,\s]{1,3}(?:\d\d?[.)] ?)?[a-z]{3,8}(?![\w'])){11,26}")

PREFIXED_KEY = re.compile(any_of(_entries(_WORDS["key_prefixes"])) + r"[\w-]{16,}(?:\.[\w-]{6,})*", re.ASCII)
RANDOM = re.compile(r"\d[A-Za-z]+\d|[a-z][A-Z]+[a-z]{1,2}[A-Z]|[A-Z]\d[A-Z]|\d{8}|^A[KS]IA[A-Z\d]{16}$")
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:\s|\\n)*+"
    r"((?:(?:\s|\\[rn])*+(?:[\w+/=]{16,}+|[\w-]++: [^\n\\]*+|[\w+/=]++(?=(?:\s|\\[rn])*+(?:-----|=\w{4}\s))))++)"
)
URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}:([^\s/]{1,200})@[\w\[]")
CARD = re.compile(
    r"(?P<number>[2-6](?<![A-Za-z\d_./-].)\d{3}(?:\d{9,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5}))"
    r"(?![A-Za-z\d_]|[.-]\d)"
    r"(?:[ ,|]+(?:exp\w*[.:]? ?)?\d\d/\d{2,4}[ ,|]+(?P<code>\d{3,4})\b)?"
)


def secrets_in(text: str, asked: str = "") -> list[Range]:
    """Where the secret values stand, in order. `asked` is the message before, which may have asked for one."""
    found = [*_by_form(text), *_answered(text, asked)]
    if cues := _cues(text):
        found += _announced(text, cues)
    return _merged(span for span in found if text[span[0] : span[1]].strip(MASK)) if found else []


def masked(text: str, asked: str = "", known: Collection[str] = ()) -> str:
    """The text with a `MASK` for each character of its secrets, and of each repeat of a `known` one."""
    # A mask can change how its neighbours read, so this goes on until masking again would change nothing.
    while spans := secrets_in(text, asked) + _repeats(text, known):
        characters = list(text)
        for start, stop in spans:
            characters[start:stop] = MASK * (stop - start)
        text = "".join(characters)
    return text


def _repeats(text: str, known: Collection[str]) -> list[Range]:
    inside_word = rf"[^\W_{JOINED}]"
    return [
        match.span()
        for value in known
        if value in text and value.strip(MASK + " ")
        for match in re.finditer(f"(?<!{inside_word}){re.escape(value)}(?!{inside_word})", text)
    ]


def _merged(spans: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, stop in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return merged


def _by_form(text: str) -> Iterator[Range]:
    for key in PREFIXED_KEY.finditer(text):
        if not _continues_word(text, key.start()) and RANDOM.search(key[0]) and "EXAMPLE" not in key[0]:
            yield key.span()
    if "-----" in text:
        yield from (block.span(1) for block in PRIVATE_KEY.finditer(text))
    if "://" in text:
        yield from (url.span(1) for url in URL_PASSWORD.finditer(text) if not _is_placeholder(url[1]))
    for card in CARD.finditer(text):
        start = max(0, card.start() - REACH // 4)
        if _passes_luhn(card["number"]) and not re.search("o[^,.&]*$", _read(text, start, card.start()).roles):
            yield from (card.span(part) for part in ("number", "code") if card[part])


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _continues_word(text: str, at: int) -> bool:
    return at > 0 and text[at - 1].isalnum() and not IS_JOINED(text[at - 1]) and not IS_JOINED(text[at])


@dataclass(frozen=True)
class _Cue:
    kind: str
    start: int
    stop: int


@dataclass(frozen=True)
class _Reading:
    """A stretch of text as one letter for each word, and where each word stands."""

    roles: str
    spans: list[Range]

    def values(self, pattern: str) -> list[Range]:
        """Where the groups of a pattern over the roles stand in the text."""
        if not (match := re.match(pattern, self.roles)):
            return []
        groups = (match.span(number) for number, group in enumerate(match.groups(), 1) if group)
        return [(self.spans[first][0], self.spans[end - 1][1]) for first, end in groups]


def _cues(text: str) -> list[_Cue]:
    plain, cues = folded(text), []
    for match in CUE.finditer(plain):
        start, stop = match.span()
        # A long cue may end a compound, as in "wlanpasswort", and any may follow a hump, but "spin" holds no PIN.
        after_hump = text[start].isupper() and text[start - 1].islower()
        begins = not _continues_word(text, start) or after_hump or len(match["cue"]) >= COMPOUNDING
        is_other = QUALIFIER.search(plain, max(0, start - 20), start) or TOPIC.match(plain, match.end("cue"))
        if begins and not is_other:
            cues.append(_Cue(KINDS[re.sub("[ _-]", "", match["cue"])], start, stop))
    return cues


def _announced(text: str, cues: list[_Cue]) -> Iterator[Range]:
    """The values of the cues. What is read for one cue ends at the cues next to it."""
    previous = read_up_to = 0
    for cue, following in zip(cues, [*(cue.start for cue in cues[1:]), len(text)], strict=True):
        first, last = max(previous, cue.start - REACH), min(following, cue.stop + REACH)
        previous = cue.stop
        if cue.stop + REACH < read_up_to or (first, last) == (cue.start, cue.stop):  # inside a long word, or hemmed in
            continue
        if cue.kind == "recovery_phrase":
            yield from _recovery_phrase(text, cue.stop)
            continue
        before, after = _read(text, first, cue.start), _read(text, cue.stop, last, LONGEST_VALUE)
        read_up_to = after.spans[-1][1] if after.spans else 0
        in_code = bool(ASSIGNMENT.search(text, max(0, cue.start - 6), cue.stop + 2))
        yield from _values_around(cue.kind, before, after, takes_words=cue.kind == "password" and not in_code)


# The grammar's parts. In a sentence that tells of a change, "to" is a link `=` and "in" is a weak link `~`.
WHOSE = "(?:[fwxcrD]{0,4}|[fw]?p[fwxzpoDrdnVQY]{1,8}(?:&f?w)?)"  # "… for the guest network"
IS = "[=~][f=]{0,4}"
END = "(?=f*(?:[,.&]|=c|$))"
WORDS = "(?:w(?!r+(?![wdVNn]))|r(?=[wd]{2}))[wrdnSNYVDo]{0,11}"  # "correct horse battery", not "correct"


def _values_around(kind: str, before: _Reading, after: _Reading, takes_words: bool) -> list[Range]:
    lead, clause = re.split("[.,&]", before.roles)[-1], re.split("[.,&]", after.roles)[0]
    value = VALUES[kind]
    if "D" in lead[-5:] + clause.partition("=")[0]:
        value = f"(?![NYSdn])(?:{value})"
    links = str.maketrans("ti", "=~" if "c" in lead + after.roles.partition(".")[0] else "pp")
    after = _Reading(after.roles.translate(links), after.spans)
    return (
        _first(after, _patterns_after(value, takes_words))
        or before.values(f".*(?<![pot])({value}),?f?==?[fwxp]{{0,4}}$")  # "Hunter2 is my password"
        or (before.values("(?:.*[.,])?(w{1,6})=f[fw]{0,2}$") if takes_words and not clause.strip("f") else [])
    )


@cache
def _patterns_after(value: str, takes_words: bool) -> list[str]:
    """How a value follows its cue, from the plainest way to the loosest."""
    sure = f"(?!(?<=~)Y)({value})"
    again = f"(?:[,.&fxc]{{0,5}}[=~f][f=]{{0,3}}{sure})?"  # "… was Hunter2, but now it is Hunter3"
    words = f"({WORDS})(?:{END}|(?=p[^wQz]))" if takes_words else "(?!)"
    return [
        f"{WHOSE},?{IS}\\.{{0,2}}{sure}{again}",
        f"f*(?:,(?!Q))?{sure}{again}",
        f"{WHOSE}=[f=]{{0,4}}{words}(?:[,.&f]{{0,4}}=f*{words})?",
        f"{WHOSE}(?:=[fxrw]{{1,4}})?[,.&]{{1,2}}[fxc]{{0,4}}(?:{IS}|f){sure}",  # "I found my PIN. It's 4821"
        f"(?:,[^,.]{{1,6}},|[^,.&oz]{{1,8}})=f*(?=[MVK]){sure}",  # "The password I use for everything is Hunter2"
        f"(?:[fp]?[fwxc]{{0,8}}[wxc]f*)(?![YQSHdn])({value})(?:{END}|(?=[x=c]+(?:[,.]|$))){again}",  # with no verb
    ]


def _first(reading: _Reading, patterns: Iterable[str]) -> list[Range]:
    return next(filter(None, map(reading.values, patterns)), [])


def _answered(text: str, asked: str) -> list[Range]:
    """The value in a bare answer, if the message before ends by asking for a secret."""
    if not asked or not (cues := _cues(asked := asked[-2 * REACH :])):
        return []
    cue = cues[-1]
    before, after = _read(asked, 0, cue.start).roles, _read(asked, cue.stop, len(asked)).roles
    question = before.rpartition(".")[2] + after.partition(".")[0]
    is_request = "?" in question or bool(re.match("=", before.rpartition(".")[2]))
    if "D" in question or not (is_request or "?" in asked[cue.stop :] or not question.strip("fw=")):
        return []
    if cue.kind == "recovery_phrase":
        return _recovery_phrase(text, 0)
    patterns = [f"(?:[fxr?,.]{{0,8}}[f,.=]|[xrp]{{0,3}})[f=]{{0,3}}({VALUES[cue.kind]})(?=[fx=]*(?:[,.&]|$))"]
    if cue.kind == "password" and is_request and len(text) < REACH:
        patterns.insert(0, f"[f,.=]{{0,5}}({WORDS})(?:[f,.]*$|[,.].*[xf])")
    return _first(_read(text, 0, REACH, LONGEST_VALUE), patterns)


def _recovery_phrase(text: str, start: int) -> list[Range]:
    run = RECOVERY_WORDS.search(text, start, start + 4 * REACH)
    if not run or run.start() > start + REACH // 2:
        return []
    words = list(re.compile("[a-z]+").finditer(text, *run.span()))
    while len(words) % 3 and ROLES.get(words[0][0]):  # a phrase has 12, 15, … words, so this one leads up to it
        del words[0]
    is_prose = sum(ROLES.get(word[0], "w") in "xfp&=" for word in words) > len(words) // 4
    return [] if is_prose else [(words[0].start(), run.end())]


def _read(text: str, start: int, stop: int, overrun: int = 0) -> _Reading:
    """Reads the words that begin in a stretch. The last may run on for `overrun` characters."""
    piece = text[start : stop + overrun]
    roles, spans = "", list[Range]()
    for token in TOKEN.finditer(folded(piece)):
        if token.start() >= stop - start:
            break
        first, end = token.span("quoted" if token["quoted"] else 0)
        if "(" in token[0][1:] and piece[end : end + 1] == ")":
            end += 1
        role = _role(piece[first:end], token.lastgroup)
        if role == "Q" and token[0].startswith("**"):  # bold type is less of a sign than quotation marks
            role = "w"
        if role == "x" and IS_JOINED(token[0]) and spans and roles[-1] == "x" and spans[-1][1] == start + first:
            spans[-1] = spans[-1][0], start + end
            continue
        roles += "d" if token[0] in SOMETIMES_DIGITS and roles[-1:] == "d" else role
        spans.append((start + first, start + end))
    return _Reading(roles, spans)


def _role(word: str, group: str | None) -> str:
    if group in PUNCTUATION:
        return PUNCTUATION[group]
    plain = folded(word).rstrip("!")
    if not group and plain in ROLES:
        return ROLES[plain]
    if _is_placeholder(word):
        return "z"
    if shape := SHAPE.fullmatch(word if group or not plain.isdigit() else plain):
        return str(shape.lastgroup)
    if group:
        return "Q" if any(part not in ROLES for part in plain.split()) else "x"
    if INFLECTED.fullmatch(plain):
        return "r"
    return "w" if plain[:1].isalpha() and not IS_JOINED(plain) else "x"


def _is_placeholder(word: str) -> bool:
    """Whether it only stands for a secret, like `<token>`, or speaks of one, like `newPassword`."""
    is_words = re.fullmatch(r"[^\W\d]+(?:[ -][^\W\d]+)*\.?", word)
    is_compound = word.isalpha() and word.islower() and word not in KINDS  # "mypassword" may well be one
    return bool(PLACEHOLDER.fullmatch(word) or (is_words and not is_compound and _cues(word)))
