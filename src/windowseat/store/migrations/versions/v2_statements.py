"""Memory is made of statements: items and vectors point at a span, and forgetting and branches have tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    def scope(primary_key: bool = True) -> sa.Column[int]:
        owner = sa.ForeignKey("scopes.id", ondelete="CASCADE")
        return sa.Column("scope", sa.Integer, owner, primary_key=primary_key, nullable=False)

    op.alter_column("messages", "keywords", new_column_name="statements")
    op.add_column("messages", sa.Column("name", sa.Text, nullable=False, server_default=""))
    columns: list[sa.Column[Any]] = [
        *(sa.Column(name, sa.Integer) for name in ("start", "stop")),
        *(sa.Column(name, sa.Text) for name in ("pin", "replaced_by")),
        sa.Column("name", sa.Text, nullable=False, server_default=""),
        sa.Column("is_dated", sa.Boolean, nullable=False, server_default=sa.true()),
        sa.Column("is_provisional", sa.Boolean, nullable=False, server_default=sa.false()),
    ]
    for column in columns:
        op.add_column("items", column)
    op.create_table(
        "redactions",
        scope(),
        sa.Column("key", sa.LargeBinary, primary_key=True),
        *(sa.Column(name, sa.Integer, primary_key=True) for name in ("start", "stop")),
    )
    op.create_table("abandoned", scope(), sa.Column("link", sa.LargeBinary, primary_key=True))

    # Both are made again from the messages. The old vectors were of passages, and may be pgvector's.
    op.execute("DELETE FROM epochs")
    op.drop_table("vectors")
    op.create_table(
        "vectors",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        scope(primary_key=False),
        sa.Column("link", sa.LargeBinary, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("start", "stop")),
        sa.Column("embedder", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("scope", "link", "start"),
        sqlite_autoincrement=True,
    )
    op.create_index("vectors_new", "vectors", ["scope", "id"])
