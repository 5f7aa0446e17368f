"""Finds the days that a question is about: "yesterday", "3주 전", "la semaine dernière".

The names of months, weekdays and units come from CLDR, through Babel, and the small words between them from
`period_words.toml`. Each word gets a role, so that "2 weeks ago" and "2주 전" both read `number unit ago`, and one
table of rules over those roles serves every language.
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
from itertools import accumulate
from typing import Any, NamedTuple

from windowseat.language.composed import composed
from windowseat.language.folding import JOINED, any_of, entries, folded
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


# What the lists in `period_words.toml` mean. The other roles are `number` (in digits), `spelled` (a number in words),
# `year`, `weekday`, `month`, `maybe_month` ("May", "mar") and `gap` (anything that is no word of time).
MEANINGS = {
    "today": Word("named_day", 0),
    "yesterday": Word("named_day", 1),
    "last_night": Word("named_day", 0, spread=1),  # it went on past midnight
    "day_before": Word("named_day", 2),
    **{name: Word("unit", days) for name, days in UNITS.items()},
    "weekend": Word("weekend", WEEKEND),
    "this": Word("this"),
    "last": Word("last"),
    "past": Word("past"),
    "next": Word("next"),
    "ago": Word("ago"),
    "in": Word("in"),
    "since": Word("since"),
    "couple": Word("spelled", 2, spread=1),
    "few": Word("spelled", 2, spread=4),
    "will": Word("will"),
    "filler": Word("filler"),
}
# The lists whose entries go in order, with their role, the first entry's value and the step to the next.
COUNTED = {
    "numbers": ("spelled", 1, 1),
    "tens": ("spelled", 20, 10),
    "months": ("month", 1, 1),
    "weekdays": ("weekday", 0, 1),
}
Phrase = dict[str, Word]  # by role
COUNTS_AS = {"spelled": "number", "maybe_month": "month"}  # once a phrase has matched

YEAR_FIRST = re.compile(r"(?<![\w./-])((?:19|20)\d\d)[-/.] ?(\d\d?)[-/.] ?(\d\d?)(?!\d|\.\d)", re.ASCII)
YEAR_LAST = re.compile(r"(?<![\w./-])(\d\d?)([-/.])(\d\d?)\2((?:19|20)\d\d)(?!\d|\.\d)", re.ASCII)
LETTER = rf"[^\W\d_{JOINED}]"
BETWEEN_WORDS = re.compile(r"[\s,.'-]*")


def period_in(text: str, today: date) -> Period | None:
    """The first and the last day of the first period in the text that has begun. It ends today at the latest."""
    text = folded(composed(text))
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
    looks_ahead = any(word.role == "will" for word in words)
    tags = [f"<{word.role}>" for word in words]
    word_at = {offset: place for place, offset in enumerate(accumulate(map(len, tags), initial=0))}
    for match in PHRASE.finditer("".join(tags)):
        start, stop = word_at[match.start()], word_at[match.end()]
        phrase = {COUNTS_AS.get(word.role, word.role): word for word in words[start:stop]}
        rule = RULE_NAMED[str(match.lastgroup)]
        if looks_ahead and rule in (_month, _weekday, _weekend) and not phrase.keys() & {"last", "past", "year"}:
            continue  # "What will I do on Friday?"
        with suppress(ValueError, OverflowError):  # the 30th of February, or a time before the calendar
            if period := rule(phrase, today):
                is_open = "<since>" in tags[max(0, start - 1) : start + 1]
                yield period[0], today if is_open else period[1]


def _days_ago(today: date, most: int, least: int) -> Period:
    return today - timedelta(most), today - timedelta(max(least, 0))


def _not_past(phrase: Phrase, today: date) -> None:
    return None


def _named_day(phrase: Phrase, today: date) -> Period:
    return _days_ago(today, phrase["named_day"].value + phrase["named_day"].spread, phrase["named_day"].value)


def _ago(phrase: Phrase, today: date) -> Period:
    """Any day that rounds to so many units ago."""
    count = phrase["number"]
    unit = phrase["unit"].value
    return _days_ago(today, (count.value + count.spread) * unit + unit // 2, count.value * unit - unit // 2)


def _up_to_today(phrase: Phrase, today: date) -> Period | None:
    if "number" not in phrase and phrase["unit"].value == DAY:  # "the last day of school"
        return None
    count = phrase.get("number", Word("number", 1))
    return _days_ago(today, (count.value + count.spread) * phrase["unit"].value, 0)


def _this_or_last(phrase: Phrase, today: date) -> Period | None:
    unit = phrase["unit"].value
    starts = {WEEK: today - timedelta(today.weekday()), MONTH: today.replace(day=1), YEAR: date(today.year, 1, 1)}
    if unit not in starts:
        return None
    if "this" in phrase:
        return starts[unit], today
    if unit == WEEK:  # the week before this one, or the last seven days
        return starts[WEEK] - timedelta(WEEK), today
    end = starts[unit] - timedelta(1)
    return end.replace(day=1, month=end.month if unit == MONTH else 1), end


def _weekend(phrase: Phrase, today: date) -> Period | None:
    since_saturday = (today.weekday() - SATURDAY) % WEEK
    if "this" in phrase and since_saturday > 3:  # from Wednesday on, "this weekend" is the coming one
        return None
    if since_saturday < WEEKEND and ("last" in phrase or "past" in phrase):
        since_saturday += WEEK
    return _days_ago(today, since_saturday, since_saturday - 1)


def _weekday(phrase: Phrase, today: date) -> Period:
    back = today.weekday() - phrase["weekday"].value
    if "this" not in phrase and "unit" in phrase:  # "Tuesday last week"
        back += WEEK
    elif "this" not in phrase:  # the latest such day before today
        back = back % WEEK or WEEK
    return today - timedelta(back), today - timedelta(back)


def _month(phrase: Phrase, today: date) -> Period:
    """A month or one day of it. With no year, it is the latest."""
    month = phrase["month"].value
    day = phrase["number"].value if "number" in phrase else None
    if "year" in phrase:
        year = phrase["year"].value
    elif "this" in phrase:
        year = today.year
    elif "last" in phrase and (month == today.month or YEAR in (word.value for word in phrase.values())):
        year = today.year - 1
    else:
        has_begun = (month, day or 1) <= (today.month, today.day)
        year = today.year if has_begun else today.year - 1
    if day is not None:
        return date(year, month, day), date(year, month, day)
    return date(year, month, 1), date(year, month, monthrange(year, month)[1])


def _year(phrase: Phrase, today: date) -> Period:
    return date(phrase["year"].value, 1, 1), date(phrase["year"].value, 12, 31)


# Each rule, with the phrases that it dates: regular expressions over the roles of the words.
# The leftmost phrase in a text counts, by the first rule that fits it.
RULES: dict[Callable[[Phrase, date], Period | None], list[str]] = {
    _not_past: [
        "(weekday|any_month)? in? next count? unit? (unit|weekend|weekday|any_month) (weekday|month)?",  # next Monday
        "(weekday|any_month)? in? unit next (weekday|month)?",  # la semana que viene
        "(weekend|weekday|any_month) next",  # lundi prochain
        "spelled (weekend|weekday)",  # a weekend
    ],
    _named_day: ["named_day"],  # yesterday
    _up_to_today: [
        "(last|past) count unit (?!ago)",  # the last ten days
        "count (past unit|unit past)",  # ces dix derniers jours
        "past unit|unit past",  # the past month
    ],
    _ago: ["count unit (ago|last)", "ago count unit"],  # two weeks ago, hace dos semanas
    _month: [
        "(year unit?|(last|this) unit) any_month number?",  # 2024年3月5日
        "weekday? in? number? any_month number? (unit? year|in? (last|this) unit|unit (last|this))",  # May last year
        "weekday? in? (number any_month|any_month number)",  # on March 5th
        "month count (?=unit)",  # 三月五号
        "(last|past) any_month|any_month last|this month",  # last November
        "(in|since|unit) maybe_month (?!number|year|in? (last|this) unit|unit (last|this))",  # in May
        "maybe_month unit|month",  # mayis ayinda, February
    ],
    _weekday: [
        "(last|this) unit in? weekday",  # 지난주 화요일
        "weekday (in? (last|this) unit|unit (last|this))",  # Tuesday last week
        "(last|past|this) weekday|weekday (last|this)?",  # last Friday
    ],
    _weekend: ["(last|past|this) weekend|weekend (last|this)?"],
    _this_or_last: ["(last|this) unit|unit (last|this)"],  # this year
    _year: ["(in|since) year (?!unit? any_month)", "year unit"],  # in 2024, 2024년
}


def _over_roles(phrase: str) -> str:
    """The phrase as a pattern for roles that are written like "<number><unit><ago>"."""
    phrase = phrase.replace("count", "(number|spelled)").replace("any_month", "(month|maybe_month)")
    return re.sub(r"\w+", r"(?:<\g<0>>)", phrase).replace(" ", "")


RULE_NAMED = {rule.__name__: rule for rule in RULES}
PHRASE = re.compile("|".join(f"(?P<{rule.__name__}>{_over_roles('|'.join(RULES[rule]))})" for rule in RULES))


@dataclass(frozen=True)
class Vocabulary:
    """How one language speaks of time."""

    meanings: dict[str, Word]
    pattern: re.Pattern[str]
    rewrites: list[tuple[re.Pattern[str], str]]
    function_words: frozenset[str]

    def read(self, text: str) -> list[Word]:
        """The words of time in a folded text, with a gap wherever anything else parts them."""
        for idiom, regular in self.rewrites:
            text = idiom.sub(regular, text)
        words: list[Word] = []
        end = 0
        for match in self.pattern.finditer(text):
            if words and not BETWEEN_WORDS.fullmatch(text, end, match.start()):
                words.append(Word("gap"))
            word = self.meanings[_key(match["word"])] if match["word"] else _number(match[0])
            end = match.end()
            if words and word.role == words[-1].role == "spelled":
                words[-1] = _compound(words[-1], word)
            elif word.role != "filler":
                words.append(word)
        return words


def _number(digits: str) -> Word:
    if re.fullmatch(r"(?:19|20)\d\d", digits):
        return Word("year", int(digits))
    return Word("number", int(digits)) if digits.isdecimal() and len(digits) < 4 else Word("gap")


def _compound(first: Word, second: Word) -> Word:
    """The number in "twenty-one", "二十" or "a few"."""
    if first.value >= 10:
        return Word("spelled", first.value + second.value)
    return Word("spelled", first.value * 10) if second.value == 10 else second


def _likely_readings(text: str) -> list[tuple[str, list[Word]]]:
    """The text as each language reads it that knows enough of its words: "hier" is yesterday only in French."""
    typed = re.findall(f"{LETTER}+", text)
    readings = {name: vocabulary.read(text) for name, vocabulary in _vocabularies().items()}
    known = {
        name: sum(word in vocabulary.function_words for word in typed)
        + sum(word.role not in ("gap", "number", "year") for word in readings[name])
        for name, vocabulary in _vocabularies().items()
    }
    ranked = sorted(readings, key=known.__getitem__, reverse=True)
    return [(name, readings[name]) for name in ranked if name in OWN_SCRIPT or 2 * known[name] > known[ranked[0]]]


@cache
def _vocabularies() -> dict[str, Vocabulary]:
    tables = tomllib.loads(files(__package__).joinpath("period_words.toml").read_text("utf-8"))
    doubtful = set(entries(tables.pop("doubtful")))
    return {name: _vocabulary(name, table, doubtful) for name, table in tables.items()}


def _vocabulary(language: str, table: dict[str, Any], doubtful: set[str]) -> Vocabulary:
    meanings = dict(_from_cldr(table["locale"]))
    meanings |= {name: word._replace(role="maybe_month") for name, word in meanings.items() if name in doubtful}
    for key, (role, first, step) in COUNTED.items():
        for place, forms in enumerate(entries(table.get(key, ""))):
            meanings |= {form: Word(role, first + place * step) for form in forms.split("|")}
    for key, word in MEANINGS.items():
        meanings |= dict.fromkeys(entries(table.get(key, "")), word)

    listed = any_of(meanings, space=r"[\s-]?")
    endings = any_of(entries(table.get("endings", "")))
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
        yield _name(name), Word("month" if name[0].isdigit() else "maybe_month", number)
    for context in ("format", "stand-alone"):
        for number, name in get_month_names("wide", context, locale).items():
            yield _name(name), Word("month", number)
    for number, name in get_day_names("wide", locale=locale).items():
        yield _name(name), Word("weekday", number)
    for unit, days in UNITS.items():
        for count in (1, 2, 5):  # one of each plural form
            yield (
                _name(format_unit(count, f"duration-{unit}", locale=locale).replace(str(count), "")),
                Word("unit", days),
            )


def _name(name: str) -> str:
    return folded(name).replace("-", " ").strip(" .")


def _key(word: str) -> str:
    return re.sub(r"[\s-]", "", word)
