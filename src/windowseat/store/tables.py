"""The schema as it is now. Every change to it needs a new file in `migrations/versions`."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()


def _scope(primary_key: bool = False) -> Column[int]:
    owner = ForeignKey("scopes.id", ondelete="CASCADE")
    return Column("scope", Integer, owner, primary_key=primary_key, nullable=False)


def _log(name: str, *columns: Column[Any] | UniqueConstraint) -> Table:
    """A scope has one writer at a time, so the ids of its rows tell other processes what is new."""
    id = Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    return Table(name, metadata, id, _scope(), *columns, Index(f"{name}_new", "scope", "id"), sqlite_autoincrement=True)


# Ids are never reused, so a new one tells other processes of an erasure.
scopes = Table(
    "scopes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("user", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("edition", Integer, nullable=False),  # counts the changes to its items and branches
    UniqueConstraint("user", "agent"),
    sqlite_autoincrement=True,
)
messages = _log(
    "messages",
    Column("link", LargeBinary, nullable=False),
    Column("parent", LargeBinary),
    Column("digest", LargeBinary, nullable=False),
    Column("chat", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("statements", LargeBinary, nullable=False),  # as statements/packed.py has them
    Column("name", Text, nullable=False),
    Column("is_hosted", Boolean, nullable=False),
    Column("job", Double, nullable=False),
    Column("reader", Integer, nullable=False),
    UniqueConstraint("scope", "link"),
)
vectors = _log(
    "vectors",
    Column("link", LargeBinary, nullable=False),
    Column("start", Integer, nullable=False),
    Column("stop", Integer, nullable=False),
    Column("embedder", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
    UniqueConstraint("scope", "link", "start"),
)
epochs = _log(
    "epochs",
    Column("model", Text, nullable=False),
    Column("link", LargeBinary, nullable=False),
    Column("epoch", Text, nullable=False),  # a cache: one that cannot be read is planned anew
)
items = Table(
    "items",
    metadata,
    _scope(primary_key=True),
    Column("id", Text, primary_key=True),
    Column("number", Integer, nullable=False),  # its place in the scope's history
    Column("kind", Text, nullable=False),
    Column("slot", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("origin", Text, nullable=False),
    Column("link", LargeBinary),
    Column("digest", LargeBinary),
    Column("chat", Text),
    Column("ended", Text),
    Column("start", Integer),
    Column("stop", Integer),
    Column("pin", Text),
    Column("name", Text, nullable=False),
    Column("is_dated", Boolean, nullable=False),
    Column("is_provisional", Boolean, nullable=False),
    Column("role", Text, nullable=False),
    Column("place", Integer, nullable=False),
    Column("worth", Double, nullable=False),
    Column("is_hosted", Boolean, nullable=False),
    Column("edited", Double),
    Column("links", JSON, nullable=False),
    Column("frame", JSON, nullable=False),
    Column("vector", LargeBinary),
)
# Only earlier versions wrote here, a model's notes. They may quote what is forgotten, so each revision deletes them.
written = Table(
    "written",
    metadata,
    _scope(primary_key=True),
    Column("link", LargeBinary, primary_key=True),
    Column("depth", Integer, primary_key=True),
    Column("length", Integer, nullable=False),
    Column("notes", JSON, nullable=False),
    Column("used", Double, nullable=False),
)
forgotten = Table(
    "forgotten",
    metadata,
    _scope(primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
)
redactions = Table(
    "redactions",
    metadata,
    _scope(primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    Column("start", Integer, primary_key=True),
    Column("stop", Integer, primary_key=True),
)
abandoned = Table("abandoned", metadata, _scope(primary_key=True), Column("link", LargeBinary, primary_key=True))
leases = Table(
    "leases",
    metadata,
    _scope(primary_key=True),
    Column("job", Text, primary_key=True),
    Column("until", Double, nullable=False),
)
keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("hash", LargeBinary, nullable=False),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("revoked", Double),
)
