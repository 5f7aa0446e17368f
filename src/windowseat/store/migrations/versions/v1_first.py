"""The first stored format. Migrations are never edited once released."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    def scope(primary_key: bool = True) -> sa.Column[int]:
        owner = sa.ForeignKey("scopes.id", ondelete="CASCADE")
        return sa.Column("scope", sa.Integer, owner, primary_key=primary_key, nullable=False, index=not primary_key)

    op.create_table(
        "scopes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("user", sa.Text, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("revision", "edition")),
        sa.UniqueConstraint("user", "agent"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "messages",
        sa.Column("id", sa.Integer, primary_key=True),
        scope(primary_key=False),
        sa.Column("link", sa.LargeBinary, nullable=False),
        sa.Column("parent", sa.LargeBinary),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("chat", "role", "text")),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("keywords", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("scope", "link"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "vectors",
        scope(),
        sa.Column("link", sa.LargeBinary, primary_key=True),
        sa.Column("embedder", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "items",
        scope(),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "slot", "text", "origin")),
        sa.Column("time", sa.Double, nullable=False),
        *(sa.Column(name, sa.LargeBinary) for name in ("link", "digest")),
        *(sa.Column(name, sa.Text) for name in ("chat", "ended")),
    )
    op.create_table(
        "written",
        scope(),
        sa.Column("link", sa.LargeBinary, primary_key=True),
        sa.Column("depth", sa.Integer, primary_key=True),
        sa.Column("length", sa.Integer, nullable=False),
        sa.Column("notes", sa.JSON, nullable=False),
        sa.Column("used", sa.Double, nullable=False),
    )
    op.create_table("forgotten", scope(), sa.Column("digest", sa.LargeBinary, primary_key=True))
