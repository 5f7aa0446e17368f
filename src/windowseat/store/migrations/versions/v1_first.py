"""The first stored format. Its release kept the vectors as pgvector's `halfvec`, which the next one drops."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    def scope(primary_key: bool = True) -> sa.Column[int]:
        owner = sa.ForeignKey("scopes.id", ondelete="CASCADE")
        return sa.Column("scope", sa.Integer, owner, primary_key=primary_key, nullable=False)

    def create_log(name: str, *columns: sa.schema.SchemaItem) -> None:
        id = sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)
        op.create_table(name, id, scope(primary_key=False), *columns, sqlite_autoincrement=True)
        op.create_index(f"{name}_new", name, ["scope", "id"])

    op.create_table(
        "scopes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("user", sa.Text, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("revision", "edition")),
        sa.UniqueConstraint("user", "agent"),
        sqlite_autoincrement=True,
    )
    create_log(
        "messages",
        sa.Column("link", sa.LargeBinary, nullable=False),
        sa.Column("parent", sa.LargeBinary),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("chat", "role", "text")),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("keywords", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("scope", "link"),
    )
    create_log(
        "vectors",
        sa.Column("link", sa.LargeBinary, nullable=False),
        sa.Column("passage", sa.Integer, nullable=False),
        sa.Column("embedder", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("scope", "link", "passage"),
    )
    create_log(
        "epochs",
        sa.Column("link", sa.LargeBinary, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("model", "epoch")),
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
    op.create_table(
        "leases", scope(), sa.Column("job", sa.Text, primary_key=True), sa.Column("until", sa.Double, nullable=False)
    )
    op.create_table(
        "keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("hash", sa.LargeBinary, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "role")),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("revoked", sa.Double),
    )
