"""Splits a message into statements, by its syntax, and a user's run-on sentences by their wording.

The spans are in order, never overlap, and hold no outer white space and no gap. The time is linear in the text.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, NamedTuple

from windowseat.conversation import Message, Role
from windowseat.language import well_formed
from windowseat.language.composed import composed_with_places
from windowseat.language.sentences import Range, clause_ranges, sentence_ranges, trimmed
from windowseat.statements.run_ons import is_run_on, thought_ranges
from windowseat.wire.think import without_reasoning

Voice = Literal["own", "fiction", "quoted", "pasted", "code"]

GAP = "█"  # stands for each character that was forgotten, so that the other statements keep their places
LONGEST_TEXT = 500_000  # characters that are split; the rest of a message is only stored
LONGEST_DICTATED = 1_500  # characters
STRETCH = 500  # characters of code or of a tool's result
RECALL_OPENING = "<recalled>\n"
RECALL_CLOSING = "\n</recalled>"
RECALL_LEAD = "Reply in your own words to this message:"  # without it, small models go on quoting

# Where text that is not the speaker's prose begins. The look ahead passes quickly over the inside of a line.
FOREIGN = re.compile(
    r"(?=^|[`<])(?:(?P<fence>```|^~~~)|<(?P<tag>[a-zA-Z]\w{1,30})(?: [^<>\n]{0,200})?>|(?P<json>^\[?\{\s{0,40}\")"
    r"|(?P<line>^>.*|^\[[^\]\n]{0,80}\d[^\]\n]{0,80}\](?= ))"
    r"|(?P<mail>^-{2,20} ?\w[\w ]{5,30} ?-{2,20}\r?$|^(?:From|Von|De|От): .{1,200}\n[\w-]{2,12}: ))",
    re.MULTILINE,
)
QUOTATION = re.compile(r'["“„«「][^"“”„«»「」]{12,2000}["”“»」]')
ACTION = re.compile(r"(?<!\S)\*[^*\n ][^*\n]{0,300} [^*\n ]{1,40}\*(?!\S)")  # *draws a sword*
UNFORGOTTEN = re.compile(f"[^{GAP}]+")
HAS_CONTENT = re.compile(r"\w").search
JSON_TRIES = 8


class Span(NamedTuple):
    """Where a statement lies in its message."""

    start: int
    stop: int
    voice: Voice = "own"
    opens: bool = True  # false for a later clause of a sentence


def spoken_text(message: Message) -> str:
    """What a message says, as it is stored: without reasoning, or our own recall that a caller sent back."""
    text = without_reasoning(message.own_text) if message.role == "assistant" else message.own_text
    before, opening, rest = text.partition(RECALL_OPENING)
    if opening and RECALL_CLOSING in rest:
        text = before + rest.partition(RECALL_CLOSING)[2].lstrip("\n").removeprefix(f"{RECALL_LEAD}\n")
    return storable(text)


def storable(text: str) -> str:
    return well_formed(text).replace("\0", "").strip()


def split(text: str, role: Role = "user") -> list[Span]:
    text, places = composed_with_places(text[:LONGEST_TEXT])
    own: Voice = "fiction" if "*" in text and ACTION.search(text) else "own"
    regions = [Span(0, len(text), "code")] if role == "tool" else _regions(text, own)
    return [
        Span(places[span.start], places[span.stop], span.voice, span.opens)
        for region in regions
        for part in UNFORGOTTEN.finditer(text, region.start, region.stop)
        for span in (
            _stretches(text, *part.span()) if region.voice == "code" else _prose(text, *part.span(), region.voice, role)
        )
        if HAS_CONTENT(text, span.start, span.stop)
    ]


def _regions(text: str, own: Voice) -> Iterator[Span]:
    """The speaker's prose, and between it code, envelopes, block quotes, documents in tags and forwarded mail."""
    start = at = 0
    unclosed: set[str] = set()
    json_tries = JSON_TRIES
    while found := FOREIGN.search(text, at):
        stop = at = found.end()
        if fence := found["fence"]:
            closing = text.find(fence, at)
            stop = closing + len(fence) if closing >= 0 else len(text)
        elif tag := found["tag"]:
            closing = -1 if tag in unclosed or len(unclosed) > 32 else text.find(f"</{tag}>", at)
            if closing < 0:
                unclosed.add(tag)
                continue
            stop = closing + len(tag) + 3
        elif found["json"]:
            stop = _end_of_json(text, found.start()) if json_tries > 0 else 0
            if not stop:
                json_tries -= 1
                continue
        elif found["mail"]:
            stop = len(text)
        yield Span(start, found.start(), own)
        yield Span(found.start(), stop, "code" if fence or found["json"] else "pasted")
        start = at = stop
    yield Span(start, len(text), own)


def _end_of_json(text: str, start: int) -> int:
    try:
        return json.JSONDecoder().raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return 0


def _stretches(text: str, start: int, stop: int) -> Iterator[Span]:
    while start < stop:
        edges = (text.rfind(mark, start + STRETCH // 3, start + STRETCH) + 1 for mark in ("\n\n", "\n", ". ", ",", " "))
        edge = stop if stop - start <= STRETCH else next(filter(None, edges), start + STRETCH)
        yield Span(*trimmed(text, start, edge), "code")
        start = edge


def _prose(text: str, start: int, stop: int, voice: Voice, role: Role) -> Iterator[Span]:
    """In fiction, what stands in quotation marks is what the speaker says."""
    quotations = [found.span() for found in QUOTATION.finditer(text, start, stop)] if voice == "own" else []
    for sentence in sentence_ranges(text, start, stop):
        if _is_quoted(sentence, quotations):
            yield Span(*sentence, "quoted")
        else:
            clauses = clause_ranges(text, *sentence)
            if role == "user" and len(text) <= LONGEST_DICTATED and is_run_on(text[slice(*sentence)]):
                clauses = (thought for clause in clauses for thought in thought_ranges(text, *clause))
            for number, clause in enumerate(clauses):
                yield Span(*trimmed(text, *clause), voice, opens=not number)


def _is_quoted(sentence: Range, quotations: list[Range]) -> bool:
    start, stop = sentence
    nearest = bisect_right(quotations, (stop, 0)) - 1
    if nearest < 0:
        return False
    opening, closing = quotations[nearest]
    return min(stop, closing) - max(start, opening) > 0.6 * (stop - start)
