"""A scene is a stretch of a chat in which the user speaks as somebody else, as in role-play or a mock interview.

Nothing in "My name is Gerald" shows that, so a linear model finds the messages that open and close one.
People also leave a scene without a word. So it fades: the surer its opening was, the longer it lasts.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from windowseat.statements.features import tokens_of
from windowseat.statements.networks import trained_grams
from windowseat.statements.split import split

# The surer an opening is, in log-odds, the more it does:
MAY_OPEN = -3.0  # the reader sees it, if it also opens the chat
OPENS = -0.5  # the reader sees it wherever it stands
FRAMES = 0.5  # what enters the log is shown with it
SURELY_OPENS = 2.0  # nothing enters the log
FADING = 0.1  # with each message of the user's
MAY_CLOSE, CLOSES = -2.5, -1.0  # the first may be said in character, as "That's enough" is, so it only ends sureness

AS_A_WHOLE, BY_STATEMENT = 300, 1_500  # characters at a message's start


class LogOdds(NamedTuple):
    """That a message opens a scene, and that it closes one."""

    opens: float
    closes: float


def open_scenes(newest_first: Iterable[LogOdds]) -> Iterator[tuple[int, float]]:
    """The scenes that the newest of a user's messages is in: how many messages ago each began, and how surely."""
    closed = -math.inf
    for age, (opens, closes) in enumerate(newest_first):
        if closes > opens:
            closed = max(closed, closes)
        if closed > CLOSES:
            return
        if opens - FADING * age > OPENS:
            yield age, min(opens, FRAMES) if closed > MAY_CLOSE else opens


def scene_odds(text: str) -> LogOdds:
    """By the speaker's own words, without code and quotations."""
    own = [text[span.start : span.stop] for span in split(text[:BY_STATEMENT]) if span.voice in ("own", "fiction")]
    parts = {" ".join(own)[:AS_A_WHOLE], *own}
    return LogOdds(*trained_grams("scenes").logits(list(map(tokens_of, parts))).max(axis=0).tolist())
