"""Finds the days that a question is about: "yesterday", "3주 전", "la semaine dernière".

The names of months, weekdays and units come from CLDR, through Babel, and the small words between them from
`period_words.toml`. Each word gets a letter for its role, so that "two weeks ago" and "2주 전" both read `NUA`,
and one table of rules over those letters serves every language.
"""

import re
import tomllib
from calendar import monthrange
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from windowseat.language.folding import JOINED, any_of, folded
from windowseat.language.stems import FUNCTION_WORDS

Period = tuple[date, date]

DAY, WEEKEND, WEEK, MONTH, YEAR = 1, 2, 7, 30, 365  # a unit is known by its days
UNITS = {"day": DAY, "week": WEEK, "month": MONTH, "year": YEAR}
SATURDAY = 5
OWN_SCRIPT = ("russian", "korean", "japanese", "chinese")  # so their words are never another language's


class Word(NamedTuple):
    role: str
    value: int = 0
    spread: int = 0  # how far beyond its value a vague word may reach


# Besides these: `N` a number, `Y` a year, `W` a weekday, `M` a month, and `m` what may be a month.
MEANINGS = {
    "today": Word("D", 0),
    "yesterday": Word("D", 1),
    "last_night": Word("D", 0, spread=1),  # it went on past midnight
    "day_before": Word("D", 2),
    **{name: Word("U", days) for name, days in UNITS.items()},
    "weekend": Word("E", WEEKEND),
    "this": Word("T"),
    "last": Word("L"),
    "past": Word("P"),
    "next": Word("X"),
    "ago": Word("A"),
    "in": Word("I"),
    "since": Word("S"),
    "couple": Word("n", 2, spread=1),  # `n` is a number in words
    "few": Word("n", 2, spread=4),
    "will": Word("F"),
    "filler": Word(""),
}
Phrase = dict[str, Word]  # by role

YEAR_FIRST = re.compile(r"(?<![\w./-])((?:19|20)\d\d)[-/.] ?(\d\d?)[-/.] ?(\d\d?)(?!\d|\.\d)", re.ASCII)
YEAR_LAST = re.compile(r"(?<![\w./-])(\d\d?)([-/.])(\d\d?)\2((?:19|20)\d\d)(?!\d|\.\d)", re.ASCII)
LETTER = rf"[^\W\d_{JOINED}]"
BETWEEN_WORDS = re.compile(r"[\s,.'-]*")


def period_in(text: str, today: date) -> Period | None:
    """The first and the last day of the first period in the text that has begun. It ends today at the latest."""
    text = folded(text)
    readings = _likely_readings(text)
    periods = [
        *_written_dates(text, month_first=readings[0][0] == "english"),
        *(period for _, words in readings for period in _periods(words, today)),
    ]
    return next(((first, min(last, today)) for first, last in periods if first <= today), None)


def _written_dates(text: str, month_first: bool) -> Iterator[Period]:
    candidates = YEAR_FIRST.findall(text)
    for one, separator, other, year in YEAR_LAST.findall(text):
        orders = [(year, one, other), (year, other, one)]
        candidates += orders if month_first and separator != "." else reversed(orders)
    for year, month, day in candidates:
        with suppress(ValueError):
            found = date(int(year), int(month), int(day))
            yield found, found
            return


def _periods(words: list[Word], today: date) -> Iterator[Period]:
    roles = "".join(word.role for word in words)
    looks_ahead = "F" in roles
    for match in PHRASE.finditer(roles):
        phrase = {word.role.upper(): word for word in words[match.start() : match.end()]}
        rule = RULES[int(match.lastindex or 0) - 1][1]
        if looks_ahead and rule in (_month, _weekday, _weekend) and phrase.keys().isdisjoint("LPY"):
            continue
        with suppress(ValueError, OverflowError):  # the 30th of February, or a time before the calendar
            if period := rule(phrase, today):
                is_open = "S" in roles[max(0, match.start() - 1) : match.start() + 1]
                yield period[0], today if is_open else period[1]


def _days_ago(today: date, most: int, least: int) -> Period:
    return today - timedelta(most), today - timedelta(max(least, 0))


def _none(phrase: Phrase, today: date) -> None:
    return None


def _named_day(phrase: Phrase, today: date) -> Period:
    return _days_ago(today, phrase["D"].value + phrase["D"].spread, phrase["D"].value)


def _ago(phrase: Phrase, today: date) -> Period:
    """Any day that rounds to so many units ago."""
    count, unit = phrase["N"], phrase["U"].value
    return _days_ago(today, (count.value + count.spread) * unit + unit // 2, count.value * unit - unit // 2)


def _up_to_today(phrase: Phrase, today: date) -> Period | None:
    if "N" not in phrase and phrase["U"].value == DAY:  # "the last day of school"
        return None
    count = phrase.get("N", Word("N", 1))
    return _days_ago(today, (count.value + count.spread) * phrase["U"].value, 0)


def _this_or_last(phrase: Phrase, today: date) -> Period | None:
    unit = phrase["U"].value
    starts = {WEEK: today - timedelta(today.weekday()), MONTH: today.replace(day=1), YEAR: date(today.year, 1, 1)}
    if unit not in starts:
        return None
    if "T" in phrase:
        return starts[unit], today
    if unit == WEEK:  # the week before this one, or the last seven days
        return starts[WEEK] - timedelta(WEEK), today
    end = starts[unit] - timedelta(1)
    return end.replace(day=1, month=end.month if unit == MONTH else 1), end


def _weekend(phrase: Phrase, today: date) -> Period | None:
    since_saturday = (today.weekday() - SATURDAY) % WEEK
    if "T" in phrase and since_saturday > 3:  # from Wednesday on, "this weekend" is the coming one
        return None
    if since_saturday < WEEKEND and not phrase.keys().isdisjoint("LP"):
        since_saturday += WEEK
    return _days_ago(today, since_saturday, since_saturday - 1)


def _weekday(phrase: Phrase, today: date) -> Period:
    back = today.weekday() - phrase["W"].value
    if "T" not in phrase:
        back = back + WEEK if "U" in phrase else back % WEEK or WEEK
    return today - timedelta(back), today - timedelta(back)


def _month(phrase: Phrase, today: date) -> Period:
    """A month or one day of it. With no year, it is the latest."""
    month, day = phrase["M"].value, phrase["N"].value if "N" in phrase else None
    if "Y" in phrase:
        year = phrase["Y"].value
    elif "T" in phrase:
        year = today.year
    elif "L" in phrase and (month == today.month or YEAR in (word.value for word in phrase.values())):
        year = today.year - 1
    else:
        year = today.year - ((month, day or 1) > (today.month, today.day))
    if day is not None:
        return date(year, month, day), date(year, month, day)
    return date(year, month, 1), date(year, month, monthrange(year, month)[1])


def _year(phrase: Phrase, today: date) -> Period:
    return date(phrase["Y"].value, 1, 1), date(phrase["Y"].value, 12, 31)


# The leftmost phrase counts, by the first rule that fits it.
RULES: list[tuple[str, Callable[[Phrase, date], Period | None]]] = [
    ("[WMm]?I?(?:X[Nn]?U?[UEWMm]|UX)[WM]?|[EWMm]X|n[EW]", _none),  # "next Monday", "a weekend"
    ("D", _named_day),
    ("[LP][Nn]U(?!A)|[Nn]PU|[Nn]UP", _up_to_today),
    ("A[Nn]U|[Nn]U[AL]", _ago),
    ("(?:YU?|[LT]U)[Mm]N?|W?I?N?[Mm]N?(?:U?Y|I?[LT]U|U[LT])", _month),  # with its year
    ("W?I?(?:N[Mm]|[Mm]N)|M[nN](?=U)|[LP][Mm]|[Mm]L|TM|[ISU]m(?![NY]|I?[LT]U|U[LT])|mU|M", _month),
    ("[LT]UI?W|WI?[LT]U|WU[LT]|[LPT]W|W[LT]?", _weekday),
    ("[LPT]E|E[LT]?", _weekend),
    ("PU|UP", _up_to_today),
    ("[LT]U|U[LT]", _this_or_last),
    ("[IS]Y(?!U?[Mm])|YU", _year),
]
PHRASE = re.compile("|".join(f"({pattern})" for pattern, _ in RULES))


@dataclass(frozen=True)
class Vocabulary:
    """How one language speaks of time."""

    meanings: dict[str, Word]
    pattern: re.Pattern[str]
    rewrites: list[tuple[re.Pattern[str], str]]
    function_words: frozenset[str]

    def read(self, text: str) -> list[Word]:
        """The words of time in a folded text, with a blank role wherever anything else parts them."""
        for idiom, regular in self.rewrites:
            text = idiom.sub(regular, text)
        words, end = list[Word](), 0
        for match in self.pattern.finditer(text):
            if words and not BETWEEN_WORDS.fullmatch(text, end, match.start()):
                words.append(Word(" "))
            word, end = self.meanings[_key(match["word"])] if match["word"] else _number(match[0]), match.end()
            if words and word.role == words[-1].role == "n":
                words[-1] = _compound(words[-1], word)
            elif word.role:
                words.append(word)
        return words


def _number(digits: str) -> Word:
    if re.fullmatch(r"(?:19|20)\d\d", digits):
        return Word("Y", int(digits))
    return Word("N", int(digits)) if digits.isdecimal() and len(digits) < 4 else Word(" ")


def _compound(first: Word, second: Word) -> Word:
    """The number in "twenty-one", "二十" or "a few"."""
    if first.value >= 10:
        return Word("n", first.value + second.value)
    return Word("n", first.value * 10) if second.value == 10 else second


def _likely_readings(text: str) -> list[tuple[str, list[Word]]]:
    """The text as each language reads it that knows enough of its words: "hier" is yesterday only in French."""
    typed = re.findall(f"{LETTER}+", text)
    readings = {name: vocabulary.read(text) for name, vocabulary in _vocabularies().items()}
    known = {
        name: sum(word in vocabulary.function_words for word in typed)
        + sum(word.role not in " NY" for word in readings[name])
        for name, vocabulary in _vocabularies().items()
    }
    ranked = sorted(readings, key=known.__getitem__, reverse=True)
    return [(name, readings[name]) for name in ranked if name in OWN_SCRIPT or 2 * known[name] > known[ranked[0]]]


@cache
def _vocabularies() -> dict[str, Vocabulary]:
    tables = tomllib.loads(files(__package__).joinpath("period_words.toml").read_text("utf-8"))
    doubtful = set(_entries(tables.pop("doubtful")))
    return {name: _vocabulary(name, table, doubtful) for name, table in tables.items()}


def _vocabulary(language: str, table: dict[str, Any], doubtful: set[str]) -> Vocabulary:
    meanings = dict(_from_cldr(table["locale"]))
    meanings |= {name: word._replace(role="m") for name, word in meanings.items() if name in doubtful}
    in_order = [("numbers", "n", 1, 1), ("tens", "n", 20, 10), ("months", "M", 1, 1), ("weekdays", "W", 0, 1)]
    for key, role, first, step in in_order:
        for place, forms in enumerate(_entries(table.get(key, ""))):
            meanings |= {form: Word(role, first + place * step) for form in forms.split("|")}
    for key, word in MEANINGS.items():
        meanings |= dict.fromkeys(_entries(table.get(key, "")), word)

    listed, endings = any_of(meanings, space=r"[\s-]?"), any_of(_entries(table.get("endings", "")))
    if language in ("japanese", "chinese"):
        pattern = f"(?P<word>{listed})"
    elif language == "korean":  # a particle or another word of time may be attached, but "지난 주제" names no week
        pattern = f"(?P<word>{listed})(?=[^가-힣]|$|{endings}|{listed})"
    else:
        pattern = f"(?:(?<!{LETTER})|(?='))(?P<word>{listed})(?:{endings})?(?!{LETTER})"
    return Vocabulary(
        meanings={_key(name): word for name, word in meanings.items()},
        pattern=re.compile(rf"{pattern}|\d+(?:[.:]\d+)*(?:s\b)?"),
        rewrites=[(re.compile(idiom), regular) for idiom, regular in table.get("rewrite", {}).items()],
        function_words=frozenset(map(folded, FUNCTION_WORDS.get(language, ()))),
    )


def _from_cldr(locale: str) -> Iterator[tuple[str, Word]]:
    from babel.dates import get_day_names, get_month_names  # too slow to load at every start
    from babel.units import format_unit

    for number, name in get_month_names("abbreviated", locale=locale).items():
        yield _name(name), Word("M" if name[0].isdigit() else "m", number)
    for context in ("format", "stand-alone"):
        for number, name in get_month_names("wide", context, locale).items():
            yield _name(name), Word("M", number)
    for number, name in get_day_names("wide", locale=locale).items():
        yield _name(name), Word("W", number)
    for unit, days in UNITS.items():
        for count in (1, 2, 5):  # one of each plural form
            yield _name(format_unit(count, f"duration-{unit}", locale=locale).replace(str(count), "")), Word("U", days)


def _name(name: str) -> str:
    return folded(name).replace("-", " ").strip(" .")


def _entries(listed: str) -> list[str]:
    return [entry.strip() for entry in folded(listed).split(",") if entry]


def _key(word: str) -> str:
    return re.sub(r"[\s-]", "", word)
