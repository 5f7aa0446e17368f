"""Masks the secrets in a scope's messages, before they are indexed or stored."""

from collections.abc import Container
from dataclasses import replace

from windowseat.language.secrets import MASK, MASKED, masked
from windowseat.store import Item, StoredMessage
from windowseat.store.records import item_id

UNMISTAKABLE = 8  # characters. A shorter secret, such as a PIN, is sought only in its own chat.


class Secrets:
    """The secrets that a scope's messages have held. They stay in RAM."""

    def __init__(self) -> None:
        self.links: set[bytes] = set()  # of the messages that have a mask
        self.originals: dict[bytes, str] = {}  # their texts, as far as a client has sent them
        self._values: dict[bytes, set[str]] = {}  # by message
        self._known: set[str] = set()  # those that are sought in every chat

    def masked(self, message: StoredMessage, parent: StoredMessage | None, chat: Container[bytes]) -> StoredMessage:
        """`chat` has the links of the messages around it, whose secrets it may repeat with no word of what they are."""
        near = (values for link, values in self._values.items() if link in chat or link == message.parent)
        known = self._known.union(*near)
        text = masked(message.text, parent.text if parent else "", known)
        if MASK in text and MASKED.search(text):
            self.links.add(message.link)
        if text == message.text:
            return message
        self.recognise(message.link, message.text, text)
        return replace(message, text=text)

    def recognise(self, link: bytes, original: str, with_masks: str) -> None:
        """Learns the secrets of a message, or of a pin, from the text that it had."""
        self.originals[link] = original
        self._values[link] = {original[slice(*found.span())] for found in MASKED.finditer(with_masks)}
        self._known |= {value for value in self._values[link] if len(value) >= UNMISTAKABLE and not value.isalpha()}


def masked_alone(pin: Item) -> str:
    """The masked text of a pin whose message is not at hand.

    Its id was made from its text with the masks that it had there. If that cannot be made again,
    it holds a secret that only its chat gave away, and any of its words may be that.
    """
    text = masked(pin.text)
    if (
        pin.kind != "pin"
        or not pin.message
        or pin.id in (item_id(pin.message, "pin", known) for known in (text, pin.text))
    ):
        return text
    return MASK * len(text)


def without_secrets(item: Item) -> Item:
    """The item with the secrets masked that an earlier release stored. Only a pin may hold one."""
    text = item.text if item.pin_id else masked(item.text)
    return item if text == item.text else replace(item, text=text)
