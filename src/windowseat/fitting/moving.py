"""What holds still goes first, and what moves goes last.

A note that floats at a fixed depth, or lore that comes and goes, would void the cache from its place on at every
turn. Each request is compared with the one before, and such text rides whole before the user's latest words.
"""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from windowseat.conversation import Conversation, Message, Text
from windowseat.conversation.speakers import cast_of
from windowseat.fitting.epoch import Epoch
from windowseat.fitting.plan import FitInput, Motion

SETTLED = 24  # messages for which a part of the system prompt must stay before it goes to its place
ENTRY = re.compile(r"[^\n]+(?:\n[ \t][^\n]*)*\n*")  # a line, with the indented ones that belong to it


def with_moving_last(inputs: FitInput, epoch: Epoch | None, by_lines: bool) -> FitInput:
    """`by_lines` also looks inside the system messages, and does not wait for the chat to outgrow its window."""
    conversation, before = inputs.conversation, epoch.motion if epoch else None
    leading = _leading(conversation, by_lines)
    if len(leading) < 2 and not conversation.asides:
        return inputs
    motion = _next_motion(inputs, leading, before)
    if not (by_lines or (epoch and epoch.plan.is_compacted) or inputs.spare(inputs.untouched()) < 0):
        return replace(inputs, motion=motion)
    new = {key for key, since in motion.since.items() if since and len(inputs.messages) - since < SETTLED}
    moved = [part for part in leading if _key(part.text) in new]
    if moved:
        still = [part for part in leading if _key(part.text) not in new]
        conversation = replace(conversation, system=_joined(still, conversation.system, by_lines) if still else None)
    messages = list(conversation.messages)
    for at, aside in conversation.asides:
        if _key(aside) in motion.floating and at < inputs.latest and messages[at].own_text.strip():
            messages[at] = _without(messages[at], aside)
            moved += [given for given in conversation.system_messages if given.text == aside][-1:]
    conversation = replace(conversation, messages=tuple(messages)) if moved else conversation
    return replace(inputs, conversation=conversation, moved=tuple(moved), motion=motion)


def _next_motion(inputs: FitInput, leading: Sequence[Message], before: Motion | None) -> Motion:
    length, keys = len(inputs.messages), [_key(part.text) for part in leading]
    places = {(at, _key(aside)) for at, aside in inputs.conversation.asides}
    before = before or Motion(dict.fromkeys(keys, 0), tuple(places))
    since = {key: before.since.get(key, length) for key in keys}
    if all(since.values()) and not cast_of(inputs.conversation):  # another system prompt, and not the next speaker's
        since = dict.fromkeys(keys, 0)
    gone = set(before.places) - places
    # A note that is rewritten on each turn comes under a new key, so what is new floats if another has gone.
    arrived = {key for at, key in places - set(before.places)}
    floating = arrived if gone else before.floating
    return Motion(since, tuple(sorted(places)), tuple(sorted(floating)))


def _leading(conversation: Conversation, by_lines: bool) -> list[Message]:
    sources = conversation.system.sources if conversation.system else ()
    messages = [given for given in conversation.system_messages if set(given.sources) <= set(sources)]
    if not (by_lines and messages and conversation.system):
        return messages
    return [Message.of("system", entry) for entry in ENTRY.findall(conversation.system.text)]


def _joined(parts: Sequence[Message], system: Message | None, by_lines: bool) -> Message:
    return system.with_text("".join(part.text for part in parts)) if by_lines and system else Message.joined(parts)


def _without(message: Message, aside: str) -> Message:
    """Nor with the blank line that parted it from its neighbour."""
    at = message.parts.index(Text(aside, aside=True))
    gone: Collection[int] = (at, at + 1 if message.parts[at + 1 : at + 2] == (Text("\n\n"),) else at - 1)
    return replace(message, parts=tuple(part for n, part in enumerate(message.parts) if n not in gone))


def _key(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="surrogatepass")).hexdigest()[:16]
