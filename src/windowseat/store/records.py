"""The rows of the store, as values."""

import hashlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

from windowseat.conversation import Json, Role
from windowseat.errors import InvalidRequest

ItemKind = Literal["fact", "pin", "relationship"]
Origin = Literal["chat", "model", "manual"]
Ending = Literal["superseded", "evicted", "unpinned", "set_aside"]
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
    text: str  # with a gap for each statement that was forgotten; empty if the whole message was
    time: float  # when it was first seen
    name: str = ""  # the speaker's, if the caller gave one


class Location(NamedTuple):
    """Where a statement lies: its message, and its span in that message's text."""

    link: bytes
    start: int
    stop: int

    @property
    def id(self) -> str:
        return f"{short_id(self.link)}-{self.start}-{self.stop}"

    def overlaps(self, other: "Location") -> bool:
        return self.link == other.link and self.start < other.stop and other.start < self.stop


class Redaction(NamedTuple):
    """What stays of a forgotten statement. The key is a digest for every copy of a message, or `at` for one."""

    key: bytes
    start: int
    stop: int

    @staticmethod
    def at(link: bytes) -> bytes:
        return b"@" + link  # a first message's link is its digest


@dataclass(frozen=True)
class Item:
    """A statement that is shown in every chat. It has its own text, since its message may not be kept."""

    id: str
    kind: ItemKind
    slot: str  # its topic, such as "home"
    text: str
    time: float
    origin: Origin
    link: bytes | None = None  # the message that it came from
    digest: bytes | None = None
    chat: str | None = None
    ended: Ending | None = None
    number: int = 0
    start: int | None = None  # None if it was entered directly, or stored in format 1
    stop: int | None = None
    pin: str | None = None  # if a fact is pinned, the id of that pin
    replaced_by: str | None = None
    name: str = ""  # the speaker's, where a chat has several people
    is_dated: bool = True  # its meaning depends on when it was said
    is_provisional: bool = False  # the light reader found it, and the full one will look again

    @property
    def is_pinned(self) -> bool:
        return self.kind == "pin" or self.pin is not None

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


class Vector(NamedTuple):
    """A statement's vector."""

    link: bytes
    start: int
    stop: int
    data: bytes  # numbers as STORED_FLOAT
