"""Splits JSON or JSON Lines into records. A list is read one entry at a time, so its size does not matter."""

import json
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

CHUNK = 2**20  # characters
BETWEEN = re.compile(r"[\s,]*")
NEXT_LINE = re.compile(r"\n[ \t]*(?=\{.*\}[ \t]*$)|\n(?=[{\[])", re.MULTILINE)
CUT_SHORT = 12  # an error this near the end of what was read may be owed to that end


@dataclass(frozen=True)
class Fault:
    place: str
    cause: str


@dataclass(frozen=True)
class Record:
    place: str
    value: Any


class ListEnd:
    pass


def read_records(file: TextIO) -> Iterator[Record | Fault | ListEnd]:
    reader = _Reader(file)
    while first := reader.peek():
        if first == "[":
            if not (yield from _entries(reader)):
                return
            yield ListEnd()
            continue
        place = f"line {reader.line}"
        try:
            yield Record(place, reader.value())
        except (ValueError, RecursionError) as error:
            yield Fault(place, _cause(error))
            reader.skip_to(NEXT_LINE if first == "{" else re.compile("\n"))


def _entries(reader: "_Reader") -> Generator[Record | Fault, None, bool]:
    """False if the list breaks off, since nothing tells where its next entry begins."""
    reader.advance(1)
    number = 0
    while reader.peek() != "]":
        number += 1
        try:
            yield Record(f"entry {number}", reader.value())
        except (ValueError, RecursionError) as error:
            yield Fault(f"entry {number}, from line {reader.line} to the end", _cause(error))
            return False
    reader.advance(1)
    return True


def _cause(error: Exception) -> str:
    return f"it is not valid JSON ({getattr(error, 'msg', 'too deep, or too long a number')})"


class _Reader:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self.line = file, "", 0, 1
        self._decoder = json.JSONDecoder()

    def peek(self) -> str:
        """The first character of the next value, or nothing at the end."""
        while (gap := BETWEEN.match(self._text, self._at)) and gap.end() == len(self._text):
            if not self._read_on():
                return ""
        assert gap
        self.advance(gap.end() - self._at)
        return self._text[self._at]

    def value(self) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.pos > len(self._text) - CUT_SHORT or error.msg.startswith("Unterminated")
                if not (is_cut and self._read_on()):
                    raise
            else:
                self.advance(end - self._at)
                return value

    def skip_to(self, edge: re.Pattern[str]) -> None:
        while not (found := edge.search(self._text, self._at)) and self._read_on():
            pass
        self.advance((found.end() if found else len(self._text)) - self._at)

    def advance(self, length: int) -> None:
        self.line += self._text.count("\n", self._at, self._at + length)
        self._at += length

    def _read_on(self) -> bool:
        """Doubles what is held, so that a huge value is tried only a few times."""
        if more := self._file.read(max(CHUNK, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
