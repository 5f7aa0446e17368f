"""Cuts source code in whole stretches, since an edit must quote its old text exactly."""

from collections.abc import Sequence
from itertools import chain, groupby

from windowseat.fitting.focus import Focus, by_rarity
from windowseat.language import terms
from windowseat.memo import memoized
from windowseat.notes.source import Line, defined_in, line_numbers, lines_of, names, stretches
from windowseat.packing import Candidate, pack
from windowseat.tokens import Count

PRIOR = 4  # unseen stretches and lines, so that in a short text no word looks common
SHORTEST, LONGEST = 200, 2400  # characters, beyond which a stretch is divided
DEFINED = 3.0  # the weight of a word that a stretch defines, against one that it uses
NEIGHBOUR, FIRST = 0.3, 1.0  # what a stretch gains from the best score around it, and from opening a file
OUTLINE = 0.12  # of the limit, for naming the definitions that are left out


def weighed(text: str, whole: int, count: Count, focus: Focus) -> list[tuple[float, int]]:
    """The value and the tokens of each stretch. A text of up to `whole` tokens is one."""
    lines = lines_of(text)
    found = list(stretches(lines, len(text) if count(text) <= whole else LONGEST))
    costs = (count("".join(lines[at].shown for at in stretch)) for stretch in found)
    return list(zip(_values(lines, found, focus), costs, strict=True))


def shorten_source(text: str, limit: int, count: Count, focus: Focus) -> str:
    """The best stretches. A mark gives the lines of each gap, and the likeliest definitions in it."""
    lines, numbers = lines_of(text), line_numbers(text)
    found = list(stretches(lines, min(max(limit * 2, SHORTEST), LONGEST)))
    values = _values(lines, found, focus)
    edited = _edited(lines, focus.replaced)
    definitions = [
        Candidate((stretch.start, name), count(f" {name},"), value)
        for stretch, value in zip(found, values, strict=True)
        for name in defined_in(lines[stretch.start : stretch.stop])
    ]
    outlined = sorted(candidate.source for candidate in pack(definitions, int(limit * OUTLINE)))

    def keeping(chosen: Sequence[range]) -> str:
        fates = ["left out"] * len(lines)
        for at in chain(*chosen):
            fates[at] = "edited since" if at in edited else "kept"
        out: list[str] = []
        for fate, places in groupby(range(len(lines)), fates.__getitem__):
            run = list(places)
            if fate == "kept":
                out += (lines[at].shown for at in run)
                continue
            inside = [name for start, name in outlined if run[0] <= start <= run[-1]]
            outline = f" ({', '.join(inside)})" if inside and fate == "left out" else ""
            out.append(f"[lines {numbers[run[0]]}-{numbers[run[-1]]} {fate}{outline}{focus.remedy}]\n")
        return "".join(out)

    marks = count(keeping(()))
    candidates = [
        Candidate(stretch, count("".join(lines[at].shown for at in stretch if at not in edited)), value)
        for stretch, value in zip(found, values, strict=True)
    ]
    chosen = pack(candidates, limit - marks, size=lambda some: count(keeping(some)) - marks)
    return keeping([candidate.source for candidate in chosen])


def _edited(lines: Sequence[Line], replaced: Sequence[str]) -> set[int]:
    """The lines that later edits took out."""
    code = [line.code.strip() for line in lines]
    edited: set[int] = set()
    for text in replaced:
        old = [line.strip() for line in text.strip().splitlines()]
        starts = [at for at, line in enumerate(code) if old and line == old[0] and code[at : at + len(old)] == old]
        if len(starts) == 1:
            edited.update(range(starts[0], starts[0] + len(old)))
    return edited


@memoized
def _words(code: str) -> dict[str, float]:
    defined = " ".join(defined_in(lines_of(code)))
    used = {word for word in (*terms(code), *names(code)) if not word.isdigit()}
    return dict.fromkeys(used, 1.0) | dict.fromkeys(used & {*terms(defined), *names(defined)}, DEFINED)


def _values(lines: Sequence[Line], found: Sequence[range], focus: Focus) -> list[float]:
    """By the rare words that it shares with the task and the last steps, most of all in what it defines."""
    matches = []
    for stretch in found:
        own = _words("\n".join(lines[at].code for at in stretch))
        matches.append({word: own[word] * focus.weights[word] for word in own.keys() & focus.weights.keys()})
    totals = by_rarity(matches, len(found) + PRIOR)
    scores = [total / (len(stretch) + PRIOR) ** 0.5 for total, stretch in zip(totals, found, strict=True)]
    values = []
    for at, stretch in enumerate(found):
        code = [lines[number].code.strip() for number in stretch if lines[number].code]
        is_head = not at or any(line.startswith("```") for line in code)  # a fence comes with the name of its file
        news = sum(line not in focus.repeated for line in code) / (len(code) or 1)
        nearby = max(scores[max(at - 1, 0) : at + 2])
        values.append(news * (1 + scores[at] + NEIGHBOUR * nearby + (FIRST if is_head else 0)))
    return values
