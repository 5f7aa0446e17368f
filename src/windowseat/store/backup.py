"""Copies a store that is in use. The copy is of one moment, and the store is neither changed nor upgraded."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from windowseat.errors import InvalidRequest, StoreError
from windowseat.store import tables
from windowseat.store.postgres import Postgres
from windowseat.store.store import Store

ROWS_AT_ONCE = 1_000


def back_up(place: str | Path, copy: Path) -> None:
    """`copy` becomes a SQLite store. It gets its name only once it is whole."""
    if isinstance(place, Path) and not place.exists():
        raise InvalidRequest("There is nothing to back up. Check --data-dir, or the setting data_dir.")
    try:
        if copy.exists():
            raise InvalidRequest(f"{copy.parent} holds a store already, which is left as it is. Name a new folder.")
        copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="unfinished-", dir=copy.parent) as folder:
            draft = Path(folder, copy.name)
            if isinstance(place, Path):
                _copy_pages(place, draft)
            else:
                _copy_rows(Postgres(place), draft)
            draft.chmod(0o600)
            draft.rename(copy)
    except (OSError, sqlite3.Error, SQLAlchemyError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]  # later lines may quote a row
        remedy = "Check that the store can be read, and that the folder may be written and has room."
        raise StoreError(f"No backup was made in {copy.parent}: {cause.rstrip('.')}. {remedy}") from None


def _copy_pages(store: Path, draft: Path) -> None:
    with closing(sqlite3.connect(store)) as source, closing(sqlite3.connect(draft)) as target:
        source.execute("BEGIN")
        source.execute("SELECT * FROM alembic_version")  # this gives up on a lock, where `backup` would wait for ever
        source.backup(target)
        if target.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise StoreError(f"The store {store} is damaged, so no backup was made. Keep your earlier ones.")


def _copy_rows(database: Postgres, draft: Path) -> None:
    snapshot = {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True}
    with (
        database.engine.connect().execution_options(**snapshot) as source,
        closing(Store(draft)) as store,
        store.transaction() as target,
    ):
        version = "SELECT version_num FROM alembic_version"
        if source.exec_driver_sql(version).scalar() != target.exec_driver_sql(version).scalar():
            raise StoreError(f"Another version of Windowseat wrote {database}. Use that one, or pg_dump.")
        for table in tables.metadata.sorted_tables:
            for rows in source.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)).partitions():
                target.execute(table.insert(), [row._asdict() for row in rows])
