"""Cuts a text to size. What stays is verbatim, JSON stays valid, and a mark says what is missing."""

import json
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from heapq import nlargest
from itertools import accumulate, groupby, pairwise
from typing import Any

from windowseat.conversation import Call, Message, Text, compact
from windowseat.fitting.focus import READ_RESULT, Focus
from windowseat.fitting.shorten_source import shorten_source
from windowseat.language import identifiers, terms
from windowseat.language.patterns import reports_error
from windowseat.notes.actions import failure_in, is_old_text
from windowseat.notes.source import is_source, line_numbers
from windowseat.packing import Candidate, pack
from windowseat.tokens import Count

PIECE = re.compile(r"[^\n]{0,240}(?:\n|\Z)|[^\n]{1,240}(?<=[.,;。] )|[^\n]{1,240}(?<= )|[^\n]{240}")
LEFT_OUT = "lines left out"
REST_LEFT_OUT = " [...the rest is left out]"
NUMBER = "\uffff"  # a non-character. Decimals travel as marked strings, so that 19.90 keeps its digits.
MARKED_NUMBER = re.compile(f'"{NUMBER}([^"]*){NUMBER}"')
DEEPEST, MOST_PIECES = 24, 20_000
SUMMARY = 3  # lines, since a harness may add its exit code
ARGUMENT, LONGEST_LINE = 200, 1_000  # characters
ASSERTION = re.compile(r"^(?:E {2,}|> )|\b(?:assert\w*|expected|received|actual)\b", re.IGNORECASE)
ERROR, TASK, IDENTIFIER, EDGE = 6.0, 4.0, 2.0, 1.5

Path = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Piece:
    """A JSON value, or a line of a string. Plain text is a string with an empty path."""

    path: Path
    line: int | None  # None for a whole value
    text: str


def shorten_message(message: Message, limit: int, count: Count, focus: Focus) -> Message:
    whole = "".join(part.text for part in message.parts if isinstance(part, Text) and not part.aside)
    sizes = [count(whole), *(count(compact(call.arguments)) for call in message.calls)]
    share = fair_share(sizes, limit)
    calls = tuple(_shorten_call(call, share, count, focus) for call in message.calls)
    text = shorten(whole, share, count, focus)
    return replace(message if text == whole else message.with_text(text), calls=calls, reasoning="")


def fair_share(sizes: Iterable[int], limit: int) -> int:
    """The most that each may take. What the small ones do not need goes to the others."""
    waiting = sorted(sizes, reverse=True)
    while len(waiting) > 1 and waiting[-1] * len(waiting) <= limit:
        limit -= waiting.pop()
    return limit // (len(waiting) or 1)


def _shorten_call(call: Call, limit: int, count: Count, focus: Focus) -> Call:
    """Long texts are cut each by its kind. The arguments beside them, such as a path, stay."""
    if count(whole := compact(call.arguments)) <= limit:
        return call
    texts = {key: value for key, value in call.arguments.items() if isinstance(value, str) and len(value) > ARGUMENT}
    rest = count(compact(call.arguments | dict.fromkeys(texts, "")))
    if rest > max(limit, ARGUMENT // 2):
        short = shorten(whole, limit, count, focus)
        return call.with_arguments(json.loads(short) if short.startswith("{") else {})

    def as_json(text: str) -> int:
        return count(compact(text))

    old = {key: f"[{len(text.splitlines())} {LEFT_OUT}]" for key, text in texts.items() if is_old_text(key)}
    new = {key: text for key, text in texts.items() if key not in old}
    share = fair_share(map(as_json, new.values()), max(limit - rest - sum(map(as_json, old.values())), 0))
    return call.with_arguments(
        call.arguments | old | {key: shorten(text, share, as_json, focus) for key, text in new.items()}
    )


def shorten(text: str, limit: int, count: Count, focus: Focus) -> str:
    """Within `limit` tokens, unless the mark alone is longer."""
    if count(text) <= limit:
        return text
    root, lines_of, task = _parsed(text), cache(_lines), set(focus.weights)
    if root is text and _has_stretches(text, focus):
        return min(shorten_source(text, limit, count, focus), text, key=count)
    pieces = list(_pieces(root, (), lines_of))
    if len(pieces) > MOST_PIECES:
        pieces = _likeliest(pieces, task)
    scores = _scores(pieces, task, focus.is_reply)
    best_first = sorted(range(len(pieces)), key=lambda at: -scores[at])[:limit]
    listed = [] if isinstance(root, str) else _identifiers([pieces[at] for at in best_first], limit * 2 // 3, count)
    numbers = _numbers(root, lines_of(root)) if focus.id and isinstance(root, str) else []

    def keeping(places: Sequence[int]) -> str:
        kept = [pieces[at] for at in sorted(places)]
        if isinstance(root, str):
            return _text(lines_of(root), [piece.line or 0 for piece in kept], focus.remedy, numbers)
        rebuilt = _rebuilt(root, kept, 0, lines_of)
        shown = {piece.text for piece in kept}
        missing = " ".join(value for value in listed if value not in shown)
        if mention := {key: value for key, value in (("ids left out", missing), (READ_RESULT, focus.id)) if value}:
            rebuilt = rebuilt | mention if isinstance(rebuilt, dict) else [*rebuilt, mention]
        return MARKED_NUMBER.sub(r"\1", compact(rebuilt))

    chosen = pack((Candidate(at, 1, scores[at]) for at in best_first), limit, size=lambda some: count(keeping(some)))
    if not chosen and isinstance(root, str) and (opening := _opening(text, limit - count(REST_LEFT_OUT), count)):
        return opening + REST_LEFT_OUT  # a row of replies that are only a mark would be imitated
    return min(keeping([candidate.source for candidate in chosen]), text, key=count)


def _opening(text: str, limit: int, count: Count) -> str:
    """As many of its first characters as fit, up to the end of a word."""
    lengths = range(1, min(len(text), ARGUMENT) + 1)
    start = text[: bisect_right(lengths, limit, key=lambda length: count(text[:length]))]
    return start.rpartition(" ")[0] or start


def _has_stretches(text: str, focus: Focus) -> bool:
    """A traceback is laid out like source, and minified source has no lines."""
    lines = text.count("\n") + 1
    is_laid_out = lines < MOST_PIECES and len(text) < lines * LONGEST_LINE
    return is_laid_out and (focus.is_file or (is_source(text) and not (focus.is_result and failure_in(text))))


def _identifiers(best_first: list[Piece], limit: int, count: Count) -> list[str]:
    """Listed bare, an identifier takes far less room than in its place in the JSON."""
    found = list(dict.fromkeys(piece.text for piece in best_first if identifiers(piece.text) == [piece.text]))
    return found[: bisect_right(list(accumulate(count(f" {value}") for value in found)), limit)]


def _parsed(text: str) -> Any:
    try:
        value = json.loads(text, parse_float=lambda literal: f"{NUMBER}{literal}{NUMBER}")
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict | list) else text


def _lines(text: str) -> list[str]:
    """Not by `findall`, which for a huge text would hold up every other thread."""
    return [line[0] for line in PIECE.finditer(text) if line[0]] or [""]


def _pieces(value: Any, path: Path, lines_of: Callable[[str], list[str]]) -> Iterator[Piece]:
    if isinstance(value, str):
        lines = lines_of(value)
        yield from (Piece(path, at if len(lines) > 1 else None, line) for at, line in enumerate(lines))
    elif value and isinstance(value, dict | list) and len(path) < DEEPEST:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _pieces(item, (*path, key), lines_of)
    else:
        yield Piece(path, None, compact(value))


def _likeliest(pieces: list[Piece], task: set[str]) -> list[Piece]:
    """A rough first choice: both ends, and of each sign the first and the last few that show it."""
    edge, chosen = MOST_PIECES // 4, set[int]()
    texts, words = [piece.text.lower() for piece in pieces], sorted(task)[:32]
    shown = ([at for at, text in enumerate(texts) if word in text] for word in words)
    for places in (*shown, [at for at, text in enumerate(texts) if reports_error(text)]):
        chosen.update(places[:200], places[-200:])
    return [piece for at, piece in enumerate(pieces) if at in chosen or not edge <= at < len(pieces) - edge]


def _scores(pieces: Sequence[Piece], task: set[str], is_reply: bool) -> list[float]:
    """A sign counts for less the more pieces show it: "error" on every line singles out none."""
    signs = [_signs(piece, task) for piece in pieces]
    frequency = Counter(sign for found in signs for sign in found)
    own = [sum(weight / frequency[sign] ** 0.3 for sign, weight in found.items()) for found in signs]
    records: defaultdict[Path, float] = defaultdict(float)
    for piece, score in zip(pieces, own, strict=True):
        records[piece.path[:-1]] = max(records[piece.path[:-1]], score)
    scores = []
    seen: set[str] = set()
    for at, piece in enumerate(pieces):
        fresh = set(identifiers(piece.text)) - seen
        seen |= fresh
        near = records[piece.path[:-1]] if piece.line is None else max(own[max(at - 1, 0) : at + 2])
        from_an_end = at if is_reply else min(at, 3 * (len(pieces) - 1 - at))
        edge = EDGE / (1 + from_an_end / 3)
        scores.append(own[at] + near / 3 + (IDENTIFIER if fresh else 0) + edge - len(piece.path) / 10)
    # A run's summary and its failure come first, however many lines share words with the task.
    if pieces[-1].line and not is_reply:
        summary = [at for at, piece in enumerate(pieces) if any(map(str.isalnum, piece.text))][-SUMMARY:]
        best, failed = max(scores), (at for at, found in enumerate(signs) if "==" in found)
        for at in {*summary, *nlargest(1, failed, key=scores.__getitem__)}:
            scores[at] += best
    return scores


def _signs(piece: Piece, task: set[str]) -> dict[str, float]:
    key = str(piece.path[-1]) if piece.path else ""
    signs = dict.fromkeys(sorted(terms(piece.text) & task), TASK) | dict.fromkeys(sorted(terms(key) & task), TASK / 4)
    if piece.text not in ("", "null", "false", "0", "[]") and reports_error(f"{key} {piece.text}"):
        signs["!"] = 2 * ERROR
    if piece.line is not None and ASSERTION.search(piece.text):
        signs["=="] = 2 * ERROR
    return signs


def _rebuilt(value: Any, kept: list[Piece], depth: int, lines_of: Callable[[str], list[str]]) -> Any:
    if isinstance(value, str):
        return _text(lines_of(value), [piece.line or 0 for piece in kept])
    if kept and len(kept[0].path) == depth:
        return value
    children = {
        key: _rebuilt(value[key], list(group), depth + 1, lines_of)
        for key, group in groupby(kept, key=lambda piece: piece.path[depth])
    }
    missing = len(value) - len(children)
    if isinstance(value, list):
        return [*children.values(), *([f"...{missing} more"] if missing else [])]
    return children | ({"...": f"{missing} more"} if missing else {})


def _numbers(text: str, pieces: Sequence[str]) -> list[int]:
    """The line that each piece is of."""
    numbers, ends = line_numbers(text), (piece.endswith("\n") for piece in pieces[:-1])
    return [numbers[line] for line in accumulate(ends, initial=0)]


def _text(lines: list[str], kept: list[int], remedy: str = "", numbers: Sequence[int] = ()) -> str:
    """With `numbers`, a mark says which lines to ask for. Only the last one gives the remedy."""
    out, gaps = "", [range(before + 1, at) for before, at in pairwise([-1, *kept, len(lines)])]
    last = next((gap for gap in reversed(gaps) if gap), None)
    for gap in gaps:
        if gap:
            what = f"lines {numbers[gap[0]]}-{numbers[gap[-1]]} left out" if numbers else f"...{len(gap)} {LEFT_OUT}"
            if out and not out.endswith("\n"):
                out += "\n"
            out += f"[{what}{remedy}]\n" if gap is last else f"[{what}]\n"
        out += "".join(lines[gap.stop : gap.stop + 1])
    return out
