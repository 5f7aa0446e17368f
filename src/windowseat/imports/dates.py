"""When a chat or a message was written, in the ways that exports say it."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest

TIME_FIELDS = ("time", "timestamp", "created_at", "create_time", "createdAt", "date")
HUMANIZED = re.compile(r"(\d{4})-(\d+)-(\d+) ?@(\d+)h ?(\d+)m ?(\d+)s")  # SillyTavern's, in UTC
EARLIEST, LATEST = 1e8, 1e10  # Unix time, from 1973 to 2286. The span is narrow enough to tell a number's unit.
PER_SECOND = (1, 1e3, 1e6, 1e9)


def time_of(holder: Json) -> float | None:
    given = next((holder[field] for field in TIME_FIELDS if holder.get(field)), None)
    if given is None:
        return None
    with suppress(ValueError, OverflowError, OSError):
        if EARLIEST <= (seconds := _seconds(str(given).strip())) < LATEST:
            return datetime.fromtimestamp(seconds, UTC).timestamp()
    raise InvalidRequest(f"Its date, {str(given)[:40]!r}, is neither ISO 8601 nor Unix time.")


def _seconds(given: str) -> float:
    with suppress(ValueError):
        for unit in PER_SECOND:
            if EARLIEST <= (seconds := float(given) / unit) < LATEST:
                return seconds
    if parts := HUMANIZED.match(given):
        return datetime.strptime(" ".join(parts.groups()), "%Y %m %d %H %M %S").replace(tzinfo=UTC).timestamp()
    with suppress(ValueError):
        return datetime.strptime(given, "%B %d, %Y %I:%M%p").timestamp()
    return datetime.fromisoformat(given).timestamp()
