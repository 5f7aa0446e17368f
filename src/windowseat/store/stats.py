"""Totals of the proxy's requests, by day. They hold no text, and no name of a user, a chat or a model.

They have a file of their own, since they belong to one proxy and to no scope, and losing them loses nothing else.
"""

import asyncio
import logging
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path

from windowseat.conversation import Json
from windowseat.errors import StoreError

log = logging.getLogger("windowseat")

SAVE_AFTER = 1.0  # seconds, in which more requests may end
FIGURES = ("requests", "answered", "too_long", "remembered", "epochs", "compactions", "warned", "wait_ms")
TOKENS = ("original", "prompt", "cached", "memory", "notes", "recall")
TABLE = "CREATE TABLE IF NOT EXISTS totals (day TEXT, name TEXT, total INTEGER, PRIMARY KEY (day, name))"
ADD = "INSERT INTO totals VALUES (?, ?, ?) ON CONFLICT (day, name) DO UPDATE SET total = total + excluded.total"

Totals = Counter[tuple[str, str]]  # by day and name


class Stats:
    """The totals in one data folder, with those that this process has yet to save."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir.expanduser() / "stats.sqlite"
        self.since_start: Counter[str] = Counter()
        self._unsaved: Totals = Counter()
        self._may_create = False
        self._has_warned = False
        self._lock = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None

    def add(self, counts: Counter[str], may_store: bool, may_create: bool) -> None:
        """Adds one request's counts. Until one `may_create` the file, the totals stay in RAM."""
        self.since_start.update(counts)
        if may_store:
            self._unsaved.update({(date.today().isoformat(), name): count for name, count in counts.items()})
            self._may_create |= may_create
            self._timer = self._timer or asyncio.create_task(self._save_soon())

    async def read(self) -> Json:
        """The figures of each day, oldest first, and their total."""
        async with self._lock:
            totals = await asyncio.to_thread(self._stored) + self._unsaved
        days: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (day, name), total in sorted(totals.items()):
            days[day][name] = total
        by_day = [{"day": day, **_figures(counts)} for day, counts in days.items()]
        return {"days": by_day, "total": _figures(sum(days.values(), Counter()))}

    async def aclose(self) -> None:
        if self._timer:
            self._timer.cancel()
        await self._save()

    async def _save_soon(self) -> None:
        await asyncio.sleep(SAVE_AFTER)
        self._timer = None
        await self._save()

    async def _save(self) -> None:
        async with self._lock:
            totals = self._unsaved.copy()
            try:
                is_stored = await asyncio.to_thread(self._store, totals) if totals else False
                if is_stored:
                    self._unsaved -= totals
            except StoreError as error:
                if not self._has_warned:
                    log.warning("%s", error)
                self._has_warned = True

    def _store(self, totals: Totals) -> bool:
        with self._failures_named():
            if not (self._may_create or self.path.exists()):
                return False
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            with closing(sqlite3.connect(self.path)) as connection, connection:
                connection.execute(TABLE)
                connection.executemany(ADD, [(day, name, total) for (day, name), total in totals.items()])
        return True

    def _stored(self) -> Totals:
        with self._failures_named():
            if not self.path.exists():
                return Counter()
            with closing(sqlite3.connect(self.path)) as connection:
                connection.execute(TABLE)
                return Counter({(day, name): total for day, name, total in connection.execute("SELECT * FROM totals")})

    @contextmanager
    def _failures_named(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            remedy = "Check that you may write there. Deleting the file only starts the stats anew."
            raise StoreError(f"Cannot use the stats in {self.path}: {error}. {remedy}") from error


def _figures(counts: Counter[str]) -> Json:
    """The counts as JSON, in which "errors.upstream_down" is the field `upstream_down` of `errors`."""
    figures: Json = dict.fromkeys(FIGURES, 0)
    figures |= {"tokens": dict.fromkeys(TOKENS, 0), "states": {}, "errors": {}, "slow": {}}
    for name, count in counts.items():
        group, _, part = name.rpartition(".")
        holder = figures.setdefault(group, {}) if group else figures
        holder[part] = count
    return figures
