from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Dialect, cast, create_engine, func, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.types import UserDefinedType

from windowseat.errors import InvalidRequest
from windowseat.store.database import Database
from windowseat.store.records import STORED_FLOAT

MIGRATION_LOCK = 0x77696E646F77  # any number that no other program picks
# Neither a silent network nor a frozen replica that holds a lock may hold a thread for long.
PATIENCE = {"connect_timeout": "3", "tcp_user_timeout": "10000"}
LOCK_WAIT = "SET LOCAL lock_timeout = '5s'; SET LOCAL idle_in_transaction_session_timeout = '60s'"


class Postgres(Database):
    remedy = "Check the URL, and that the server runs, has room and has pgvector."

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
    def writing(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(LOCK_WAIT)
            yield connection

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
            yield connection

    def wipe(self) -> None:
        """That is for the server's vacuum to do."""


class HalfVector(UserDefinedType[bytes]):
    """pgvector's `halfvec`, as the bytes of its numbers."""

    cache_ok = True

    def get_col_spec(self, **_: object) -> str:
        return "halfvec"

    def bind_expression(self, bindvalue: Any) -> ColumnElement[bytes]:
        return cast(bindvalue, self)

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], str]:
        return lambda data: str(np.frombuffer(data, STORED_FLOAT).tolist())

    def column_expression(self, colexpr: ColumnElement[bytes]) -> ColumnElement[bytes]:
        return func.halfvec_send(colexpr, type_=self)

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], bytes]:
        return lambda sent: bytes(sent[4:])  # after the length and two spare bytes
