"""What holds still goes first, and what moves goes last.

A clock, a list of states, lore that comes and goes, or a note at a fixed depth would void the cache from its place on
at every turn. Each request is compared with the one before, and such text rides before the user's latest words.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from windowseat.conversation import Conversation, Message, Text
from windowseat.conversation.speakers import cast_of
from windowseat.fitting.blocks import Block, blocks_of, rest_of
from windowseat.fitting.epoch import Epoch
from windowseat.fitting.motion import (
    LONG_AGO,
    SETTLED,
    Motion,
    Slot,
    followed,
    hashed,
    is_reworded,
    keys_of,
    opening_of,
    present,
)
from windowseat.fitting.plan import FitInput

TIME = re.compile(r"\d:\d\d")
NEVER, AT_ONCE = 0, LONG_AGO + 1  # for the turns within which a second change makes a block volatile


class Placed(NamedTuple):
    """A block, its slot, and the message and the part that hold it."""

    block: Block
    key: str
    message: int
    part: int


def with_moving_last(inputs: FitInput, epoch: Epoch | None, known: Mapping[str, Motion], setting: str) -> FitInput:
    """`known` holds the prompts of the same owner's other chats, by their openings."""
    leading = _leading(inputs.conversation)
    if setting == "nothing" or not (leading or inputs.conversation.asides):
        return inputs
    placed = _placed(leading)
    motion = _next_motion(inputs, placed, epoch.motion if epoch else None, known, setting)
    inputs = replace(inputs, motion=motion)
    by_lines = setting != "messages" and len(placed) > 1
    volatile = {at for at in placed if by_lines and motion.slots[at.key].is_volatile}

    # Where the window is full, a single rereading is dear, so a whole message moves at its first change.
    in_this_chat = min(motion.turn - 1, SETTLED)
    changed = {at for at in placed if motion.slots[at.key].age < in_this_chat and len(leading) > 1}
    whole = {at.message for at in changed - volatile}
    if (whole or motion.floating) and not (setting == "lines" or _is_outgrown(inputs, epoch)):
        return _with_head_moved(inputs, leading, placed, volatile)
    moving = {*volatile, *(at for at in placed if at.message in whole)}
    return _with_asides_moved(_with_head_moved(inputs, leading, placed, moving), motion.floating)


def _is_outgrown(inputs: FitInput, epoch: Epoch | None) -> bool:
    return bool(epoch and epoch.plan.is_compacted) or inputs.spare(inputs.untouched()) < 0


def _leading(conversation: Conversation) -> list[Message]:
    """The system messages at the top, if they are text alone."""
    sources = conversation.system.sources if conversation.system else ()
    leading = [given for given in conversation.system_messages if set(given.sources) <= set(sources)]
    return [] if any(message.attachments for message in leading) else leading


def _placed(leading: Sequence[Message]) -> list[Placed]:
    found = [
        (block, n, m)
        for n, message in enumerate(leading)
        for m, part in enumerate(message.parts)
        if isinstance(part, Text)
        for block in blocks_of(part.text)
    ]
    keys = keys_of(block for block, _, _ in found)
    return [Placed(block, key, n, m) for key, (block, n, m) in zip(keys, found, strict=True)]


# Comparing


def _next_motion(
    inputs: FitInput, placed: Sequence[Placed], before: Motion | None, known: Mapping[str, Motion], setting: str
) -> Motion:
    blocks = {at.key: at.block for at in placed}
    values = {key: hashed(block.text) for key, block in blocks.items()}
    opening, turn = opening_of(blocks.values()), len(inputs.conversation.turns)
    places = {(at, hashed(aside)) for at, aside in inputs.conversation.asides}
    slots = {key: Slot(value) for key, value in values.items()}
    if before is None:
        if last := known.get(opening):
            slots = followed(last.slots, values, 1, NEVER if is_reworded(last.slots, blocks) else LONG_AGO)
        return Motion(opening, turn, slots, tuple(sorted(places)))

    is_group = bool(cast_of(inputs.conversation))  # where each speaker brings a prompt
    if is_group or set(values.values()) & {slot.value for slot in before.slots.values()}:
        within = LONG_AGO if is_group or opening == before.opening else NEVER
        is_lone = all(at.message == 0 for at in placed)  # a message that comes back is new, and moves as a whole
        earlier = before.slots if is_lone else present(before.slots)
        slots = followed(earlier, values, int(turn != before.turn), AT_ONCE if setting == "lines" else within)
    # A note that is rewritten on each turn comes under a new hash, so what is new floats if another has gone.
    arrived = {key for _, key in places - set(before.places)}
    floating = arrived if set(before.places) - places else before.floating
    return Motion(opening, turn, slots, tuple(sorted(places)), tuple(sorted(floating)))


# Moving


def _with_head_moved(
    inputs: FitInput, leading: Sequence[Message], placed: Sequence[Placed], moving: Collection[Placed]
) -> FitInput:
    if not moving:
        return inputs
    still: list[Message] = []
    moved: list[Message] = []
    for n, message in enumerate(leading):
        own = [at for at in placed if at.message == n]
        gone = [at for at in own if at in moving]
        if not gone:
            still.append(message)
        elif gone == own:
            moved.append(message)
        else:
            still.append(_without_blocks(message, own, moving))
            moved += [Message.of("system", at.block.text) for at in gone]
    moved.sort(key=_is_clock)  # what precedes a clock may still be cached
    conversation = replace(inputs.conversation, system=Message.joined(still) if still else None)
    return replace(inputs, conversation=conversation, moved=tuple(moved))


def _is_clock(message: Message) -> bool:
    return "\n" not in message.text.strip() and bool(TIME.search(message.text))


def _without_blocks(message: Message, own: Sequence[Placed], gone: Collection[Placed]) -> Message:
    """Each part keeps its fields, such as a mark for a hosted model's cache."""
    parts = []
    for m, part in enumerate(message.parts):
        assert isinstance(part, Text)
        if text := rest_of([(at.block, at in gone) for at in own if at.part == m]):
            parts.append(replace(part, text=text, wire=part.wire and part.wire | {"text": text}))
    return replace(message, parts=tuple(parts))


def _with_asides_moved(inputs: FitInput, floating: Collection[str]) -> FitInput:
    conversation = inputs.conversation
    messages, moved = list(conversation.messages), list[Message]()
    for at, aside in conversation.asides:
        if hashed(aside) in floating and at < inputs.latest and messages[at].own_text.strip():
            messages[at] = _without(messages[at], aside)
            moved += [given for given in conversation.system_messages if given.text == aside][-1:]
    if not moved:
        return inputs
    return replace(inputs, conversation=replace(conversation, messages=tuple(messages)), moved=(*inputs.moved, *moved))


def _without(message: Message, aside: str) -> Message:
    """Nor with the blank line that parted it from its neighbour."""
    at = message.parts.index(Text(aside, aside=True))
    gone: Collection[int] = (at, at + 1 if message.parts[at + 1 : at + 2] == (Text("\n\n"),) else at - 1)
    return replace(message, parts=tuple(part for n, part in enumerate(message.parts) if n not in gone))
