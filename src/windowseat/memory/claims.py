"""What a user's message says that should outlast its chat: facts, instructions, a relationship, and requests.

Only the user's own voice counts: nothing pasted, quoted or supposed, and in role-play only the relationship.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from statistics import fmean

from windowseat.conversation.order import OPENING
from windowseat.memory.archive import Archive
from windowseat.memory.facts import INSTRUCTION, item_id
from windowseat.statements import Reader, Statement
from windowseat.statements.reader import PREFIX
from windowseat.statements.statement import LIKELY, story_share
from windowseat.store import Item, ItemKind, StoredMessage

SURE = 0.8
LASTING = 0.66  # a passing remark that is taken for a fact stays in every prompt
LONGEST_FACT, LONGEST_PIN = 280, 600  # characters
RECENT, SAMPLE = 5, 2_000  # the messages that tell whether a chat is a story, and the characters of each
SIDES = ("bond", "feeling", "trust")


@dataclass(frozen=True)
class Claims:
    """One message of the user's, and what it claims."""

    message: StoredMessage
    archive: Archive
    reader: Reader
    said: list[Statement]

    @classmethod
    def of(cls, message: StoredMessage, archive: Archive, reader: Reader) -> "Claims":
        return cls(message, archive, reader, reader.read(message.text))

    @property
    def sincere(self) -> list[Statement]:
        """A sure "suppose" holds for the rest of the message."""
        before_any = takewhile(lambda statement: statement.labels.supposed < SURE, self.said)
        return [s for s in before_any if s.span.voice == "own" and s.labels.supposed < LIKELY]

    def facts(self) -> list[Item]:
        """How the user always wants to be answered is a fact about them too."""
        found = [
            replace(self.item("fact", [statement]), is_provisional=statement.vector is None)
            for statement in self.sincere
            if (statement.labels.fact >= (LIKELY if statement.vector is None else LASTING) or _instructs(statement))
            and not _pins(statement)
            and statement.labels.forget < LIKELY
            and not statement.is_question
            and len(statement.text) <= LONGEST_FACT
        ]
        return [] if found and self.is_role_play() else found

    def relationship(self) -> Iterator[Item]:
        for statement in self.said:
            scores = {side: getattr(statement.labels, side) for side in SIDES}
            side = max(scores, key=scores.__getitem__)
            if scores[side] >= LIKELY and statement.span.voice != "pasted" and not statement.is_question:
                yield replace(self.item("relationship", [statement]), slot=side)

    def pins(self) -> Iterator[Item]:
        """A bare "Remember this:" means what follows it, and "Remember that" what came before."""
        for statement in filter(_pins, self.sincere):
            at, last = self.said.index(statement), statement.span.start + LONGEST_PIN
            before, after = self.said[max(at - 1, 0) : at], self.said[at + 1 :]
            if not self.is_bare(statement):
                yield self.item("pin", [statement, *takewhile(lambda clause: not clause.span.opens, after)])
            elif after and (statement.text.endswith((":", "：")) or not (before or self.previous())):
                fitting = (later for later in after if later.span.stop <= last)
                if meant := list(takewhile(lambda later: later.span.voice == "own", fitting)):
                    yield self.item("pin", [statement, *meant])
            elif before and before[0].span.voice == "own":
                yield self.item("pin", [*before, statement])
            elif not before and (previous := self.previous()):
                told = (s for s in previous.sincere if not s.is_question and s.labels.chatter < SURE)
                yield from (previous.item("pin", [s]) for s in islice(told, 4))

    def requests_to_forget(self) -> list[Statement]:
        return [statement for statement in self.sincere if statement.labels.forget >= LIKELY]

    def is_bare(self, request: Statement) -> bool:
        return not request.terms - self.reader.weights.request_terms

    def previous(self) -> "Claims | None":
        """The user's message before this one."""
        older = (message for message in islice(self.archive.path(self.message), 1, 40) if message.role == "user")
        found = next(older, None)
        return Claims.of(found, self.archive, self.reader) if found and found.text else None

    def item(self, kind: ItemKind, statements: Sequence[Statement]) -> Item:
        message, first, stop = self.message, statements[0], statements[-1].span.stop
        text = " ".join(message.text[first.span.start : stop].split())
        return Item(
            item_id(message.link, kind, text),
            kind,
            INSTRUCTION if _instructs(first) else first.topic if first.labels.fact >= LIKELY else "",
            text,
            message.time,
            "chat",
            message.link,
            message.digest,
            message.chat,
            start=first.span.start,
            stop=stop,
            name=self.speaker_of(first),
            is_dated=any(statement.labels.when >= LIKELY for statement in statements),
        )

    def speaker_of(self, statement: Statement) -> str:
        return speaker_in(self.message, statement.span.stop, self.archive, self.reader)

    def is_role_play(self) -> bool:
        """It was proposed, or the latest messages are mostly a story. One tale that was asked for is not enough."""
        before = islice(self.archive.path(self.message), 1, 40)
        spoken = (message for message in before if message.role != "tool" and message.text not in ("", OPENING))
        earlier = [self.reader.read(message.text[:SAMPLE], message.role) for message in islice(spoken, RECENT - 1)]
        return self.archive.is_role_play(self.message) or fmean(map(story_share, [self.said, *earlier])) >= LIKELY


def speaker_in(message: StoredMessage, stop: int, archive: Archive, reader: Reader) -> str:
    """By the caller's `name`, or by a prefix. In a group every message has one, which tells it from "Update:"."""
    names = [found[1] for found in PREFIX.finditer(message.text, 0, stop) if reader.is_name(found[1])]
    if message.name or not names:
        return message.name
    earlier = next((m for m in islice(archive.path(message), 1, 40) if m.role == message.role and m.text), None)
    return names[-1] if earlier is None or earlier.name or PREFIX.match(earlier.text) else ""


def _pins(statement: Statement) -> bool:
    """A pin never gives way, so a doubtful request makes none."""
    return statement.labels.remember >= max(SURE, statement.labels.lookback, statement.labels.forget)


def _instructs(statement: Statement) -> bool:
    return statement.labels.standing >= max(LASTING, statement.labels.fact) and statement.labels.leans < LIKELY
