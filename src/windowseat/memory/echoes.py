"""Where else a statement was said. A plain repetition is certain. Any other echo is only suspected."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

from windowseat.language import terms
from windowseat.language.words import keywords, words
from windowseat.memory.reading import Readings
from windowseat.statements.statement import LIKELY
from windowseat.store import Item, Location, StoredMessage

TELLING = 12  # bytes. A shorter statement, such as "yes", means something else in another place.
STEM = 4  # bytes
LEAD_IN = 1  # terms that a plain repetition may add, as in "Remember, I live in Oslo"


def is_telling(text: str) -> bool:
    return len(text.encode()) >= TELLING


def has_speaker_of(message: StoredMessage, item: Item) -> bool:
    """Whether it may be by the same person. In a group, another's words are another fact."""
    return message.name in ("", item.name)


def repetitions(item: Item, readings: Readings) -> list[Location]:
    """The statement itself, those with just the same words, and those of their replies that give it away."""
    archive = readings.archive
    own = [item.location] if item.location else []
    if not is_telling(item.text):
        return own
    value = readings.reader.value_of(item.text)
    near = archive.holding(terms(item.text))

    def repeats(at: Location) -> bool:
        message = archive.messages[at.link]
        is_same_voice = message.role != "user" or has_speaker_of(message, item)
        return is_same_voice and _say_the_same(archive.text_at(at), item.text)

    said = [*own, *filter(repeats, near)]
    told_in = {at.link for at in said if at.link not in archive.messages or archive.messages[at.link].role == "user"}
    replies = (at for at in near if archive.messages[at.link].parent in told_in)
    return [*said, *(at for at in replies if value <= keywords(archive.text_at(at)))]


def suspects(item: Item, readings: Readings) -> Iterator[Location]:
    """The statements that hold the words which set this one apart, such as "walnut" in "I'm allergic to walnuts"."""
    archive, reader = readings.archive, readings.reader
    value = reader.value_of(item.text)
    is_own = reader.read_one(item.text).labels.third < LIKELY  # it is about its speaker
    for at in archive.holding(value):
        message, text = archive.messages[at.link], archive.text_at(at)
        if message.role != "user":
            is_echo = message.parent == item.message or _may_echo(message, text, item, value)
        else:
            is_echo = value <= keywords(text) and has_speaker_of(message, item)
            is_echo = is_echo and not (is_own and reader.read_one(text).labels.third >= LIKELY)
        if is_echo:
            yield at


def in_agents_replies(told: Collection[Item], readings: Readings) -> dict[Location, bool]:
    """Where an agent may have repeated these items of its user's own memory, and whether it did so plainly."""
    archive = readings.archive
    found: dict[Location, bool] = {}
    for item in told:
        value = readings.reader.value_of(item.text)
        for at in archive.holding(value):
            message, text = archive.messages[at.link], archive.text_at(at)
            if message.role != "user" and _may_echo(message, text, item, value):
                found[at] = found.get(at) or _say_the_same(text, item.text)
    return found


def mentions(texts: Collection[str], among: Collection[bytes], readings: Readings) -> Iterator[Location]:
    """In the replies among these messages, whose model could still read the texts, what may repeat one."""
    archive = readings.archive
    values = frozenset[str]().union(*map(readings.reader.value_of, texts))
    stems = tuple(value for value in values if len(value.encode()) >= STEM)  # a reply may be in another language
    if not values:
        return
    replies = (link for link in among if archive.messages[link].role != "user")
    for at in chain.from_iterable(map(archive.statements_of, replies)):
        text = archive.text_at(at)
        if values & keywords(text) or any(word.startswith(stems) for word in words(text)):
            yield at


def as_item(at: Location, readings: Readings) -> Item:
    """An item for a statement that is not in the log."""
    reading = readings.of(readings.archive.messages[at.link], at.start)
    return replace(reading.item("statement", at), worth=0)


def _may_echo(reply: StoredMessage, text: str, item: Item, value: frozenset[str]) -> bool:
    return reply.time >= item.time and len(value & keywords(text)) > len(value) / 2


def _say_the_same(*texts: str) -> bool:
    shorter, longer = sorted(texts, key=len)
    lead_in, *rest = re.split("[,:]", longer, maxsplit=1)
    wordings = [longer, *rest] if len(terms(lead_in)) <= LEAD_IN else [longer]
    return is_telling(shorter) and words(shorter) in map(words, wordings)
