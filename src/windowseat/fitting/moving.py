"""What holds still goes first, and what moves goes last.

A clock, a list of states, lore that comes and goes, or a note at a fixed depth would void the cache from its place on
at every turn. Each request is compared with the one before, and such text rides before the user's latest words.

A block that changes once was edited. One that soon changes again is volatile, like a clock or a list of states.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from windowseat.conversation import Conversation, Message, Text
from windowseat.conversation.speakers import cast_of
from windowseat.fitting.blocks import NUMBER, Block, blocks_of, rest_of
from windowseat.fitting.epoch import Epoch
from windowseat.fitting.plan import FitInput, Motion, Slot

SETTLED = 12  # turns for which a block must hold still before it goes back to its place
LONG_AGO = 2 * SETTLED
NEVER, AT_ONCE = 0, LONG_AGO + 1  # for the turns within which a second change makes a block volatile
GONE = ""
TIME = re.compile(r"\d:\d\d")


def with_moving_last(inputs: FitInput, epoch: Epoch | None, known: Mapping[str, Motion], setting: str) -> FitInput:
    """`known` holds the prompts of the same owner's other chats, by their openings."""
    conversation, leading = inputs.conversation, _leading(inputs.conversation)
    if setting == "nothing" or not (leading or conversation.asides):
        return inputs
    blocks = _slotted(blocks_of(leading))
    motion = _next_motion(conversation, blocks, epoch.motion if epoch else None, known, setting == "lines")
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


def _hashed(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="surrogatepass")).hexdigest()[:16]


def _slotted(blocks: Iterable[Block]) -> dict[str, Block]:
    """The blocks by their slots. Those with one label are told apart by their order."""
    seen: Counter[str] = Counter()
    by_slot = {}
    for block in blocks:
        seen[block.label] += 1
        by_slot[_hashed(f"{seen[block.label]} {block.label}")] = block
    return by_slot


def _next_motion(
    conversation: Conversation,
    blocks: Mapping[str, Block],
    before: Motion | None,
    known: Mapping[str, Motion],
    at_first_change: bool,
) -> Motion:
    """Compares the blocks with this chat's last ones, or else with those of a known prompt that opens alike."""
    values = {key: _hashed(block.text) for key, block in blocks.items()}
    slots = {key: Slot(value, LONG_AGO) for key, value in values.items()}
    # A prompt is known by its first line of prose without a number, which tends to say who the model is.
    opening = _hashed(next((b.text for b in blocks.values() if b.is_prose and not NUMBER.search(b.text)), ""))
    turn = len(conversation.turns)
    places = {(at, _hashed(aside)) for at, aside in conversation.asides}
    if before is None:
        if last := known.get(opening):
            slots = _followed(last.slots, values, 1, NEVER if _is_reworded(last.slots, blocks) else LONG_AGO)
        return Motion(opening, turn, slots, tuple(sorted(places)))

    is_group = bool(cast_of(conversation))  # where each speaker brings a prompt
    if is_group or set(values.values()) & {slot.value for slot in before.slots.values()}:
        within = LONG_AGO if is_group or opening == before.opening else NEVER
        is_lone = all(block.message == 0 for block in blocks.values())
        earlier = before.slots if is_lone else _present(before.slots)  # a message that comes back is new
        turns_since = 0 if turn == before.turn else 1
        slots = _followed(earlier, values, turns_since, AT_ONCE if at_first_change else within)
    # A note that is rewritten on each turn comes under a new hash, so what is new floats if another has gone.
    arrived = {key for _, key in places - set(before.places)}
    floating = arrived if set(before.places) - places else before.floating
    return Motion(opening, turn, slots, tuple(sorted(places)), tuple(sorted(floating)))


def _present(slots: Mapping[str, Slot]) -> dict[str, Slot]:
    return {key: slot for key, slot in slots.items() if slot.value != GONE}


def _is_reworded(slots: Mapping[str, Slot], blocks: Mapping[str, Block]) -> bool:
    """Whether more than values differ: a paragraph has come, or a block has made way for another."""
    there = _present(slots)
    come = [block for key, block in blocks.items() if key not in there]
    return any(block.is_paragraph for block in come) or bool(come and there.keys() - blocks.keys())


def _followed(slots: Mapping[str, Slot], values: Mapping[str, str], turns: int, within: int) -> dict[str, Slot]:
    """The slots, some `turns` later. One becomes volatile if it changes `within` so many turns of its last change."""
    after = {}
    for key in {**slots, **values}:
        old, value = slots.get(key, Slot(GONE, LONG_AGO)), values.get(key, GONE)
        age = min(old.age + turns, LONG_AGO)
        if value != old.value:
            after[key] = Slot(value, 0, old.is_volatile or (value != GONE and age < within))
        elif value != GONE or age < LONG_AGO:
            after[key] = Slot(value, age, old.is_volatile and age < SETTLED)
    return after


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
    messages = list(conversation.messages)
    moved: list[Message] = []
    for at, aside in conversation.asides:
        if _hashed(aside) in floating and at < inputs.latest and messages[at].own_text.strip():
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
