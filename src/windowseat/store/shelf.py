"""The rows of one scope. No query here can reach another's."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, fields
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, select, update
from sqlalchemy.dialects.sqlite import insert

from windowseat.conversation import Json
from windowseat.store import tables
from windowseat.store.records import Item, Said, Scope, Written


class Shelf:
    def __init__(self, connection: Connection | None, scope: Scope) -> None:
        self._connection = connection
        mine = select(*tables.scopes.c["id", "revision"]).filter_by(user=scope.user, agent=scope.agent)
        row = connection.execute(mine).first() if connection else None
        self.id: int | None = row.id if row else None
        self.revision: int = row.revision if row else 0

    def messages(self, after: int = 0) -> list[tuple[int, Said]]:
        table = tables.messages
        rows = self._rows(table, ["id", *_names(Said)], table.c.id > after, order="id")
        return [(row[0], Said(*row[1:])) for row in rows]

    def items(self) -> list[Item]:
        return [Item(*row) for row in self._rows(tables.items, _names(Item), order="number")]

    def written(self) -> list[Written]:
        return [Written(*row) for row in self._rows(tables.written, _names(Written))]

    def vectors(self, embedder: str) -> list[tuple[bytes, bytes]]:
        rows = self._rows(tables.vectors, ["link", "data"], tables.vectors.c.embedder == embedder)
        return [(link, data) for link, data in rows]

    def forgotten(self) -> set[bytes]:
        return {row.digest for row in self._rows(tables.forgotten, ["digest"])}

    def add_messages(self, messages: Iterable[Said]) -> None:
        rows = [{name: getattr(said, name) for name in _names(Said)} for said in messages]
        self._execute(insert(tables.messages).on_conflict_do_nothing(), rows)

    def put_items(self, items: Iterable[Item]) -> None:
        self._upsert(tables.items, [asdict(item) for item in items])

    def put_written(self, blocks: Iterable[Written]) -> None:
        self._upsert(tables.written, [asdict(block) for block in blocks])

    def put_vectors(self, embedder: str, vectors: Iterable[tuple[bytes, bytes]]) -> None:
        self._upsert(tables.vectors, [{"link": link, "embedder": embedder, "data": data} for link, data in vectors])

    def drop_items(self, ids: Collection[str]) -> None:
        self._delete(tables.items, "id", ids)

    def drop_written_before(self, time: float) -> None:
        table = tables.written
        self._execute(delete(table).where(table.c.scope == self.id, table.c.used <= time), [{}], scoped=False)

    def forget(self, digests: Collection[bytes], links: Collection[bytes]) -> None:
        """Blanks the messages, but keeps their rows, which hold the chain together."""
        table = tables.messages
        blank = update(table).where(table.c.scope == self.id, table.c.link == bindparam("key")).values(text="")
        self._execute(blank, [{"key": link} for link in links], scoped=False)
        self._delete(tables.vectors, "link", links)
        self._execute(insert(tables.forgotten).on_conflict_do_nothing(), [{"digest": digest} for digest in digests])

    def revise(self) -> None:
        """Tells every process to drop what it has cached of this scope."""
        self._execute(update(tables.scopes).filter_by(id=self.id), [{"revision": self.revision + 1}], scoped=False)

    def erase(self) -> None:
        self._execute(delete(tables.scopes).filter_by(id=self.id), [{}], scoped=False)

    def _rows(self, table: Table, names: list[str], *where: Any, order: str | None = None) -> Iterable[Any]:
        if self._connection is None or self.id is None:
            return ()
        query = select(*table.c[tuple(names)]).where(table.c.scope == self.id, *where).order_by(order)
        return self._connection.execute(query)

    def _upsert(self, table: Table, rows: list[Json]) -> None:
        new = insert(table)
        changed = {column.name: new.excluded[column.name] for column in table.c if not column.primary_key}
        self._execute(new.on_conflict_do_update(index_elements=table.primary_key, set_=changed), rows)

    def _delete(self, table: Table, column: str, keys: Collection[object]) -> None:
        statement = delete(table).where(table.c.scope == self.id, table.c[column] == bindparam("key"))
        self._execute(statement, [{"key": key} for key in keys], scoped=False)

    def _execute(self, statement: Any, rows: list[Json], scoped: bool = True) -> None:
        assert self._connection
        if rows:
            self._connection.execute(statement, [row | {"scope": self.id} for row in rows] if scoped else rows)


def _names(record: type[Said | Item | Written]) -> list[str]:
    return [field.name for field in fields(record)]
