"""Source code in any language, told by its layout: its lines, its stretches and the names in it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from windowseat.memo import memoized

NUMBERED = re.compile(r"(?: *|L)(\d{1,7})(?:\t|→|:| ?\| ?)")  # as viewers print it
NAME = re.compile(r"\b(?:_*[A-Za-z][A-Za-z0-9]*_\w+|[A-Za-z][a-z0-9]+[A-Z]\w*)\b", re.ASCII)
PATH = re.compile(r"(?<![\w.@~/\\:-])(?:[A-Z]:)?[\w.@~/\\-]{0,200}[\w-]\.[A-Za-z]\w{0,5}(?![\w(/]|\.\w)")
DEFINITION = re.compile(
    r"^\s*(?:\w+ ){0,3}(?:def|class|function|fn|func(?: \([^)]*\))?|interface|struct|enum|trait|impl|type|module)"
    r" +(\w+)"
    r"|^\s*(?:(?:public|private|protected|static|async|export|const) +)+(?:[\w<>\[\]]+ +)?(\w+) ?(?:\(|= (?:async )?\()"
)
CODE_LINE = re.compile(r"^(?:\t| {2})|[{};:,)\]]$|^(?:import|from|package|use|#include) |^[\w.]+ = ")
CLOSER = re.compile(r"[)}\]]|</|end\b|el(?:se|if)\b|except\b|finally\b")
ID_BYTES = 6  # of a result's digest, by which its lines can be asked for
FEWEST_LINES = 4
SAMPLE = 400  # lines
FLAT_LINES = 12  # in a stretch of code that has no blocks


class Line(NamedTuple):
    """One line of a file as a tool showed it."""

    shown: str
    number: int | None  # if the tool gave one
    code: str  # without that number and the line's end

    @property
    def indent(self) -> int:
        return len(self.code) - len(self.code.lstrip())


@partial(memoized, weigh=lambda text: 8 * len(text))
def lines_of(text: str) -> list[Line]:
    return [_line(shown) for shown in re.findall(r"[^\n]*\n|[^\n]+", text)]


def _line(shown: str) -> Line:
    if found := NUMBERED.match(shown):
        return Line(shown, int(found[1]), shown[found.end() :].rstrip())
    return Line(shown, None, shown.rstrip())


def line_numbers(text: str) -> list[int]:
    """The file's own, where the tool numbered most lines in order. A line without one goes with the one before."""
    given = [line.number or 0 for line in lines_of(text)]
    own = list(filter(None, given))
    if 2 * len(own) > len(given) and all(before < after for before, after in pairwise(own)):
        return list(accumulate((number or own[0] for number in given), max))
    return list(range(1, len(given) + 1))


@memoized
def is_source(text: str) -> bool:
    lines = [line for line in map(_line, text[:100_000].split("\n", SAMPLE)[:SAMPLE]) if line.code]
    return len(lines) >= FEWEST_LINES and 2 * sum(bool(CODE_LINE.search(line.code)) for line in lines) > len(lines)


def names(text: str) -> list[str]:
    """Those of several words, which cannot be guessed."""
    return NAME.findall(text)


def paths(text: str) -> list[str]:
    return PATH.findall(text)


def defined_in(lines: Sequence[Line]) -> list[str]:
    return [found[1] or found[2] for line in lines if (found := DEFINITION.search(line.code[:200]))]


def stretches(lines: Sequence[Line], longest: int, within: range | None = None) -> Iterator[range]:
    """Definitions or paragraphs. One of more than `longest` characters falls into those inside it."""
    within = within or range(len(lines))
    if len(within) < 2 or sum(len(lines[at].shown) for at in within) <= longest:
        yield within
        return
    for start, stop in pairwise([within.start, *_outermost_starts(lines, within), within.stop]):
        yield from stretches(lines, longest, range(start, stop))


def _outermost_starts(lines: Sequence[Line], within: range) -> list[int]:
    """After a blank line, else where a block has ended, else anywhere."""
    filled = [(before, at) for before, at in pairwise(at for at in within if lines[at].code)]
    opening = [(before, at) for before, at in filled if not CLOSER.match(lines[at].code.lstrip())]
    after_blank = [at for before, at in opening if at - before > 1]
    starts = after_blank or [at for before, at in opening if _ends_block(lines[before], lines[at])]
    if not starts:
        return list(within[:: min(FLAT_LINES, len(within) - 1)][1:])
    least = min(lines[at].indent for at in starts)
    return [at for at in starts if lines[at].indent == least]


def _ends_block(line: Line, following: Line) -> bool:
    return following.indent < line.indent or bool(CLOSER.match(line.code.lstrip()))
