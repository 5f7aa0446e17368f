"""The rows of one scope. No query here can reach another's."""

from collections.abc import Collection, Iterable, Iterator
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
        mine = select(*tables.scopes.c["id", "revision", "edition"]).filter_by(user=scope.user, agent=scope.agent)
        row = connection.execute(mine).first() if connection else None
        self.id: int | None = row.id if row else None
        self.revision: int = row.revision if row else 0
        self.edition: int = row.edition if row else 0

    def messages(self, after: int = 0) -> Iterator[tuple[int, Said, bytes]]:
        """Each with its row's id and its keywords."""
        table = tables.messages
        rows = self._rows(table, ["id", "keywords", *_names(Said)], table.c.id > after, order="id")
        return ((id, Said(*said), keywords) for id, keywords, *said in rows)

    def items(self) -> list[Item]:
        return [Item(*row) for row in self._rows(tables.items, _names(Item), order="number")]

    def written(self) -> list[Written]:
        return [Written(*row) for row in self._rows(tables.written, _names(Written))]

    def vectors(self, embedder: str, after: bytes, most: int) -> list[tuple[bytes, bytes]]:
        table = tables.vectors
        wanted = table.c.embedder == embedder, table.c.link > after
        rows = self._rows(table, ["link", "data"], *wanted, order="link", most=most)
        return [(link, data) for link, data in rows]

    def forgotten(self) -> set[bytes]:
        return {row.digest for row in self._rows(tables.forgotten, ["digest"])}

    def put_messages(self, messages: Iterable[tuple[Said, bytes]]) -> None:
        """Of one that is there already, only the keywords change."""
        names, new = _names(Said), insert(tables.messages)
        rows = [{name: getattr(said, name) for name in names} | {"keywords": keywords} for said, keywords in messages]
        self._execute(new.on_conflict_do_update(["scope", "link"], set_={"keywords": new.excluded.keywords}), rows)

    def put_items(self, items: Iterable[Item]) -> None:
        if rows := [asdict(item) for item in items]:
            self._upsert(tables.items, rows)
            self._count("edition")

    def put_written(self, blocks: Iterable[Written]) -> None:
        self._upsert(tables.written, [asdict(block) for block in blocks])

    def put_vectors(self, embedder: str, vectors: Iterable[tuple[bytes, bytes]]) -> None:
        self._upsert(tables.vectors, [{"link": link, "embedder": embedder, "data": data} for link, data in vectors])

    def drop_items(self, ids: Collection[str]) -> None:
        self._delete(tables.items, "id", ids)
        self._count("edition")

    def drop_written_before(self, time: float) -> None:
        table = tables.written
        self._execute(delete(table).where(table.c.scope == self.id, table.c.used <= time), [{}], scoped=False)

    def forget(self, digests: Collection[bytes], links: Collection[bytes]) -> None:
        """Blanks the messages, but keeps their rows, which hold the chain together."""
        table = tables.messages
        row = update(table).where(table.c.scope == self.id, table.c.link == bindparam("key"))
        self._execute(row.values(text="", keywords=b""), [{"key": link} for link in links], scoped=False)
        self._delete(tables.vectors, "link", links)
        self._execute(insert(tables.forgotten).on_conflict_do_nothing(), [{"digest": digest} for digest in digests])

    def revise(self) -> None:
        """Tells every process to drop what it has cached of this scope."""
        self._count("revision")

    def erase(self) -> None:
        self._execute(delete(tables.scopes).filter_by(id=self.id), [{}], scoped=False)

    def _count(self, column: str) -> None:
        counted = update(tables.scopes).filter_by(id=self.id).values({column: tables.scopes.c[column] + 1})
        self._execute(counted, [{}], scoped=False)

    def _rows(
        self, table: Table, names: list[str], *where: Any, order: str | None = None, most: int | None = None
    ) -> Iterable[Any]:
        if self._connection is None or self.id is None:
            return ()
        query = select(*table.c[tuple(names)]).where(table.c.scope == self.id, *where).order_by(order).limit(most)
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
