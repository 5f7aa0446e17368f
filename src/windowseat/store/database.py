"""Opens a SQLite database and brings it up to date."""

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine, QueuePool, create_engine

from windowseat.errors import StoreTooNew

BUSY_SECONDS = 1.0


def open_database(path: Path | None) -> Engine:
    """With no path, the database lives in RAM, on a single connection."""
    if path:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # SQLite gives its side files the same mode

    def connect() -> sqlite3.Connection:
        # With no isolation level, the driver begins no transaction by itself: `begin_writing` does.
        raw = sqlite3.connect(path or ":memory:", BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        raw.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")
        return raw

    size = 4 if path else 1
    engine = create_engine(
        "sqlite://", creator=connect, poolclass=QueuePool, pool_size=size, max_overflow=0, hide_parameters=True
    )
    try:
        with engine.connect() as connection:
            _migrate(connection, path)
    except BaseException:
        engine.dispose()
        raise
    return engine


def begin_writing(connection: Connection) -> None:
    """Takes the write lock first, so that what a transaction reads is still true when it writes."""
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def wipe_log(engine: Engine) -> bool:
    """Deleted text lingers in the write-ahead log until that is emptied. False if a reader prevents it."""
    with engine.connect() as connection:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()


def _migrate(connection: Connection, path: Path | None) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "windowseat.store:migrations")
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    found = MigrationContext.configure(connection).get_current_revision()
    if found and found not in known:
        raise StoreTooNew(
            f"{path} has format {found}, from a newer Windowseat. This one reads up to format {known[0]}. "
            "Upgrade Windowseat, or use another --data-dir. The file was not changed."
        )
    if found != known[0]:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        begin_writing(connection)
        command.upgrade(config, "head")
        connection.commit()
