"""Hands out shelves, each in a transaction, and names what goes wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from threading import Lock

from sqlalchemy import Engine, insert, select
from sqlalchemy.exc import SQLAlchemyError

from windowseat.errors import StoreError
from windowseat.store import tables
from windowseat.store.database import begin_writing, open_database, wipe_log
from windowseat.store.records import Scope
from windowseat.store.shelf import Shelf


class Store:
    """Opens its database on first use, and creates no file before the first write."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._engine: Engine | None = None
        self._opening = Lock()

    @property
    def exists(self) -> bool:
        return self._path is None or self._path.exists()

    @contextmanager
    def reading(self, scope: Scope) -> Iterator[Shelf]:
        with self._failures_named():
            if not self.exists:
                yield Shelf(None, scope)
                return
            with self._open().connect() as connection:
                yield Shelf(connection, scope)

    @contextmanager
    def writing(self, scope: Scope) -> Iterator[Shelf]:
        """All or nothing."""
        with self._failures_named(), self._open().connect() as connection:
            begin_writing(connection)
            while (shelf := Shelf(connection, scope)).id is None:
                connection.execute(insert(tables.scopes), asdict(scope) | {"revision": 0, "edition": 0})
                connection.commit()  # by itself, since an id that was rolled back would look like an erasure
                begin_writing(connection)
            yield shelf
            connection.commit()

    def scopes(self, user: str | None = None) -> list[Scope]:
        if not self.exists:
            return []
        with self._failures_named(), self._open().connect() as connection:
            rows = connection.execute(select(*tables.scopes.c["user", "agent"]).order_by(tables.scopes.c.id))
            return [Scope(*row) for row in rows if user in (None, row.user)]

    def wipe_log(self) -> None:
        with self._failures_named():
            if not wipe_log(self._open()):
                raise StoreError(
                    f"It is deleted, but another program is reading {self._path}, so a copy stays in the "
                    "database's log. The copy goes when that program and Windowseat have closed."
                )

    def close(self) -> None:
        if self._engine:
            self._engine.dispose()

    def _open(self) -> Engine:
        with self._opening:
            self._engine = self._engine or open_database(self._path)
            return self._engine

    @contextmanager
    def _failures_named(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, OSError) as error:
            cause = getattr(error, "orig", error)
            raise StoreError(f"The store at {self._path} failed: {cause}. Check the disk and the file.") from error
