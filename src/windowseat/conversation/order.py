"""Puts messages in the order that strict chat templates accept.

After `arrange`:
- there is at most one system message, and it stands apart;
- the first message is the user's, and two messages of the user or of the assistant never touch;
- each tool call is followed by exactly one result, and each result follows its call;
- no text is lost, and every change is listed in `repairs`.
"""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, groupby, product, takewhile

from windowseat.conversation.messages import Call, Message, Text, Tool
from windowseat.memo import memoized

OPENING = "(The chat begins.)"
NO_RESULT = "(No result was sent.)"
RUN = 64  # messages


@dataclass(frozen=True)
class Conversation:
    """A system prompt, the messages after it in good order, and the tools."""

    system: Message | None
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    forced_tool: str | None = None
    tiers: Mapping[str, str] = field(default_factory=dict)  # the system prompt in several lengths, by name
    repairs: tuple[str, ...] = ()
    left_out: Mapping[int, str] = field(default_factory=dict)  # why, by place in the caller's list
    system_messages: tuple[Message, ...] = ()  # all of them, as they were given

    @cached_property
    def turns(self) -> list[int]:
        """Where each turn opens. A message that holds only asides opens none."""
        silent = {at for at, message in self.with_extras.items() if _holds_only_asides(message)}
        users = [at for at, message in enumerate(self.messages) if message.role == "user" and at not in silent]
        return users if users[:1] == [0] else [0, *users]

    @property
    def first_sent(self) -> int:
        """The place of the first message that the client sent: 1 if `arrange` put a neutral one before it."""
        return 0 if self.messages[0].sources else 1

    @cached_property
    def steps(self) -> list[int]:
        """Where the history can be cut: at each turn, and at each later step within one."""
        return list(filter(self.is_step, range(len(self.messages))))

    def is_step(self, at: int) -> bool:
        is_reply = at < len(self.messages) and self.messages[at].role == "assistant"
        return at in self._openers or (is_reply and at - 1 not in self._openers)

    @cached_property
    def _openers(self) -> set[int]:
        return set(self.turns)

    @cached_property
    def with_extras(self) -> dict[int, Message]:
        """The few that have asides, attachments or fields of their own. Each pass over a long history takes time."""
        return {at: message for at, message in enumerate(self.messages) if message.has_extras}

    @cached_property
    def asides(self) -> list[tuple[int, str]]:
        """The system messages from mid-chat, each with the place of the message that carries it."""
        return [(at, aside) for at, message in self.with_extras.items() for aside in message.asides]

    @cached_property
    def chain(self) -> list[bytes]:
        """For each message, the hash of the whole history up to it."""
        digests = [message.digest for message in self.messages]
        links = digests[:1]
        for at in range(1, len(digests), RUN):
            links += _links_after((links[-1], *digests[at : at + RUN]))
        return links

    def since(self, start: int, reason: str) -> "Conversation":
        """Without the messages before the turn that opens at `start`."""
        gone = {source: reason for message in self.messages[:start] for source in message.sources}
        return replace(self, messages=self.messages[start:], left_out=gone) if start else self

    def continued(self, *more: Message) -> "Conversation":
        return replace(self, messages=(*self.messages[:-1], *_alternating([self.messages[-1], *more], [])))


def linked(parent: bytes, digest: bytes) -> bytes:
    return hashlib.sha256(parent + digest).digest()


@partial(memoized, weigh=lambda run: 150 * len(run))
def _links_after(run: tuple[bytes, ...]) -> list[bytes]:
    """Takes a link and the digests that follow it. Of a resent history, only the last run is hashed anew."""
    return list(accumulate(run, linked))[1:]


def _holds_only_asides(message: Message) -> bool:
    return bool(message.asides) and not (message.own_text.strip() or message.attachments)


def arrange(given: Sequence[Message]) -> Conversation:
    repairs: list[str] = []
    leading = list(takewhile(lambda message: message.role == "system", given))
    system = next(_alternating(leading, repairs), None)
    messages = list(given[len(leading) :])
    systems = tuple(leading)
    if not _is_plain_dialogue(messages):
        systems = tuple(message for message in given if message.role == "system")
        messages = list(_alternating(_paired(_timely(messages, repairs), repairs), repairs))
    if not messages or messages[0].role != "user":
        repairs.append("The chat did not open with a user message, so a neutral one was put first.")
        messages.insert(0, Message.of("user", OPENING))
    return Conversation(system, tuple(messages), repairs=tuple(repairs), system_messages=systems)


def _is_plain_dialogue(messages: Sequence[Message]) -> bool:
    """Most histories are, and this is far quicker to tell than that nothing needs repair."""
    asks, answers = messages[::2], messages[1::2]
    return all(m.role == "user" for m in asks) and all(m.role == "assistant" and not m.calls for m in answers)


def _timely(messages: Sequence[Message], repairs: list[str]) -> list[Message]:
    """Moves a result up to its call, past what the user said while the tool ran."""
    ordered: list[Message] = []
    awaited: set[str] = set()
    place = 0
    for message in messages:
        if message.answers and message.answers.id in awaited:
            if place < len(ordered):
                repairs.append(f"Tool result {message.sources[0]} came late, so it moved up to its call.")
            awaited.remove(message.answers.id)
            ordered.insert(place, message)
            place += 1
            continue
        ordered.append(message)
        if message.role == "assistant":
            awaited = {call.id for call in message.calls if call.id}
            place = len(ordered)
    return ordered


class _OpenCalls:
    """The calls that await a result, in order. A step may make thousands, so none is found by a search."""

    def __init__(self, calls: Sequence[Call] = ()) -> None:
        self.calls = dict(enumerate(calls))
        self._places: defaultdict[tuple[str | None, str | None], deque[int]] = defaultdict(deque)
        for at, call in self.calls.items():
            for key in product((call.id, None), (call.name, None)):  # None stands for any
                self._places[key].append(at)

    def take(self, claim: Call) -> Call | None:
        """The one that a result answers: by id, else by name, else the first. Two ids that differ never match."""
        for key in product((claim.id, "" if claim.id else None), (claim.name, None)):
            places = self._places[key]
            while places:
                if call := self.calls.pop(places.popleft(), None):
                    return call
        return None


def _paired(messages: Sequence[Message], repairs: list[str]) -> Iterator[Message]:
    """Gives each call a result and each result a call, and turns system messages into asides."""
    owed = _OpenCalls()
    asides: list[Message] = []

    def settle() -> Iterator[Message]:
        for call in owed.calls.values():
            repairs.append(f"The call of {call.name!r} had no result, so it got one that says so.")
            yield replace(Message.of("tool", NO_RESULT), answers=call)
        owed.calls.clear()

    for message in messages:
        if message.role == "system":
            repairs.append(f"System message {message.sources[0]} came in mid-chat, so it moved into a user message.")
            asides.append(
                Message("user", (Text(message.text, aside=True), *message.attachments), sources=message.sources)
            )
        elif message.role == "tool":
            claim = message.answers or Call("", {})
            if not (call := owed.take(claim)):
                repairs.append(f"Tool result {message.sources[0]} had no call, so one was put before it.")
                call = Call(claim.name or "tool", {}, claim.id)
                yield from settle()
                yield Message("assistant", calls=(call,))
            yield replace(message, answers=call)
        else:
            yield from settle()
            yield from asides
            asides.clear()
            owed = _OpenCalls(message.calls) if message.calls else owed
            yield message
    yield from settle()
    yield from asides


def _alternating(messages: Iterable[Message], repairs: list[str]) -> Iterator[Message]:
    """Joins neighbours of the same role."""
    for role, neighbours in groupby(messages, key=lambda message: message.role):
        run = list(neighbours)
        if role == "tool" or len(run) == 1:
            yield from run
            continue
        if len(spoken := [at for message in run if not message.asides for at in message.sources]) > 1:
            repairs.append(f"Messages {spoken[0]} to {spoken[-1]} were all {role} messages, so they were joined.")
        yield Message.joined(run)
