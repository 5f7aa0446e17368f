"""A stored message as the reader sees it, with the messages around it."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from cachetools import LRUCache

from windowseat.conversation.order import OPENING
from windowseat.memory.archive import Archive
from windowseat.statements import Reader, Span, Statement, split
from windowseat.statements.frames import COLONS, frame_of
from windowseat.statements.reader import PREFIX
from windowseat.statements.scenes import FRAMES, MAY_OPEN, SURELY_OPENS, open_scenes, scene_odds
from windowseat.statements.statement import ANNOUNCED_FOR, LIKELY, Neighbour, announces, story_share
from windowseat.store import Item, ItemKind, Location, StoredMessage
from windowseat.store.records import item_id

HELD = 1024  # messages
STRETCH = 40  # statements. Of a long message, only the stretch that matters is read, with those beside it.
GLANCE = 6  # statements of a message that is only context
SEARCHED = 40  # messages, among which a speaker's previous one is sought
LONGEST_SCENE = 60  # messages of the user's
RECENT = 5  # messages, which tell whether a chat is a story


class Scene(NamedTuple):
    """A stretch of a chat in which the user speaks as somebody else, by the words that opened it."""

    message: StoredMessage
    opening: Statement
    log_odds: float


class Readings:
    """Reads an archive's messages, and holds on to the latest."""

    def __init__(self, archive: Archive, reader: Reader) -> None:
        self.archive, self.reader = archive, reader
        self.scene_odds = lru_cache(HELD)(scene_odds)
        self._spans: LRUCache[tuple[str, str], list[Span]] = LRUCache(HELD)
        self._statements: LRUCache[object, list[Statement]] = LRUCache(HELD)

    def of(self, message: StoredMessage, around: int | None = None) -> "Reading":
        """`around` is a place in its text. Without one, a long message is read at both ends."""
        spans = self.spans(message)
        if around is not None:
            stretch = sum(span.start < around for span in spans) // STRETCH * STRETCH
            spans = spans[max(stretch - STRETCH // 2, 0) : stretch + STRETCH + STRETCH // 2]
        elif len(spans) > 2 * STRETCH:
            spans = [*spans[:STRETCH], *spans[-STRETCH:]]
        return Reading(message, self._read(message, spans), self)

    def start_of(self, message: StoredMessage) -> list[Statement]:
        return self._read(message, self.spans(message)[:GLANCE])

    def end_of(self, message: StoredMessage) -> list[Statement]:
        return self._read(message, self.spans(message)[-GLANCE:])

    def spans(self, message: StoredMessage) -> list[Span]:
        if (key := (message.text, message.role)) not in self._spans:
            found = split(message.text, message.role) if message.text != OPENING else []
            self._spans[key] = [span for span in found if span.voice != "code"]
        return self._spans[key]

    def _read(self, message: StoredMessage, spans: Sequence[Span]) -> list[Statement]:
        key = message.text, message.role, tuple(spans), len(self.archive.without_vectors.get(message.link, ()))
        if key not in self._statements:
            self._statements[key] = self.reader.read(message.text, message.role, spans)
        return self._statements[key]


class Reading:
    """A stored message with its statements, and the messages around it. `alone` has each as it reads by itself."""

    def __init__(self, message: StoredMessage, alone: list[Statement], readings: Readings) -> None:
        self.message, self.alone, self._readings = message, alone, readings
        self.archive, self.reader = readings.archive, readings.reader

    @cached_property
    def in_context(self) -> list[Statement]:
        """The user's statements, as they read in their context."""
        return self.reader.in_context(self.alone, self.context, self.message.job)

    def message_at(self, place: Neighbour) -> StoredMessage | None:
        same_speaker = (older for older in self._earlier() if older.role == self.message.role)
        match place:
            case "before":
                return next(self._earlier(), None)
            case "previous":
                return next(same_speaker, None)
            case "reply":
                return self._reply_to(self.message)
            case "next":
                reply = self._reply_to(self.message)
                return reply and self._reply_to(reply)
            case "opening":
                return self._opening()
            case "announcement":
                recent = islice(same_speaker, ANNOUNCED_FOR)
                return next((older for older in recent if announces(self._readings.start_of(older))), None)

    def context(self, place: Neighbour) -> list[Statement]:
        """Of the messages just before this one their end, and of any other its start."""
        if not (message := self.message_at(place)):
            return []
        return self._readings.end_of(message) if place in ("before", "previous") else self._readings.start_of(message)

    def beside(self, place: Neighbour) -> "Reading | None":
        message = self.message_at(place)
        return self._readings.of(message) if message and message.text else None

    def frame(self, at: int, said: Sequence[Statement]) -> list[tuple[StoredMessage, Statement]]:
        """Of `said[at]`, each part with its message."""
        parts = frame_of(at, said, self.context)
        return [((place and self.message_at(place)) or self.message, statement) for place, statement in parts]

    def speaker_at(self, stop: int) -> str:
        """By the caller's `name`, or by a prefix. In a group every message has one, which tells it from "Update:"."""
        message = self.message
        prefixes = [found[1] for found in PREFIX.finditer(message.text, 0, stop)]
        if message.name or not prefixes:
            return message.name
        earlier = self.message_at("previous")
        its_prefix = earlier and PREFIX.match(earlier.text)
        if its_prefix and self.reader.is_name(its_prefix[1]) and PREFIX.match(message.text):  # though it be "Rose:"
            return next(filter(self.reader.is_name, reversed(prefixes)), prefixes[0])
        names = list(filter(self.reader.is_name, prefixes))
        return names[-1] if names and (not (earlier and earlier.text) or earlier.name or its_prefix) else ""

    def is_role_play(self) -> bool:
        """A scene was surely opened, or the latest messages are mostly a story. One tale is not enough."""
        if self._scene and self._scene.log_odds >= SURELY_OPENS:
            return True
        spoken = filter(self._readings.spans, self._earlier())
        earlier = list(map(self._readings.end_of, islice(spoken, RECENT - 1)))
        reply = [self.context("reply")] if not earlier and story_share(self.alone) >= LIKELY / 2 else []
        shares = map(story_share, [self.alone, *earlier, *reply])
        return fmean(shares) >= LIKELY

    def opening_of_scene(self) -> list[tuple[StoredMessage, Statement]]:
        """As a part of a frame, if an earlier message opened the scene that this one is in."""
        scene = self._scene
        if not scene or scene.log_odds < FRAMES or scene.message is self.message:
            return []
        return [(scene.message, scene.opening)]

    def item(self, kind: ItemKind, span: Span | Location, message: StoredMessage | None = None) -> Item:
        """For a span of this message, or of another."""
        message = message or self.message
        text = " ".join(message.text[span.start : span.stop].split())
        family = kind if kind in ("pin", "relationship") else "fact"  # so that a better reading keeps the id
        return Item(
            item_id(message.link, family, text),
            kind,
            "",
            text,
            message.time,
            "chat",
            message.link,
            message.digest,
            message.chat,
            start=span.start,
            stop=span.stop,
            name=self.speaker_at(span.stop) if message is self.message else message.name,
            role=message.role,
            place=self.archive.place_of(message.link),
            is_hosted=message.is_hosted,
        )

    @cached_property
    def _scene(self) -> Scene | None:
        """The scene that this message is most surely in. A pasted text opens none."""
        odds = self._readings.scene_odds
        by_user = (older for older in self.archive.path(self.message) if older.role == "user")
        recent = list(islice(by_user, LONGEST_SCENE))
        scenes = []
        for age, log_odds in open_scenes(odds(message.text) for message in recent):
            said = self._readings.of(recent[age]).alone
            opening = max(said, key=lambda statement: odds(statement.text).opens, default=None)
            if opening and opening.span.voice in ("own", "fiction"):
                scenes.append(Scene(recent[age], opening, log_odds))
        return max(scenes, key=lambda scene: scene.log_odds, default=None)

    def _opening(self) -> StoredMessage | None:
        """What sets the tone for this message: its scene's opening, or else the chat's, unless that is done with."""
        if self._scene and self._scene.message is not self.message:
            return self._scene.message
        by_user = [older for older in self._earlier() if older.role == "user" and older.text]
        return by_user[-1] if by_user and not self._brings_its_text(by_user[-1]) else None

    def _brings_its_text(self, request: StoredMessage) -> bool:
        """As "Proofread this: …" does. It then says nothing of the messages to come."""
        own = [statement for statement in self._readings.start_of(request) if statement.span.voice == "own"]
        if any(self._readings.scene_odds(statement.text).opens > MAY_OPEN for statement in own):
            return False
        if not (intros := [statement for statement in own if announces([statement])]):
            return False
        return intros[-1].span.stop < len(request.text) or any(colon in intros[-1].text[:-1] for colon in COLONS)

    def _earlier(self) -> Iterator[StoredMessage]:
        """The messages before this one, the nearest first."""
        return islice(self.archive.path(self.message), 1, SEARCHED)

    def _reply_to(self, message: StoredMessage) -> StoredMessage | None:
        """The latest, of several tries."""
        children = reversed(self.archive.children.get(message.link, ()))
        link = next((link for link in children if link not in self.archive.abandoned), None)
        return self.archive.messages[link] if link else None
