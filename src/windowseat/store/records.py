"""The rows of the store, as values."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from windowseat.conversation import Json, Role
from windowseat.errors import InvalidRequest

NO_TIME = 0.0  # of an imported message without a date, which so counts as older than any other

# "news" is anything else of the user's life. A plain "statement" is held only as a frame, or to be set aside.
ItemKind = Literal["fact", "todo", "plan", "news", "pin", "relationship", "statement"]
Origin = Literal["chat", "model", "manual"]
Ending = Literal["corrected", "unpinned", "set_aside"]  # only the owner ends an item
LONGEST_NAME = 300  # two such names fit an index entry of PostgreSQL
STORED_FLOAT = ">f2"
UNREAD, LIGHT, FULL = range(3)  # which reader has read a message


def short_id(link: bytes) -> str:
    """What users know a message by."""
    return link.hex()[:16]


def item_id(*parts: bytes | str) -> str:
    """The same source and text give the same id, so learning a thing twice changes nothing."""
    return hashlib.sha256(b"".join(p if isinstance(p, bytes) else p.encode() for p in parts)).hexdigest()[:12]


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
    time: float  # when it was first seen, or `NO_TIME`
    name: str = ""  # the speaker's, if the caller gave one
    is_hosted: bool = False  # it was said to a hosted model
    job: float = 0  # from 0 to 1, how far its request looked like a program's job, and not the user's own talk
    reader: int = UNREAD  # the best that had read it when it was loaded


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

    def covers(self, other: "Location") -> bool:
        return self.link == other.link and self.start <= other.start and other.stop <= self.stop


class Redaction(NamedTuple):
    """What stays of a forgotten statement. The key is a digest for every copy of a message, or `at` for one."""

    key: bytes
    start: int
    stop: int

    @staticmethod
    def at(link: bytes) -> bytes:
        return b"@" + link  # a first message's link is its digest


class Link(NamedTuple):
    """How likely an item is to repeat an earlier one, or to change it. Both are 0 if the owner has cut it."""

    earlier: str
    repeats: float
    changes: float

    @property
    def strength(self) -> float:
        """How likely the later one is to take the earlier one's place."""
        return min(self.changes + self.repeats, 1)


@dataclass(frozen=True)
class Item:
    """A statement of the log. It has its own text, since its message may not be kept."""

    id: str
    kind: ItemKind
    slot: str  # a fact's topic, such as "home"; a relationship's side; or "instruction"
    text: str
    time: float
    origin: Origin
    message: bytes | None = None  # the link of the one that it came from
    digest: bytes | None = None
    chat: str | None = None
    ended: Ending | None = None
    number: int = 0  # its order of entry into the log
    start: int | None = None  # None if its place in a message is not known
    stop: int | None = None
    pin: str | None = None  # if a fact is pinned, the id of that pin
    name: str = ""  # the speaker's, where a chat has several people
    is_dated: bool = False  # its meaning depends on when it was said
    is_provisional: bool = False  # the light reader found it, and the full one will look again
    role: Role = "user"
    place: int = 0  # of its message among the scope's, which orders those of one time
    worth: float = 1  # the chance that it is needed again
    is_hosted: bool = False
    edited: float | None = None  # when the owner last changed it
    links: tuple[Link, ...] = ()
    frame: tuple[str, ...] = ()  # the ids of the items that it is never shown without
    vector: bytes | None = None  # of it and its frame, as STORED_FLOAT

    @classmethod
    def of(cls, row: Json) -> "Item":
        """The item of a row, in which JSON has made lists of the tuples."""
        values: Json = dict(row, links=tuple(map(Link._make, row["links"])), frame=tuple(row["frame"]))
        values["message"] = values.pop("link")
        return cls(**values)

    def as_row(self) -> Json:
        row = dict(vars(self))
        row["link"] = row.pop("message")
        return row

    @property
    def order(self) -> tuple[float, int, int]:
        return self.time, self.place, self.start or 0

    @property
    def location(self) -> Location | None:
        if self.message and self.start is not None and self.stop:
            return Location(self.message, self.start, self.stop)
        return None

    def overlaps(self, places: Iterable[Location]) -> bool:
        at = self.location
        return at is not None and any(map(at.overlaps, places))

    @property
    def pin_id(self) -> str | None:
        """The id of the pin that it is, or that it bears."""
        return self.id if self.kind == "pin" else self.pin

    @property
    def mark(self) -> bytes:
        """The hash that stays of it once it is forgotten."""
        return hashlib.sha256(self.id.encode()).digest()


class Vector(NamedTuple):
    """A statement's vector, and the model that made it."""

    at: Location
    embedder: str
    data: bytes  # numbers as STORED_FLOAT
