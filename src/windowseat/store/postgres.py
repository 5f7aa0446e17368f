from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from windowseat.errors import InvalidRequest
from windowseat.store.database import Database

MIGRATION_LOCK = 0x77696E646F77  # any number that no other program picks
# Neither a silent network nor a frozen replica that holds a lock may hold a thread for long.
PATIENCE = {"connect_timeout": "3", "tcp_user_timeout": "10000"}
LOCK_WAIT = "SET LOCAL lock_timeout = '5s'; SET LOCAL idle_in_transaction_session_timeout = '60s'"
# A server may be tuned to confirm a commit before it is on the disk. A stricter setting than `on` is left as it is.
DURABLE = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
NOT_DURABLE = "SET LOCAL synchronous_commit = off"


class Postgres(Database):
    """A PostgreSQL database. It needs no extension."""

    remedy = "Check the URL, and that the server runs and has room."

    def __init__(self, url: str) -> None:
        try:
            given = make_url(url)
            self._url = given.set(drivername="postgresql+psycopg", query=PATIENCE | dict(given.query))
            self.engine = create_engine(self._url, pool_size=8, pool_pre_ping=True, hide_parameters=True)
        except (ArgumentError, ValueError):  # its own words would repeat the password
            raise InvalidRequest("The database's URL is malformed. Write postgresql://USER@HOST:PORT/NAME.") from None
        except ImportError:
            raise InvalidRequest('PostgreSQL needs its driver. Run: pip install "psycopg[binary]"') from None

    def __str__(self) -> str:
        return f"the PostgreSQL database {self._url.database} on {self._url.host or 'this machine'}"

    @property
    def exists(self) -> bool:
        return True

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"{LOCK_WAIT}; {DURABLE if durable else NOT_DURABLE}")
            yield connection

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            yield connection

    def wipe(self) -> None:
        """That is for the server's vacuum to do."""
