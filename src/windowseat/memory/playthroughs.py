"""Characters and their playthroughs, for a front end that has one address for all of them.

A playthrough is a path in the tree of messages. It needs no id, so an edit to the card cannot end it.
Its chat's name says whose it is, as in `Mira@3fa2c1d0e4b5`.
"""

import re
from collections.abc import Collection, Sequence

from windowseat.conversation import Conversation
from windowseat.conversation.speakers import cast_of
from windowseat.language.names import main_name
from windowseat.memory.archive import Archive
from windowseat.memory.log import Log
from windowseat.store import Item

OURS = re.compile(r"(.+@)?[0-9a-f]{12}")  # a chat's name that no caller gave
UNDER_WAY = 5  # messages. So many are never the opening of two characters' chats.
LONGEST_CARD = 20_000  # characters that are read of it


def character_of(archive: Archive, conversation: Conversation, links: Sequence[bytes]) -> str:
    """What its chat's name begins with. The history tells best, then a greeting that was seen before, then the card."""
    known = next((archive.messages[link] for link in reversed(links) if link in archive.messages), None)
    if known and archive.is_at_least(UNDER_WAY, known):
        return _character(known.chat)
    card = conversation.system.text[:LONGEST_CARD] if conversation.system else ""
    has_greeting = conversation.first_sent == 1 and len(links) > 1
    answers = archive.children.get(links[1], ()) if has_greeting else ()
    greeters = (_character(archive.messages[link].chat).removesuffix("@") for link in answers)
    name = ", ".join(sorted(cast_of(conversation))) or next((name for name in greeters if name and name in card), "")
    name = name or main_name(card) or (links[1].hex()[:6] if has_greeting else "")
    return name and f"{name}@"


def playthrough(archive: Archive, link: bytes, is_shared: bool) -> set[bytes]:
    """The messages that a chat may know of: its own, and if they are shared, those of its character's other chats."""
    if (latest := archive.messages.get(link)) is None:
        return set()
    own = {message.link for message in archive.path(latest)}
    messages = archive.messages.values()
    if is_shared:
        chats = {chat for chat in {message.chat for message in messages} if _character(chat) == _character(latest.chat)}
    else:
        chats = set() if OURS.fullmatch(latest.chat) else {latest.chat}
    return own.union(message.link for message in messages if message.chat in chats) if chats else own


def is_in_playthrough(item: Item, log: Log, links: Collection[bytes] | None) -> bool:
    """What the owner entered is in all. A correction stays where its first wording was."""
    return links is None or all(old.message in links for old in log.wordings(item) if old.message)


def _character(chat: str) -> str:
    ours = OURS.fullmatch(chat)
    return (ours and ours[1]) or ""
