"""Splits JSON or JSON Lines into records. A list is read one entry at a time, so its size does not matter."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, TextIO

CHUNK = 2**16  # characters
HEAD = 2**22  # characters, in which JSON Lines must show itself
LONGEST_TOKEN = 12  # characters, apart from strings and numbers: an emoji as two escapes
NEXT_LINE = re.compile(r"[}\]][ \t\r]*\n\s*[{\[][ \t]*\S")  # within one value, a comma would stand between
NOT_BLANK = re.compile(r"\S")
DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class Fault:
    """Something in the file that cannot be read. Its record is skipped, unless the fault is only in its date."""

    place: str
    cause: str
    is_skipped: bool = True


@dataclass(frozen=True)
class Record:
    """A JSON value, and where in the file it stands."""

    place: str
    value: Any


class ListEnd:
    """Ends the chat that a list's lone messages make up."""


def read_records(file: TextIO) -> Iterator[Record | Fault | ListEnd]:
    head = file.read(HEAD)
    if NEXT_LINE.search(head):
        yield from _lines(chain((head + file.readline()).removesuffix("\n").split("\n"), file))
    else:
        yield from _stream(_Source(head, file))


def _lines(lines: Iterable[str]) -> Iterator[Record | Fault | ListEnd]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            yield Fault(f"line {number}", _not_json(error))
            continue
        if isinstance(value, list):
            yield from (Record(f"line {number}, entry {at}", entry) for at, entry in enumerate(value, 1))
            yield ListEnd()
        else:
            yield Record(f"line {number}", value)


def _stream(source: "_Source") -> Iterator[Record | Fault | ListEnd]:
    """Nothing tells where the entry after a broken one begins, so the first fault is the last."""
    number = 1
    try:
        while source.peek():
            is_list = source.skip("[")
            for value in source.entries() if is_list else [source.value()]:
                yield Record(f"entry {number}", value)
                number += 1
            if is_list:
                yield ListEnd()
    except UnicodeError:
        raise
    except (ValueError, RecursionError) as error:
        yield Fault(f"entry {number} and all after it", _not_json(error))


def _not_json(error: Exception) -> str:
    return f"It is not valid JSON ({getattr(error, 'msg', error)})."


class _Source:
    """A file of JSON, of which only about one value is in RAM."""

    def __init__(self, head: str, file: TextIO) -> None:
        self._text, self._file = head, file
        self._at = 0

    def peek(self) -> str:
        """The next character that is no white space. It is empty at the end."""
        while not (found := NOT_BLANK.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def skip(self, mark: str) -> bool:
        if self.peek() != mark:
            return False
        self._at += 1
        return True

    def entries(self) -> Iterator[Any]:
        """Of the list that has just been opened."""
        while not self.skip("]"):
            yield self.value()
            if not self.skip(",") and self.peek() != "]":
                raise ValueError("Expecting ',' or ']'")

    def value(self) -> Any:
        """One that ends or breaks near the end of what was read may only be cut off, so it is tried with more."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated string") or self._is_near_end(error.pos)
                if not (may_go_on and self._read_more()):
                    raise
            else:
                if not (self._is_near_end(end) and self._read_more()):
                    self._at = end
                    return value

    def _is_near_end(self, at: int) -> bool:
        return len(self._text) - at <= LONGEST_TOKEN

    def _read_more(self) -> bool:
        """As much again as is held, so that a large value takes few tries."""
        if more := self._file.read(max(CHUNK, len(self._text) - self._at)):
            self._text = self._text[self._at :] + more
            self._at = 0
        return bool(more)
