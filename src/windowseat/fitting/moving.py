"""What holds still goes first, and what moves goes last.

A clock, a list of states, lore that comes and goes, or a note at a fixed depth would void the cache from its place on
at every turn. Each request is compared with the one before, and such text rides before the user's latest words.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from windowseat.conversation import Conversation, Message, Text
from windowseat.fitting.blocks import Block, blocks_of, rest_of
from windowseat.fitting.epoch import Epoch
from windowseat.fitting.motion import SETTLED, Motion, hashed, next_motion, slotted
from windowseat.fitting.plan import FitInput

TIME = re.compile(r"\d:\d\d")


def with_moving_last(inputs: FitInput, epoch: Epoch | None, known: Mapping[str, Motion], setting: str) -> FitInput:
    """`known` holds the prompts of the same owner's other chats, by their openings."""
    conversation, leading = inputs.conversation, _leading(inputs.conversation)
    if setting == "nothing" or not (leading or conversation.asides):
        return inputs
    blocks = slotted(blocks_of(leading))
    motion = next_motion(conversation, blocks, epoch.motion if epoch else None, known, setting == "lines")
    by_lines = setting != "messages" and len(blocks) > 1
    moving = {block for key, block in blocks.items() if by_lines and motion.slots[key].is_volatile}

    # Where the window is full, a single rereading is dear, so a whole message moves at its first change.
    in_this_chat = min(motion.turn - 1, SETTLED)
    changed = {block for key, block in blocks.items() if motion.slots[key].age < in_this_chat and len(leading) > 1}
    whole = {block.message for block in changed - moving}
    moves_messages = (whole or motion.floating) and (setting == "lines" or _is_outgrown(inputs, epoch))
    if moves_messages:
        moving |= {block for block in blocks.values() if block.message in whole}

    inputs = replace(inputs, motion=motion)
    if moving:
        inputs = _with_blocks_moved(inputs, leading, list(blocks.values()), moving)
    return _with_asides_moved(inputs, motion.floating) if moves_messages else inputs


def _is_outgrown(inputs: FitInput, epoch: Epoch | None) -> bool:
    return bool(epoch and epoch.plan.is_compacted) or inputs.spare(inputs.untouched()) < 0


def _leading(conversation: Conversation) -> list[Message]:
    """The system messages at the top, if they are text alone."""
    sources = conversation.system.sources if conversation.system else ()
    leading = [given for given in conversation.system_messages if set(given.sources) <= set(sources)]
    return [] if any(message.attachments for message in leading) else leading


def _with_blocks_moved(
    inputs: FitInput, leading: Sequence[Message], blocks: Sequence[Block], moving: Collection[Block]
) -> FitInput:
    still: list[Message] = []
    moved: list[Message] = []
    for number, message in enumerate(leading):
        own = [block for block in blocks if block.message == number]
        gone = [block for block in own if block in moving]
        if not gone:
            still.append(message)
        elif gone == own:
            moved.append(message)
        else:
            still.append(_without_blocks(message, own, gone))
            moved += [Message.of("system", block.text) for block in gone]
    moved.sort(key=_is_clock)  # what precedes a clock may still be cached
    conversation = replace(inputs.conversation, system=Message.joined(still) if still else None)
    return replace(inputs, conversation=conversation, moved=tuple(moved))


def _is_clock(message: Message) -> bool:
    return "\n" not in message.text.strip() and bool(TIME.search(message.text))


def _without_blocks(message: Message, own: Sequence[Block], gone: Collection[Block]) -> Message:
    """Each part keeps its fields, such as a mark for a hosted model's cache."""
    parts = []
    for number, part in enumerate(message.parts):
        text = rest_of([block for block in own if block.part == number], gone)
        if text and isinstance(part, Text):
            parts.append(replace(part, text=text, wire=part.wire and part.wire | {"text": text}))
    return replace(message, parts=tuple(parts))


def _with_asides_moved(inputs: FitInput, floating: Collection[str]) -> FitInput:
    conversation = inputs.conversation
    messages, moved = list(conversation.messages), list[Message]()
    for at, aside in conversation.asides:
        if hashed(aside) in floating and at < inputs.latest and messages[at].own_text.strip():
            messages[at] = _without_aside(messages[at], aside)
            moved += [given for given in conversation.system_messages if given.text == aside][-1:]
    if not moved:
        return inputs
    return replace(inputs, conversation=replace(conversation, messages=tuple(messages)), moved=(*inputs.moved, *moved))


def _without_aside(message: Message, aside: str) -> Message:
    """The blank line that parted it from its neighbour goes too."""
    at = message.parts.index(Text(aside, aside=True))
    start = at if message.parts[at + 1 : at + 2] == (Text("\n\n"),) else at - 1
    return replace(message, parts=tuple(part for n, part in enumerate(message.parts) if n not in (start, start + 1)))
