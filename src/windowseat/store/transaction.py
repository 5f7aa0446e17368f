"""The rows of one scope. No query here can reach another's."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

from sqlalchemy import Connection, Select, Table, bindparam, delete, select, update
from sqlalchemy.dialects import postgresql, sqlite

from windowseat.conversation import Json
from windowseat.statements.packed import pack
from windowseat.store import tables
from windowseat.store.records import Item, Location, Redaction, Scope, StoredMessage, Vector

PAGE = 2_000  # rows
SCOPE = select(*tables.scopes.c["id", "revision", "edition"]).filter_by(user=bindparam("u"), agent=bindparam("a"))
LOCKED_SCOPE = SCOPE.with_for_update()
MESSAGE_COLUMNS = [field.name for field in fields(StoredMessage)]
ITEM_COLUMNS = [column.name for column in tables.items.c if column.name != "scope"]


def insert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


class ScopeTransaction:
    """Reads and writes one scope's rows, on one connection. With none, the store is empty."""

    def __init__(self, connection: Connection | None, scope: Scope, lock: bool = False) -> None:
        self._connection = connection
        names = {"u": scope.user, "a": scope.agent}
        row = connection.execute(LOCKED_SCOPE if lock else SCOPE, names).first() if connection else None
        self.id: int | None = row.id if row else None
        self.revision: int = row.revision if row else 0
        self.edition: int = row.edition if row else 0

    def messages(self, after: int = 0) -> Iterator[tuple[int, StoredMessage, bytes]]:
        """The messages after a row, each with its row's id and its packed statements."""
        for id, packed, *message in self._pages(_newer(tables.messages, "statements", *MESSAGE_COLUMNS), after):
            yield id, StoredMessage(*message), packed

    def vectors(self, after: int = 0) -> Iterator[tuple[int, Vector]]:
        """The vectors after a row, each with its row's id."""
        for id, embedder, data, *at in self._pages(
            _newer(tables.vectors, "embedder", "data", *Location._fields), after
        ):
            yield id, Vector(Location(*at), embedder, data)

    def epochs(self, after: int, most: int) -> Iterable[tuple[int, str, bytes, str]]:
        return self._rows(_newer(tables.epochs, "model", "link", "epoch"), after=after, most=most)

    def items(self) -> list[Item]:
        return [Item.of(row._asdict()) for row in self._rows(_all(tables.items, *ITEM_COLUMNS).order_by("number"))]

    def forgotten(self) -> set[bytes]:
        return {row.digest for row in self._rows(_all(tables.forgotten, "digest"))}

    def redactions(self) -> set[Redaction]:
        return {Redaction(*row) for row in self._rows(_all(tables.redactions, *Redaction._fields))}

    def abandoned(self) -> set[bytes]:
        return {row.link for row in self._rows(_all(tables.abandoned, "link"))}

    def put_messages(self, messages: Iterable[tuple[StoredMessage, bytes]]) -> None:
        """Each with its packed statements. Of one that is there already, only they and the text change."""
        new = insert(self._writer, tables.messages)
        rows = [{name: getattr(m, name) for name in MESSAGE_COLUMNS} | {"statements": packed} for m, packed in messages]
        changed = {name: new.excluded[name] for name in ("text", "statements")}
        self._put(new.on_conflict_do_update(index_elements=["scope", "link"], set_=changed), rows)

    def put_readers(self, readers: Mapping[bytes, int]) -> None:
        """Notes which reader has read each of these messages."""
        rows = [{"key": link, "reader": reader} for link, reader in readers.items()]
        self._each(update(tables.messages).filter_by(scope=self.id, link=bindparam("key")), rows)

    def put_vectors(self, vectors: Collection[Vector]) -> None:
        """Each gets a new row, even in place of an old one, so that other processes see it."""
        table = tables.vectors
        old = self._deletion(table).filter_by(link=bindparam("key"), start=bindparam("at"))
        self._each(old, [{"key": at.link, "at": at.start} for at, _, _ in vectors])
        self._put(table.insert(), [at._asdict() | {"embedder": name, "data": data} for at, name, data in vectors])

    def put_branches(self, abandoned: Collection[bytes], resumed: Collection[bytes]) -> None:
        table = tables.abandoned
        self._put(insert(self._writer, table).on_conflict_do_nothing(), [{"link": link} for link in abandoned])
        self._each(self._deletion(table).filter_by(link=bindparam("key")), [{"key": link} for link in resumed])
        self._count("edition")

    def put_epoch(self, model: str, link: bytes, epoch: str, kept: int) -> int:
        """Only the latest few stay. Returns the row's id."""
        table = tables.epochs
        row = {"scope": self.id, "model": model, "link": link, "epoch": epoch}
        id: int = self._writer.execute(table.insert().returning(table.c.id), row).scalar_one()
        edge = select(table.c.id).filter_by(scope=self.id).order_by(table.c.id.desc()).offset(kept).limit(1)
        self._writer.execute(self._deletion(table).where(table.c.id <= edge.correlate(None).scalar_subquery()))
        return id

    def put_items(self, items: Collection[Item]) -> None:
        if items:
            new = insert(self._writer, tables.items)
            changed = {name: new.excluded[name] for name in ITEM_COLUMNS if name != "id"}
            upsert = new.on_conflict_do_update(index_elements=["scope", "id"], set_=changed)
            self._put(upsert, [item.as_row() for item in items])
            self._count("edition")

    def drop_items(self, ids: Collection[str]) -> None:
        if ids:
            self._each(self._deletion(tables.items).filter_by(id=bindparam("key")), [{"key": id} for id in ids])
            self._count("edition")

    def put_tombstones(self, marks: Collection[bytes], redactions: Collection[Redaction]) -> None:
        self._put(insert(self._writer, tables.forgotten).on_conflict_do_nothing(), [{"digest": m} for m in marks])
        self._put(insert(self._writer, tables.redactions).on_conflict_do_nothing(), [r._asdict() for r in redactions])

    def redact(self, messages: Iterable[StoredMessage]) -> None:
        """Rewrites those that are stored, and drops their vectors. Their rows stay, and hold the chain together."""
        rows = [{"key": m.link, "text": m.text, "statements": pack(m.text, m.role)} for m in messages]
        self._each(update(tables.messages).filter_by(scope=self.id, link=bindparam("key")), rows)
        self._each(self._deletion(tables.vectors).filter_by(link=bindparam("key")), [{"key": r["key"]} for r in rows])

    def lease(self, job: str, now: float, seconds: float) -> bool:
        """False if another process is on this job. A lease lapses, since its holder may be killed."""
        self._writer.execute(self._deletion(tables.leases).where(tables.leases.c.until <= now))
        new = insert(self._writer, tables.leases).on_conflict_do_nothing().returning(tables.leases.c.job)
        return bool(self._writer.execute(new, {"scope": self.id, "job": job, "until": now + seconds}).first())

    def release(self, job: str) -> None:
        self._writer.execute(self._deletion(tables.leases).filter_by(job=job))

    def revise(self) -> None:
        """Tells every process to drop what it has cached of this scope."""
        for table in (tables.epochs, tables.written):
            self._writer.execute(self._deletion(table))
        self._count("revision")

    @property
    def _writer(self) -> Connection:
        assert self._connection
        return self._connection

    def _rows(self, query: Select[Any], **values: int) -> Sequence[Any]:
        if self._connection is None or self.id is None:
            return ()
        return self._connection.execute(query, values | {"owner": self.id}).all()

    def _pages(self, query: Select[Any], after: int) -> Iterator[Any]:
        while page := self._rows(query, after=after, most=PAGE):
            yield from page
            after = page[-1].id

    def _deletion(self, table: Table) -> Any:
        return delete(table).filter_by(scope=self.id)

    def _count(self, column: str) -> None:
        self._writer.execute(update(tables.scopes).filter_by(id=self.id).values({column: tables.scopes.c[column] + 1}))
        setattr(self, column, getattr(self, column) + 1)

    def _put(self, statement: Any, rows: list[Json]) -> None:
        self._each(statement, [row | {"scope": self.id} for row in rows])

    def _each(self, statement: Any, rows: list[Json]) -> None:
        if rows:
            self._writer.execute(statement, rows)


@cache
def _all(table: Table, *names: str) -> Select[Any]:
    return select(*table.c[names]).where(table.c.scope == bindparam("owner"))


@cache
def _newer(table: Table, *names: str) -> Select[Any]:
    return _all(table, "id", *names).where(table.c.id > bindparam("after")).order_by("id").limit(bindparam("most"))
