"""The rows of the store, as values."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from windowseat.conversation import Json, Role
from windowseat.errors import InvalidRequest

ItemKind = Literal["fact", "pin", "relationship"]
Origin = Literal["chat", "model", "manual"]
LONGEST_NAME = 300  # two such names fit an index entry of PostgreSQL
STORED_FLOAT = ">f2"


def short_id(link: bytes) -> str:
    """What users know a message by."""
    return link.hex()[:16]


def check_name(what: str, name: str, longest: int = LONGEST_NAME) -> None:
    if not isinstance(name, str) or len(name) > longest or not name.isprintable():
        raise InvalidRequest(f"The {what}'s name must be printable text of at most {longest} characters.")


@dataclass(frozen=True)
class Scope:
    """Whose memory it is. With no user there is none beyond the request's own messages."""

    user: str = ""
    agent: str = ""

    def __post_init__(self) -> None:
        for what, name in (("user", self.user), ("agent", self.agent)):
            check_name(what, name)

    def covers(self, other: "Scope") -> bool:
        """A user without an agent stands for all of that user's agents too."""
        return other.user == self.user and self.agent in ("", other.agent)


@dataclass(frozen=True, slots=True)
class StoredMessage:
    """A message. `link` hashes the whole history up to it, and `digest` the message alone."""

    link: bytes
    parent: bytes | None
    digest: bytes
    chat: str
    role: Role
    text: str  # empty once forgotten
    time: float  # when it was first seen


@dataclass(frozen=True)
class Item:
    id: str
    kind: ItemKind
    slot: str  # what it is about, such as "home"
    text: str
    time: float
    origin: Origin
    link: bytes | None = None  # the message that it came from
    digest: bytes | None = None
    chat: str | None = None
    ended: Literal["superseded", "evicted"] | None = None
    number: int = 0

    @property
    def mark(self) -> bytes:
        """What stays of it once it is forgotten."""
        return hashlib.sha256(self.id.encode()).digest()


@dataclass(frozen=True)
class ModelNotes:
    """A model's notes on the block of messages that ends at `link`."""

    link: bytes
    depth: int
    length: int  # messages
    notes: list[Json]
    used: float


@dataclass(frozen=True, slots=True)
class Vector:
    link: bytes
    passage: int  # its number within the message
    data: bytes  # numbers as STORED_FLOAT
