"""Splits JSON or JSON Lines into records. A list is read one entry at a time, so its size does not matter."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TextIO

import ijson
from ijson.backends import python as parser  # the C one stops at half an emoji, which exports do hold

CHUNK = 2**16  # characters
HEAD = 2**22  # characters, in which JSON Lines must show itself
MAX_DEPTH = 200
NEXT_LINE = re.compile(r"[}\]][ \t\r]*\n\s*[{\[][ \t]*\S")  # within one value, a comma would stand between
DEPTH = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}

Event = tuple[str, Any]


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
    elif head.strip():
        yield from _stream(chain([head], iter(partial(file.read, CHUNK), "")))


def _lines(lines: Iterable[str]) -> Iterator[Record | Fault | ListEnd]:
    for number, line in enumerate(lines, 1):
        try:
            values = [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            yield Fault(f"line {number}", f"It is not valid JSON ({getattr(error, 'msg', error)}).")
            continue
        match values:
            case [list(entries)]:
                yield from (Record(f"line {number}, entry {at}", entry) for at, entry in enumerate(entries, 1))
                yield ListEnd()
            case [value]:
                yield Record(f"line {number}", value)


def _stream(chunks: Iterable[str]) -> Iterator[Record | Fault | ListEnd]:
    """Nothing tells where the entry after a broken one begins, so the first fault is the last."""
    source = ijson.from_iter(chunk.encode(errors="replace") for chunk in chunks)
    events, number, is_in_list = parser.basic_parse(source, multiple_values=True, use_float=True), 1, False
    try:
        for event, value in events:
            if event == ("end_array" if is_in_list else "start_array"):
                if not (is_in_list := not is_in_list):
                    yield ListEnd()
            else:
                yield Record(f"entry {number}", _value(chain([(event, value)], events)))
                number += 1
    except (ijson.JSONError, json.JSONDecodeError) as error:
        yield Fault(f"entry {number} and all after it", f"It is not valid JSON ({error}).")


def _value(events: Iterable[Event]) -> Any:
    builder, depth = ijson.ObjectBuilder(), 0
    for event, value in events:
        builder.event(event, value)
        if not (depth := depth + DEPTH.get(event, 0)):
            break
        if depth > MAX_DEPTH:
            raise ijson.JSONError(f"nested more than {MAX_DEPTH} levels deep")
    return builder.value
