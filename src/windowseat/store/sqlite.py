import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from threading import Lock

from sqlalchemy import Connection, QueuePool, create_engine

from windowseat.errors import StoreError
from windowseat.store.database import Database

BUSY_SECONDS = 2.0
LEAST_ROOM = 2**20  # bytes, below which a disk counts as full


class Sqlite(Database):
    """A SQLite file. With no path, it lives in RAM, on a single connection."""

    remedy = "Check that its disk has room, that you may write there, and that no other program holds it locked."

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._opened: os.stat_result | None = None
        self._turn = Lock()  # SQLite's own wait is a poll, in which one of many threads can starve
        pool = {"poolclass": QueuePool, "pool_size": 8 if path else 1, "max_overflow": 0}
        self.engine = create_engine("sqlite://", creator=self._connect, hide_parameters=True, **pool)

    def __str__(self) -> str:
        return f"the store {self._path}"

    @property
    def exists(self) -> bool:
        """One that was opened and has gone is a fault, and must not pass for an empty store."""
        return self._path is None or self._opened is not None or self._path.exists()

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[Connection]:
        """A durable commit waits for the disk. A power cut may undo any other, until a durable one follows it."""
        with self._turn, self.engine.begin() as connection:
            connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            self.check_in_place()

    def check_in_place(self) -> None:
        if self._path and self._opened:
            with suppress(FileNotFoundError, NotADirectoryError):
                if os.path.samestat(now := self._path.stat(), self._opened) and now.st_size:
                    return
            raise StoreError(
                f"Cannot use {self}: the file was moved, deleted or replaced while in use. "
                "Move it back, or restart Windowseat to use what is there now."
            )

    def probe(self) -> None:
        if self._path and shutil.disk_usage(self._path.parent).free < LEAST_ROOM:
            raise StoreError(f"The disk that holds {self} is full. Make room on it.")
        with self.writing(durable=False) as connection:
            connection.exec_driver_sql("PRAGMA shrink_memory")  # cached pages would hide a damaged file
            connection.exec_driver_sql("SELECT * FROM alembic_version").all()
            connection.exec_driver_sql("PRAGMA user_version = 0")  # SQLite skips an UPDATE that changes nothing

    def migrate(self) -> bool:
        was_old = super().migrate()
        self._opened = self._path.stat() if self._path else None
        return was_old

    def migrating(self) -> AbstractContextManager[Connection]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        return self.writing()

    def wipe(self) -> None:
        with self._turn, self.engine.connect() as connection:
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise StoreError(
                    f"It is deleted, but another program is reading {self}, so a copy stays in the "
                    "database's log. The copy goes when that program and Windowseat have closed."
                )

    def _connect(self) -> sqlite3.Connection:
        self.check_in_place()
        if self._path and not self.exists:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)  # SQLite gives its side files the same mode
        # With no isolation level, the driver begins no transaction by itself.
        raw = sqlite3.connect(self._path or ":memory:", BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        raw.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        raw.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync stops at the drive's cache
        return raw
