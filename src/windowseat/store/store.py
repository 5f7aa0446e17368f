"""Hands out transactions, and names what goes wrong."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from threading import Lock
from typing import Any

from sqlalchemy import Connection, Select, delete, exists, select
from sqlalchemy.exc import SQLAlchemyError

from windowseat.errors import StoreError
from windowseat.store import tables
from windowseat.store.database import Database
from windowseat.store.postgres import Postgres
from windowseat.store.records import FULL, Scope
from windowseat.store.repacking import repack
from windowseat.store.sqlite import Sqlite
from windowseat.store.transaction import ScopeTransaction, insert

FAILURE_SECONDS = 60  # for which a failed write counts against health, unless a later one succeeds


class Store:
    """At a PostgreSQL URL, in a file, or in RAM. It opens on first use, and creates no file before the first write."""

    def __init__(self, place: str | Path | None) -> None:
        self._database: Database = Postgres(place) if isinstance(place, str) else Sqlite(place)
        self._opening, self._is_open = Lock(), False
        self._failed_write: tuple[float, str] | None = None

    def __str__(self) -> str:
        return str(self._database)

    @property
    def exists(self) -> bool:
        return self._database.exists

    @contextmanager
    def reading(self, scope: Scope) -> Iterator[ScopeTransaction]:
        with self._connection() as connection:
            yield ScopeTransaction(connection, scope)

    @contextmanager
    def writing(self, scope: Scope, durable: bool = True) -> Iterator[ScopeTransaction]:
        """All or nothing, and one writer of a scope at a time."""
        while True:
            with self.transaction(durable) as connection:
                if (rows := ScopeTransaction(connection, scope, lock=True)).id is not None:
                    yield rows
                    return
                # Committed by itself, since an id that was rolled back would look like an erasure.
                row = asdict(scope) | {"revision": 0, "edition": 0}
                connection.execute(insert(connection, tables.scopes).on_conflict_do_nothing(), row)

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[Connection]:
        try:
            with self._failures_named(), self._opened().writing(durable) as connection:
                yield connection
        except StoreError as error:
            self._failed_write = time.monotonic(), str(error)
            raise
        self._failed_write = None

    def check(self) -> None:
        """Raises unless it takes writes. It creates no store."""
        with self._failures_named():
            if self.exists:
                self._opened().probe()
        if (failed := self._failed_write) and time.monotonic() - failed[0] < FAILURE_SECONDS:
            raise StoreError(failed[1])  # a full disk may still take the probe's one page

    def rows(self, query: Select[Any]) -> Sequence[Any]:
        with self._connection() as connection:
            return connection.execute(query).all() if connection else ()

    def scopes(self, user: str | None = None) -> list[Scope]:
        return self._scopes(*([] if user is None else [tables.scopes.c.user == user]))

    def scopes_awaiting(self, embedder: str) -> list[Scope]:
        """Those with a message that this model has not embedded, or that the full reader has not read."""
        message, vector = tables.messages.c, tables.vectors.c
        embedded = exists().where(
            vector.scope == message.scope, vector.link == message.link, vector.embedder == embedder
        )
        is_awaiting = ~embedded | ((message.role == "user") & (message.reader < FULL))
        return self._scopes(exists().where(message.scope == tables.scopes.c.id, message.text != "", is_awaiting))

    def erase(self, owner: Scope) -> None:
        """Every scope that `owner` covers, or none."""
        if self.exists:
            names = {"user": owner.user} | ({"agent": owner.agent} if owner.agent else {})
            with self.transaction() as connection:
                connection.execute(delete(tables.scopes).filter_by(**names))

    def wipe(self) -> None:
        with self._failures_named():
            if self.exists:
                self._opened().wipe()

    def close(self) -> None:
        self._database.engine.dispose()

    def _scopes(self, *where: Any) -> list[Scope]:
        query = select(*tables.scopes.c["user", "agent"]).where(*where).order_by(tables.scopes.c.id)
        return [Scope(*row) for row in self.rows(query)]

    @contextmanager
    def _connection(self) -> Iterator[Connection | None]:
        with self._failures_named():
            if not self.exists:
                yield None
                return
            with self._opened().engine.connect() as connection:
                yield connection

    def _opened(self) -> Database:
        with self._opening:
            if not self._is_open:
                try:
                    if self._database.migrate():
                        repack(self._database)
                except BaseException:
                    self.close()
                    raise
                self._is_open = True
        self._database.check_in_place()
        return self._database

    @contextmanager
    def _failures_named(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, OSError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]  # later lines may quote a row
            raise StoreError(f"Cannot use {self}: {cause.rstrip('.')}. {self._database.remedy}") from error
