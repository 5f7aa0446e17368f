"""Finds the author's note in a story of named lines.

A note has no name, so it looks like the end of the turn before it. It shows by floating: a turn that ended in it one
request ago no longer does. Left in, it would rewrite the history on every turn, and be remembered as somebody's words.
"""

import re
from collections.abc import Hashable, Sequence
from itertools import pairwise

DEEPEST = 16  # turns from the end
LONGEST = 12  # lines
HELD = 50_000
LINE_BREAK = re.compile(r"\n(?=\S)")


class FloatingNotes:
    """How the latest turns of each story have ended. It holds only hashes, and only in RAM."""

    def __init__(self) -> None:
        self._endings: dict[int, int] = {}  # by a turn's first lines, the lines that followed them

    def split(self, owner: Hashable, turns: Sequence[str]) -> list[tuple[str, str]]:
        """Each turn's own words, and the note that follows them, if any."""
        if len(self._endings) > HELD:
            self._endings.clear()
        # A turn is known by the one before it too, since short ones recur.
        recent = [((owner, before.partition("\n")[0]), turn) for before, turn in pairwise(["", *turns])][-DEEPEST:]
        notes = {self._endings.get(hash((place, turn.strip()))) for place, turn in recent}
        parted = [(turn, "") for turn in turns[:-DEEPEST]]
        for place, turn in recent:
            ways = [
                (turn[: gap.end()], turn[gap.end() :].strip()) for gap in list(LINE_BREAK.finditer(turn))[-LONGEST:]
            ]
            self._endings |= {hash((place, words.strip())): hash(rest) for words, rest in ways}
            parted.append(next(((words, rest) for words, rest in ways if hash(rest) in notes), (turn, "")))
        return parted
