"""Which chat a request continues. Few clients name their chats, so the history has to tell."""

from collections.abc import Sequence
from dataclasses import dataclass

from windowseat.conversation import Conversation


@dataclass(eq=False)
class Turn:
    """One try at a turn. A regeneration and an edit have the same chat and number as the try before."""

    chat: str
    number: int
    link: bytes  # hashes the history up to its last message
    said: bytes  # and that message alone
    reply: bytes | None = None
    has_failed: bool = False


def turn_of(conversation: Conversation, new_chat: str, earlier: Sequence[Turn], is_named: bool) -> Turn:
    """`earlier` are the owner's turns under the same name, or under none, newest first."""
    ending = conversation.chain[-1], conversation.messages[-1].digest
    if twin := next((turn for turn in earlier if turn.link == ending[0]), None):
        if is_named or twin.has_failed or not _is_opening(conversation):  # many a chat opens with "hi"
            return Turn(twin.chat, twin.number, *ending)
    elif before := _continued(conversation, earlier) or _trimmed_from(conversation, earlier):
        return Turn(before.chat, before.number + 1, *ending)
    elif is_named and earlier:
        return Turn(earlier[0].chat, 1 if _is_opening(conversation) else earlier[0].number + 1, *ending)
    return Turn(new_chat, 1, *ending)


def _is_opening(conversation: Conversation) -> bool:
    """A character's greeting may stand before the user's first words."""
    messages = conversation.messages
    return messages[-1].role != "tool" and not any(messages[at].sources for at in conversation.turns[:-1])


def _continued(conversation: Conversation, earlier: Sequence[Turn]) -> Turn | None:
    """The turn with the longest history that this one has too. Its reply tells apart chats that open alike."""
    messages, links = conversation.messages, {turn.link for turn in earlier}
    at = next((at for at in reversed(range(len(messages) - 1)) if conversation.chain[at] in links), None)
    if at is None:
        return None
    reply, taken = messages[at + 1].digest, {(turn.chat, turn.number - 1) for turn in earlier}
    alike = (turn for turn in earlier if turn.link == conversation.chain[at])
    best = max(alike, key=lambda turn: (turn.reply == reply, (turn.chat, turn.number) not in taken))
    is_next = conversation.turns[-2:][0] <= at  # some clients alter a reply before they send it back
    return best if at or is_next or best.reply == reply else None


def _trimmed_from(conversation: Conversation, earlier: Sequence[Turn]) -> Turn | None:
    """A client that drops its oldest messages changes every link, but still sends the last exchange."""
    messages = conversation.messages
    at = next((at for at in reversed(range(1, len(messages))) if messages[at].role == "assistant"), None)
    exchange = at and (messages[at - 1].digest, messages[at].digest)
    return next((turn for turn in earlier if (turn.said, turn.reply) == exchange), None)
