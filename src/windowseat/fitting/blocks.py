"""Splits system text into the blocks that may move: a line, or a whole list with its heading.

A list is one block since its entries change by turns. Taken one by one, each would void the cache once.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from windowseat.conversation import Message, Text

FENCED = r"```.*\n(?:.*\n)*?```.*"
ELEMENT = r"<(\w+)>\n(?:[^<\n].*\n)*</\1>"
LINE = r"(?=.)(?P<indent>[ \t]*).*(?:\n(?P=indent)[ \t\]}].*)*"  # with its indented lines and closing brackets
ENTRY = re.compile(rf"(?:\A\n+)?(?:{FENCED}|{ELEMENT}|{LINE})\n*")
HEADING = re.compile(r"#+ .*|\*\*.*\*\*|.{1,160}[:：]")
BULLET = re.compile(r"[-*+•|](?= )|\d+(?=[.)] )")
SEPARATOR = re.compile(r":\s|[：=\t]|,(?=\S)")
SENTENCE_END = re.compile(r"[.!?。！？][\"')\]]?$")
LABEL = re.compile(r"\W*([^\d:：=\n]*)")
NUMBER, WORD = re.compile(r"\d+"), re.compile(r"\w+")
SHORT, LONG = 80, 160  # characters of a line
LABEL_WORDS = 3
COMPARED = 8  # lines of a list without bullets, to which the next may be alike


@dataclass(frozen=True, eq=False)
class Block:
    """A stretch of one part of a message. The blocks of a part add up to it."""

    text: str
    is_prose: bool  # a line that is neither a list nor a label with its value
    message: int
    part: int

    @property
    def is_paragraph(self) -> bool:
        return self.is_prose and len(self.text) > LONG

    @cached_property
    def label(self) -> str:
        """What it is known by when its values change: its first words. In a paragraph, only numbers are values."""
        if self.is_paragraph:
            return NUMBER.sub("0", self.text.strip())
        found = LABEL.match(self.text)
        words = WORD.findall(found[1]) if found else []
        if self.is_prose and not NUMBER.search(self.text):
            words = words[:-1]
        return " ".join(words[:LABEL_WORDS])


class _Entry:
    """A line with the lines that are indented under it, and its form."""

    def __init__(self, text: str) -> None:
        line = text.strip()
        bullet = BULLET.match(line)
        separator = None if SENTENCE_END.search(line) else SEPARATOR.search(line)
        self.text = text
        self.bullet = NUMBER.sub("0", bullet[0]) if bullet else ""
        self.separator = separator[0] if separator else ""  # between a label and its value


def blocks_of(messages: Sequence[Message]) -> Iterator[Block]:
    for message_number, message in enumerate(messages):
        for part_number, part in enumerate(message.parts):
            for entries in _lists(part.text) if isinstance(part, Text) else ():
                text = "".join(entry.text for entry in entries)
                is_prose = not ("\n" in text.strip() or entries[0].bullet or entries[0].separator)
                yield Block(text, is_prose, message_number, part_number)


def rest_of(blocks: Sequence[Block], gone: Container[Block]) -> str:
    """The text of the blocks that stay, spaced as if it had never had the others."""
    kept: list[str] = []
    gap = ""
    for block in blocks:
        if block in gone:
            gap = max(gap, _ending(block.text), key=len)
        else:
            kept += [gap if kept else "", block.text.rstrip("\n")]
            gap = _ending(block.text)
    return "".join(kept) + _ending(blocks[-1].text) if kept else ""


def _ending(text: str) -> str:
    return text[len(text.rstrip("\n")) :]


def _lists(text: str) -> list[list[_Entry]]:
    """The entries that belong together, each list with its headings. A lone line is a list of one."""
    lists: list[list[_Entry]] = []
    headings: list[_Entry] = []
    for entry in (_Entry(found[0]) for found in ENTRY.finditer(text)):
        if not entry.bullet and HEADING.fullmatch(entry.text.strip()):
            headings.append(entry)
            continue
        if not (lists and _goes_on(lists[-1], entry, has_heading=bool(headings))):
            lists.append([])
        lists[-1] += [*headings, entry]
        headings = []
    return [*lists, headings] if headings else lists


def _goes_on(entries: list[_Entry], entry: _Entry, has_heading: bool) -> bool:
    """Whether an entry belongs to the list before it. Values do so even under a heading of their own."""
    last = entries[-1]
    if entry.bullet != last.bullet:
        return False
    if entry.separator and entry.separator == last.separator:
        return True
    if has_heading:
        return False
    if entry.bullet:
        return True
    if last.text.endswith("\n\n") or max(len(last.text), len(entry.text)) > SHORT:
        return False
    is_announced = entries[0].text.rstrip().endswith((":", "："))
    return is_announced or any(_share_most_words(other.text, entry.text) for other in entries[-COMPARED:])


def _share_most_words(*lines: str) -> bool:
    one, other = (set(WORD.findall(NUMBER.sub("0", line))) for line in lines)
    return 2 * len(one & other) > max(len(one), len(other))
