"""When a chat or a message was written, in the ways that exports and people say it."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest

TIME_FIELDS = ("time", "timestamp", "created_at", "create_time", "createdAt", "date")
HUMANIZED = re.compile(r"(\d{4})-(\d+)-(\d+) ?@(\d+)h ?(\d+)m ?(\d+)s.*")  # SillyTavern's, in UTC
# JavaScript's "GMT+0900 (Korean Standard Time)". The library would read that sign the other way round.
OFFSET = re.compile(r"(?:GMT|UTC)([+-][\d:]+)(?: \(.*\))?")
YEAR_FIRST = re.compile(r"\d{4}")
LONGEST = 100  # characters
EARLIEST, LATEST = 1e8, 1e10  # Unix time, from 1973 to 2286. The span is narrow enough to tell a number's unit.
PER_SECOND = (1, 1e3, 1e6, 1e9)
REMEDY = "Write it as in 2026-03-04 10:00."


def time_of(holder: Json) -> float | None:
    given = next((holder[field] for field in TIME_FIELDS if holder.get(field)), None)
    if given is None:
        return None
    readings = set()
    with suppress(ValueError, ArithmeticError, OSError):
        readings = _readings(str(given).strip()[:LONGEST])
    if len(readings) > 1:
        raise InvalidRequest(f"Its date, {str(given)[:40]!r}, can mean more than one day. {REMEDY}")
    seconds = readings.pop() if readings else 0
    if not EARLIEST <= seconds < LATEST:
        raise InvalidRequest(f"Its date, {str(given)[:40]!r}, cannot be read. {REMEDY}")
    return datetime.fromtimestamp(seconds, UTC).timestamp()


def _readings(given: str) -> set[float]:
    with suppress(ValueError):
        if seconds := {float(given) / unit for unit in PER_SECOND if EARLIEST <= float(given) / unit < LATEST}:
            return seconds
    with suppress(ValueError):
        return {datetime.fromisoformat(given).timestamp()}
    written = OFFSET.sub(r"\1", HUMANIZED.sub(r"\1-\2-\3 \4:\5:\6Z", given))
    # Read twice, so that a missing year, month or day shows, and so does a day that could be the month.
    one = _parsed(written, datetime(2000, 1, 1), is_day_first=False)
    other = _parsed(written, datetime(2004, 3, 3), is_day_first=not YEAR_FIRST.match(written))
    return {one, other}


def _parsed(written: str, default: datetime, is_day_first: bool) -> float:
    """A zone's abbreviation can mean several zones, so without an offset the time is taken to be local."""
    return parser.parse(written, default=default, dayfirst=is_day_first, tzinfos=lambda _, offset: offset).timestamp()
