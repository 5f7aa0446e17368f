"""How a system prompt changes from one request to the next, within a chat or from chat to chat.

A block that changes once was edited. One that soon changes again is volatile, like a clock or a list of states.
Texts go by their hashes, since this is stored with an epoch.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from windowseat.conversation import Conversation
from windowseat.conversation.speakers import cast_of
from windowseat.fitting.blocks import NUMBER, Block

SETTLED = 12  # turns for which a block must hold still before it goes back to its place
LONG_AGO = 2 * SETTLED
NEVER, AT_ONCE = 0, LONG_AGO + 1  # for the turns within which a second change makes a block volatile
GONE = ""


class Slot(NamedTuple):
    """The history of the blocks that have had one label."""

    value: str
    age: int = LONG_AGO  # turns since it changed
    is_volatile: bool = False


@dataclass(frozen=True)
class Motion:
    """What a request's system text was, for the next one to be compared with."""

    opening: str = ""
    turn: int = 0
    slots: Mapping[str, Slot] = field(default_factory=dict)
    places: tuple[tuple[int, str], ...] = ()  # of the system messages in mid-chat
    floating: tuple[str, ...] = ()  # those of them that change their place or their words


def hashed(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="surrogatepass")).hexdigest()[:16]


def slotted(blocks: Iterable[Block]) -> dict[str, Block]:
    """The blocks by their slots. Those with one label are told apart by their order."""
    seen: Counter[str] = Counter()
    by_slot = {}
    for block in blocks:
        seen[block.label] += 1
        by_slot[hashed(f"{seen[block.label]} {block.label}")] = block
    return by_slot


def next_motion(
    conversation: Conversation,
    blocks: Mapping[str, Block],
    before: Motion | None,
    known: Mapping[str, Motion],
    at_first_change: bool,
) -> Motion:
    """Compares the blocks with this chat's last ones, or else with those of a known prompt that opens alike."""
    values = {key: hashed(block.text) for key, block in blocks.items()}
    slots = {key: Slot(value) for key, value in values.items()}
    # A prompt is known by its first line of prose without a number, which tends to say who the model is.
    opening = hashed(next((b.text for b in blocks.values() if b.is_prose and not NUMBER.search(b.text)), ""))
    turn = len(conversation.turns)
    places = {(at, hashed(aside)) for at, aside in conversation.asides}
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
        old, value = slots.get(key, Slot(GONE)), values.get(key, GONE)
        age = min(old.age + turns, LONG_AGO)
        if value != old.value:
            after[key] = Slot(value, 0, old.is_volatile or (value != GONE and age < within))
        elif value != GONE or age < LONG_AGO:
            after[key] = Slot(value, age, old.is_volatile and age < SETTLED)
    return after
