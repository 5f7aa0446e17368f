"""Memory is a log: items have links and frames, and a guess ends none. Messages say where they were sent."""

from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

from windowseat.store import upgrading

revision = "3"
down_revision = "2"

UPGRADED = ("slot", "ended", "start", "stop", "worth", "edited", "links")


def upgrade() -> None:
    def is_hosted() -> sa.Column[bool]:
        return sa.Column("is_hosted", sa.Boolean, nullable=False, server_default=sa.false())

    columns: dict[str, list[sa.Column[Any]]] = {
        "messages": [
            is_hosted(),
            sa.Column("job", sa.Double, nullable=False, server_default="0"),
            sa.Column("reader", sa.Integer, nullable=False, server_default="0"),
        ],
        "items": [
            is_hosted(),
            sa.Column("role", sa.Text, nullable=False, server_default="user"),
            sa.Column("place", sa.Integer, nullable=False, server_default="0"),
            sa.Column("worth", sa.Double, nullable=False, server_default="0"),
            sa.Column("edited", sa.Double),
            *(sa.Column(name, sa.JSON, nullable=False, server_default="[]") for name in ("links", "frame")),
            sa.Column("vector", sa.LargeBinary),
        ],
    }
    for table, added in columns.items():
        for column in added:
            op.add_column(table, column)
    _upgrade_items(op.get_bind())
    op.drop_column("items", "replaced_by")
    op.execute("DELETE FROM epochs")


def _upgrade_items(connection: sa.Connection) -> None:
    items, messages = (sa.Table(name, sa.MetaData(), autoload_with=connection) for name in ("items", "messages"))
    stored = connection.execute(items.select().order_by(items.c.scope, items.c.number)).mappings().all()
    for scope, its_rows in groupby(stored, key=lambda row: row["scope"]):
        rows = list(map(dict, its_rows))
        sources = sa.select(items.c.link).filter_by(scope=scope, start=None)
        texts = sa.select(messages.c.link, messages.c.text).filter_by(scope=scope).where(messages.c.link.in_(sources))
        upgrading.upgrade(rows, {row.link: row.text for row in connection.execute(texts)})
        for row in rows:
            changed = {name: row[name] for name in UPGRADED}
            connection.execute(items.update().filter_by(scope=scope, id=row["id"]).values(changed))
