"""What the store needs of a database, and how one is brought up to date."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from threading import Lock

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine

from windowseat.errors import StoreTooNew

_ALEMBIC = Lock()  # it keeps a running migration in globals


class Database(ABC):
    """SQLite or PostgreSQL, as the store uses it. `str()` names it in messages."""

    engine: Engine
    remedy: str

    @property
    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def writing(self, durable: bool = True) -> AbstractContextManager[Connection]:
        """A transaction, in which what is read `FOR UPDATE` stays true until its end."""

    @abstractmethod
    def migrating(self) -> AbstractContextManager[Connection]:
        """A transaction that no other migration runs beside."""

    @abstractmethod
    def wipe(self) -> None:
        """Removes the copies of deleted rows that the database keeps."""

    def check_in_place(self) -> None:  # noqa: B027
        """Raises if what was opened has since been removed or replaced, where no query would say so."""

    def probe(self) -> None:
        """A write that changes nothing."""
        with self.writing() as connection:
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = version_num")

    def migrate(self) -> bool:
        """True if an older store was upgraded. All or nothing."""
        config = Config()
        config.set_main_option("script_location", "windowseat.store:migrations")
        known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
        with self.engine.connect() as connection:
            found = MigrationContext.configure(connection).get_current_revision()
        if found and found not in known:
            raise StoreTooNew(
                f"A newer Windowseat wrote {self}, in format {found}. This one reads up to format {known[0]}. "
                "Upgrade Windowseat, or use another --data-dir or --database. The store was not changed."
            )
        if found != known[0]:
            with _ALEMBIC, self.migrating() as config.attributes["connection"]:
                command.upgrade(config, "head")
        return found not in (None, known[0])
