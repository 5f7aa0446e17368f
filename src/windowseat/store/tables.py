"""The schema as it is now. Every change to it needs a new file in `migrations/versions`."""

from sqlalchemy import (
    JSON,
    Column,
    Double,
    ForeignKey,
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
    return Column("scope", Integer, owner, primary_key=primary_key, nullable=False, index=not primary_key)


# Ids are never reused: a new scope id tells other processes of an erasure, and message ids tell them what is new.
scopes = Table(
    "scopes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("user", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("edition", Integer, nullable=False),  # counts the changes to its items
    UniqueConstraint("user", "agent"),
    sqlite_autoincrement=True,
)
messages = Table(
    "messages",
    metadata,
    Column("id", Integer, primary_key=True),
    _scope(),
    Column("link", LargeBinary, nullable=False),
    Column("parent", LargeBinary),
    Column("digest", LargeBinary, nullable=False),
    Column("chat", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("keywords", LargeBinary, nullable=False),  # as recall/postings.py packs them
    UniqueConstraint("scope", "link"),
    sqlite_autoincrement=True,
)
vectors = Table(
    "vectors",
    metadata,
    _scope(primary_key=True),
    Column("link", LargeBinary, primary_key=True),
    Column("embedder", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),  # little-endian float16, a row for each passage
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
)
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
