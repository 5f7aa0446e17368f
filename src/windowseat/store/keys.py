"""API keys. A key is 256 random bits, so a plain hash is enough to keep it secret."""

import hashlib
import os
import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

from sqlalchemy import func, insert, select, update

from windowseat.errors import InvalidRequest, NotFound
from windowseat.settings import Settings
from windowseat.store import tables
from windowseat.store.records import Scope
from windowseat.store.store import Store

ROLES = ("user", "front-end", "admin")


@dataclass(frozen=True)
class Key:
    """An API key, without its secret."""

    id: str
    hash: bytes
    name: str
    role: str
    created: float
    revoked: float | None = None  # the row stays, so that revoking the last key does not turn keys off


class KeysMarker:
    """An empty file in the data folder. It says that a store has keys, for when the store itself cannot."""

    def __init__(self, store: Store, settings: Settings) -> None:
        suffix = f"-{hash_of(str(store)).hex()[:8]}" if settings.database else ""  # databases may share a folder
        self.path = settings.data_dir / f"keys-on{suffix}"

    @property
    def is_set(self) -> bool:
        return os.path.exists(self.path)  # noqa: PTH110, as Path.exists raises for a folder that may not be read

    def set(self) -> None:
        if not self.is_set:
            with suppress(OSError):  # a replica may have no folder to write to
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.path.touch(mode=0o600)


def hash_of(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def create_key(store: Store, name: str, role: str) -> str:
    if role not in ROLES:
        raise InvalidRequest(f"There is no role {role!r}. Use one of: {', '.join(ROLES)}.")
    if not Scope(name).user:
        raise InvalidRequest("A key needs a name. Give the user whom it stands for.")
    id = secrets.token_hex(4)
    secret = f"ws-{id}-{secrets.token_hex(32)}"
    with store.transaction() as connection:
        connection.execute(insert(tables.keys), asdict(Key(id, hash_of(secret), name, role, time.time())))
    return secret


def read_keys(store: Store) -> dict[bytes, Key]:
    return {row.hash: Key(*row) for row in store.rows(select(tables.keys).order_by(tables.keys.c.created))}


def revoke_key(store: Store, id: str) -> None:
    revoked = func.coalesce(tables.keys.c.revoked, time.time())
    with store.transaction() as connection:
        if not connection.execute(update(tables.keys).filter_by(id=id).values(revoked=revoked)).rowcount:
            raise NotFound("No key has that id. `windowseat keys list` shows them.")
