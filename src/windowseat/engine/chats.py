"""Which chat a request continues. Few clients name their chats, so the history has to tell."""

from collections.abc import Sequence
from dataclasses import dataclass

from windowseat.conversation import Conversation


@dataclass(eq=False)
class Place:
    """A request's place in a chat. A regeneration and an edit have the same chat and number as the try before."""

    chat: str
    number: int
    link: bytes  # hashes the history up to its last message
    said: bytes  # and that message alone
    parent: "Place | None" = None
    reply: bytes | None = None
    has_failed: bool = False
    is_abandoned: bool = False  # the chat has gone on from an earlier turn, as after an edit


def place_of(conversation: Conversation, new_chat: str, earlier: Sequence[Place], is_named: bool) -> Place:
    """`earlier` are the owner's places under the same name, or under none, newest first. It marks the abandoned."""
    chat, number, parent = _position(conversation, earlier, is_named) or (new_chat, 1, None)
    place = Place(chat, number, conversation.chain[-1], conversation.messages[-1].digest, parent)
    held = set(earlier)
    path = {place.link}
    step = place
    while step.parent in held:
        step = step.parent
        path.add(step.link)
    oldest = step.number
    step.parent = None  # so that a long chat does not hold on to all its places
    for other in earlier:
        if other.chat == chat and other.number >= oldest:
            other.is_abandoned = other.link not in path
    return place


def _position(
    conversation: Conversation, earlier: Sequence[Place], is_named: bool
) -> tuple[str, int, Place | None] | None:
    """The chat, the turn's number and the turn before, unless the request opens a new chat."""
    if twin := next((place for place in earlier if place.link == conversation.chain[-1]), None):
        is_retry = is_named or twin.has_failed or not _is_opening(conversation)  # many a chat opens with "hi"
        return (twin.chat, twin.number, twin.parent) if is_retry else None
    if before := _continued(conversation, earlier) or _trimmed_from(conversation, earlier):
        return before.chat, before.number + 1, before
    if is_named and earlier:
        last = earlier[0]
        return (last.chat, 1, None) if _is_opening(conversation) else (last.chat, last.number + 1, last)
    return None


def _is_opening(conversation: Conversation) -> bool:
    """Whether it ends with the user's first words. A character's greeting may stand before them."""
    messages = conversation.messages
    return messages[-1].role != "tool" and not any(messages[at].sources for at in conversation.turns[:-1])


def _continued(conversation: Conversation, earlier: Sequence[Place]) -> Place | None:
    """The place with the longest history that this one has too. Its reply tells apart chats that open alike."""
    messages = conversation.messages
    chain = conversation.chain
    links = {place.link for place in earlier}
    at = next((at for at in reversed(range(len(messages) - 1)) if chain[at] in links), None)
    if at is None:
        return None
    reply = messages[at + 1].digest
    continued = {(place.chat, place.number - 1) for place in earlier}
    alike = (place for place in earlier if place.link == chain[at])
    best = max(alike, key=lambda place: (place.reply == reply, (place.chat, place.number) not in continued))
    is_next = conversation.turns[-2:][0] <= at  # some clients alter a reply before they send it back
    return best if at or is_next or best.reply == reply else None


def _trimmed_from(conversation: Conversation, earlier: Sequence[Place]) -> Place | None:
    """The place of the last exchange. A client that drops its oldest messages changes every link, but sends that."""
    messages = conversation.messages
    at = next((at for at in reversed(range(1, len(messages))) if messages[at].role == "assistant"), None)
    if at is None:
        return None
    exchange = messages[at - 1].digest, messages[at].digest
    return next((place for place in earlier if (place.said, place.reply) == exchange), None)
