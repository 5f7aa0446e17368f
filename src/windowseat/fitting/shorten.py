"""Cuts a text to size. What stays is verbatim, JSON stays valid, and a mark says what is missing.

Source code goes to `shorten_source`. All else is split into fragments, of which the best stay.
"""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import accumulate, groupby, pairwise
from typing import Any

from windowseat.conversation import Call, Message, Text, compact
from windowseat.fitting.focus import READ_RESULT, Focus, by_rarity, rarity
from windowseat.fitting.shorten_source import shorten_source
from windowseat.language import identifiers, terms
from windowseat.language.patterns import reports_error
from windowseat.notes.actions import failure_in, is_old_text
from windowseat.notes.source import is_source, line_numbers
from windowseat.packing import Candidate, pack
from windowseat.tokens import Count

FRAGMENT = re.compile(r"[^\n]{0,240}(?:\n|\Z)|[^\n]{1,240}(?<=[.,;。] )|[^\n]{1,240}(?<= )|[^\n]{240}")
LEFT_OUT = "lines left out"
REST_LEFT_OUT = " [...the rest is left out]"
NUMBER = "\uffff"  # a non-character. Decimals travel as marked strings, so that 19.90 keeps its digits.
MARKED_NUMBER = re.compile(f'"{NUMBER}([^"]*){NUMBER}"')
DEEPEST = 24  # levels of JSON
MOST_FRAGMENTS = 20_000
SUMMARY = 3  # lines, since a harness may add its exit code
ARGUMENT, LONGEST_LINE = 200, 1_000  # characters
ASSERTION = re.compile(r"^(?:E {2,}|> )|\b(?:assert\w*|expected|received|actual)\b", re.IGNORECASE)
ERROR, TASK, IDENTIFIER, EDGE = 6.0, 4.0, 2.0, 1.5
FAILS, ASSERTS = "!", "=="  # cues that are no words

Path = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Fragment:
    """A JSON value, or a line of a string. Plain text is a string with an empty path."""

    path: Path
    lines: Sequence[str]  # all of its string
    line: int = 0

    @property
    def text(self) -> str:
        return self.lines[self.line]


def shorten_message(message: Message, limit: int, count: Count, focus: Focus) -> Message:
    """Its text and the arguments of its calls share the limit."""
    whole = "".join(part.text for part in message.parts if isinstance(part, Text) and not part.aside)
    sizes = [count(whole), *(count(compact(call.arguments)) for call in message.calls)]
    share = _fair_share(sizes, limit)
    calls = tuple(_shorten_call(call, share, count, focus) for call in message.calls)
    text = shorten(whole, share, count, focus)
    return replace(message if text == whole else message.with_text(text), calls=calls, reasoning="")


def _fair_share(sizes: Iterable[int], limit: int) -> int:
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
    share = _fair_share(map(as_json, new.values()), max(limit - rest - sum(map(as_json, old.values())), 0))
    shortened = {key: shorten(text, share, as_json, focus) for key, text in new.items()}
    return call.with_arguments(call.arguments | old | shortened)


def shorten(text: str, limit: int, count: Count, focus: Focus) -> str:
    """Within `limit` tokens, unless the mark alone is longer."""
    if count(text) <= limit:
        return text
    if (value := _parsed(text)) is not None:
        short = _shorten_json(value, limit, count, focus)
    elif _has_stretches(text, focus):
        short = shorten_source(text, limit, count, focus)
    else:
        short = _shorten_lines(text, limit, count, focus)
    return min(short, text, key=count)


def _shorten_lines(text: str, limit: int, count: Count, focus: Focus) -> str:
    fragments = list(_fragments(text, ()))
    lines = fragments[0].lines
    numbers = _numbers(text, lines) if focus.id else []

    def keeping(kept: list[Fragment]) -> str:
        return _with_marks(lines, kept, focus.remedy, numbers)

    kept = _best(fragments, limit, focus, lambda some: count(keeping(some)))
    if not kept and (opening := _opening(text, limit - count(REST_LEFT_OUT), count)):
        return opening + REST_LEFT_OUT  # a row of replies that are only a mark would be imitated
    return keeping(kept)


def _shorten_json(value: Any, limit: int, count: Count, focus: Focus) -> str:
    def keeping(kept: list[Fragment]) -> str:
        rebuilt = _rebuilt(value, kept, depth=0)
        if focus.id:
            remedy = {READ_RESULT: focus.id}
            rebuilt = rebuilt | remedy if isinstance(rebuilt, dict) else [*rebuilt, remedy]
        return MARKED_NUMBER.sub(r"\1", compact(rebuilt))

    return keeping(_best(list(_fragments(value, ())), limit, focus, lambda some: count(keeping(some))))


def _opening(text: str, limit: int, count: Count) -> str:
    """As many of its first characters as fit, up to the end of a word."""
    lengths = range(1, min(len(text), ARGUMENT) + 1)
    start = text[: bisect_right(lengths, limit, key=lambda length: count(text[:length]))]
    return start.rpartition(" ")[0] or start


def _has_stretches(text: str, focus: Focus) -> bool:
    """A traceback is laid out like source, and minified source has no lines."""
    lines = text.count("\n") + 1
    is_laid_out = lines < MOST_FRAGMENTS and len(text) < lines * LONGEST_LINE
    return is_laid_out and (focus.is_file or (is_source(text) and not (focus.is_result and failure_in(text))))


def _parsed(text: str) -> Any:
    """The JSON object or list that the text is, or else None."""
    try:
        value = json.loads(text, parse_float=lambda literal: f"{NUMBER}{literal}{NUMBER}")
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _fragments(value: Any, path: Path) -> Iterator[Fragment]:
    if isinstance(value, str):
        # For a huge text, `findall` would hold up every other thread.
        lines = [line[0] for line in FRAGMENT.finditer(value) if line[0]] or [""]
        yield from (Fragment(path, lines, line) for line in range(len(lines)))
    elif value and isinstance(value, dict | list) and len(path) < DEEPEST:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _fragments(item, (*path, key))
    else:
        yield Fragment(path, [compact(value)])


def _likeliest(fragments: list[Fragment], task: set[str]) -> list[Fragment]:
    """A rough first choice: both ends, and of each cue the first and the last few that show it."""
    texts = [fragment.text.lower() for fragment in fragments]
    by_cue = [[at for at, text in enumerate(texts) if word in text] for word in sorted(task)[:32]]
    by_cue.append([at for at, text in enumerate(texts) if reports_error(text)])
    edge = MOST_FRAGMENTS // 4
    chosen = {*range(edge), *range(len(texts) - edge, len(texts))}
    for places in by_cue:
        chosen.update(places[:200], places[-200:])
    return [fragments[at] for at in sorted(chosen)]


def _best(fragments: list[Fragment], limit: int, focus: Focus, size: Callable[[list[Fragment]], int]) -> list[Fragment]:
    """The best that fit, in the order of the text."""
    task = set(focus.weights)
    if len(fragments) > MOST_FRAGMENTS:
        fragments = _likeliest(fragments, task)
    cues = [_cues(fragment, task) for fragment in fragments]
    scores = _scores(fragments, cues, focus)

    # A run's summary and its failure come first, however many lines share words with the task.
    first: set[int] = set()
    if fragments[-1].line and not focus.is_reply:
        summary = [at for at, fragment in enumerate(fragments) if any(map(str.isalnum, fragment.text))][-SUMMARY:]
        failed = (at for at, found in enumerate(cues) if ASSERTS in found)
        first = {*summary, *nlargest(1, failed, key=scores.__getitem__)}
    best = nlargest(limit, range(len(fragments)), key=lambda at: (at in first, scores[at]))

    def in_order(places: Iterable[int]) -> list[Fragment]:
        return [fragments[at] for at in sorted(places)]

    chosen = pack((Candidate(at, 1) for at in best), limit, size=lambda some: size(in_order(some)))
    return in_order(candidate.source for candidate in chosen)


def _scores(fragments: list[Fragment], cues: list[dict[str, float]], focus: Focus) -> list[float]:
    """By their cues and their neighbours', by new identifiers, and by how near they are to an end."""
    own = [score / rarity(1, len(cues)) for score in by_rarity(cues, len(cues))]
    records: defaultdict[Path, float] = defaultdict(float)  # the best score in each JSON object or list
    for fragment, score in zip(fragments, own, strict=True):
        records[fragment.path[:-1]] = max(records[fragment.path[:-1]], score)
    scores = []
    seen: set[str] = set()
    for at, fragment in enumerate(fragments):
        fresh = set(identifiers(fragment.text)) - seen
        seen |= fresh
        near = max(own[max(at - 1, 0) : at + 2]) if len(fragment.lines) > 1 else records[fragment.path[:-1]]
        from_an_end = at if focus.is_reply else min(at, 3 * (len(fragments) - 1 - at))
        edge = EDGE / (1 + from_an_end / 3)
        scores.append(own[at] + near / 3 + (IDENTIFIER if fresh else 0) + edge - len(fragment.path) / 10)
    return scores


def _cues(fragment: Fragment, task: set[str]) -> dict[str, float]:
    """What speaks for a fragment, each with its weight: words of the task, an error, and an assertion."""
    key = str(fragment.path[-1]) if fragment.path else ""
    cues = dict.fromkeys(terms(fragment.text) & task, TASK)
    cues |= dict.fromkeys(terms(key) & task, TASK / 4)
    if fragment.text not in ("", "null", "false", "0", "[]") and reports_error(f"{key} {fragment.text}"):
        cues[FAILS] = 2 * ERROR
    if len(fragment.lines) > 1 and ASSERTION.search(fragment.text):
        cues[ASSERTS] = 2 * ERROR
    return cues


def _rebuilt(value: Any, kept: list[Fragment], depth: int) -> Any:
    """A JSON value with only these of its fragments, and a count of the others."""
    if isinstance(value, str):
        return _with_marks(kept[0].lines, kept)
    if kept and len(kept[0].path) == depth:
        return value
    by_child = groupby(kept, key=lambda fragment: fragment.path[depth])
    children = {key: _rebuilt(value[key], list(group), depth + 1) for key, group in by_child}
    missing = len(value) - len(children)
    if isinstance(value, list):
        return [*children.values(), *([f"...{missing} more"] if missing else [])]
    return children | ({"...": f"{missing} more"} if missing else {})


def _numbers(text: str, lines: Sequence[str]) -> list[int]:
    """The number of each line in the text. One that was too long has several of `lines`."""
    numbers = line_numbers(text)
    breaks = (line.count("\n") for line in lines[:-1])
    return [numbers[at] for at in accumulate(breaks, initial=0)]


def _with_marks(lines: Sequence[str], kept: list[Fragment], remedy: str = "", numbers: Sequence[int] = ()) -> str:
    """With `numbers`, a mark says which lines to ask for. Only the last one gives the remedy."""
    places = [fragment.line for fragment in kept]
    gaps = [range(before + 1, at) for before, at in pairwise([-1, *places, len(lines)])]
    last = next((gap for gap in reversed(gaps) if gap), None)
    out = ""
    for gap in gaps:
        if gap:
            what = f"lines {numbers[gap[0]]}-{numbers[gap[-1]]} left out" if numbers else f"...{len(gap)} {LEFT_OUT}"
            if out and not out.endswith("\n"):
                out += "\n"
            out += f"[{what}{remedy}]\n" if gap is last else f"[{what}]\n"
        if gap.stop < len(lines):
            out += lines[gap.stop]
    return out
