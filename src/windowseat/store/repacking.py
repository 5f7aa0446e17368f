"""After a migration, splits the stored messages into statements, so that no chat has to wait for that."""

import logging

from sqlalchemy import bindparam, func, select, update

from windowseat.statements.packed import is_current, pack
from windowseat.store import tables
from windowseat.store.database import Database

log = logging.getLogger("windowseat")

BATCH = 5_000


def repack(database: Database) -> None:
    """If this is interrupted, the rest are split when their scope is loaded."""
    row = tables.messages.c
    batches = select(*row["id", "role", "text", "statements"]).where(row.id > bindparam("last")).order_by(row.id)
    change = update(tables.messages).where(row.id == bindparam("key"), row.text == bindparam("said"))
    with database.engine.connect() as connection:
        total = connection.execute(select(func.count(row.id))).scalar_one()
    last = 0
    for done in range(0, total, BATCH):
        if total > BATCH:
            log.warning("Upgrading %s: %s of %s messages.", database, f"{done:,}", f"{total:,}")
        with database.engine.connect() as connection:
            rows = connection.execute(batches.limit(BATCH), {"last": last}).all()
        stale = [r for r in rows if not is_current(r.statements)]
        if packed := [{"key": r.id, "said": r.text, "statements": pack(r.text, r.role)} for r in stale]:
            with database.writing() as connection:
                connection.execute(change, packed)
        last = rows[-1].id if rows else last
