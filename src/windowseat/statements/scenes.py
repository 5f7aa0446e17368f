"""A scene is a stretch of a chat in which the user speaks as somebody else, as in role-play or a mock interview.

Nothing in "My name is Gerald" shows that, so a linear model finds the messages that open and close one.
People also leave a scene without a word. So it fades: the surer its opening was, the longer it lasts.
"""

from collections.abc import Iterable
from typing import NamedTuple

from windowseat.language import sentences
from windowseat.statements.features import tokens_of
from windowseat.statements.networks import trained_grams

OPENS, CLOSES = -0.5, -2.5  # the least log-odds. To close a scene too early is only to leave it to the reader.
SURELY_OPENS = 2.0  # then nothing in the scene is the user's own. Below it, the reader weighs each statement.
MAY_OPEN = -3.0  # too little for a scene, but enough that the reader should see it
FADING = 0.1  # log-odds, with each message of the user's
AS_A_WHOLE, BY_SENTENCE = 300, 1_500  # characters at a message's start


class LogOdds(NamedTuple):
    """That a message opens a scene, and that it closes one."""

    opens: float
    closes: float


def age_of_scene(newest_first: Iterable[LogOdds]) -> int | None:
    """How many of a user's messages ago the scene began that the newest is in. None if it is in none."""
    for age, (opens, closes) in enumerate(newest_first):
        if closes > max(opens, CLOSES):
            return None
        if opens - FADING * age > OPENS:
            return age
    return None


def scene_odds(text: str) -> LogOdds:
    parts = {text[:AS_A_WHOLE], *sentences(text[:BY_SENTENCE])}
    return LogOdds(*trained_grams("scenes").logits(list(map(tokens_of, parts))).max(axis=0).tolist())
