"""How a system prompt changes from one request to the next, within a chat or from chat to chat.

A block that changes once was edited. One that soon changes again is volatile, like a clock or a list of states.
Texts go by their hashes, since this is stored with an epoch.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from windowseat.fitting.blocks import NUMBER, Block

SETTLED = 12  # turns for which a block must hold still before it goes back to its place
LONG_AGO = 2 * SETTLED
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
    floating: tuple[str, ...] = ()


def hashed(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="surrogatepass")).hexdigest()[:16]


def opening_of(blocks: Iterable[Block]) -> str:
    """A prompt is known by its first line of prose without a number, which tends to say who the model is."""
    return hashed(next((block.text for block in blocks if block.is_prose and not NUMBER.search(block.text)), ""))


def keys_of(blocks: Iterable[Block]) -> list[str]:
    """Each block's slot. Those with one label are told apart by their order."""
    seen: Counter[str] = Counter()
    keys = []
    for label in (block.label for block in blocks):
        seen[label] += 1
        keys.append(hashed(f"{seen[label]} {label}"))
    return keys


def present(slots: Mapping[str, Slot]) -> dict[str, Slot]:
    return {key: slot for key, slot in slots.items() if slot.value != GONE}


def is_reworded(slots: Mapping[str, Slot], blocks: Mapping[str, Block]) -> bool:
    """Whether more than values differ: a paragraph has come, or a block has made way for another."""
    there = present(slots)
    come = [block for key, block in blocks.items() if key not in there]
    return any(block.is_paragraph for block in come) or bool(come and there.keys() - blocks.keys())


def followed(slots: Mapping[str, Slot], values: Mapping[str, str], turns: int, within: int) -> dict[str, Slot]:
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
