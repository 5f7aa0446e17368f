"""How a window is shared out."""

from collections.abc import Collection
from dataclasses import dataclass

from windowseat.errors import InvalidRequest

LEAST_WINDOW, COMFORTABLE_WINDOW = 2048, 4096
LEAST_RESERVE = 256
RECENT_TURNS = 8
LONG_REPLY = 250  # tokens
SENTENCES_RECALLED = 700  # tokens. Out of long messages come single sentences, of which fewer tokens say as much.
GROWTH = 4  # usual turns that must fit beside the recent ones
NOTES, FACTS, RECALL = 1400, 800, 3200  # tokens, at scale 1
UNLIMITED = 10_000_000  # for a hosted model, until a refusal tells its window
TIERS = {"compact": 0, "standard": 6144, "full": 12288}  # the least window for each


@dataclass(frozen=True)
class Budget:
    """A window, and the share of it that each part of a prompt may take."""

    window: int
    max_tokens: int | None = None
    thinking: bool = False
    hosted: bool = False
    max_input: int | None = None
    excerpts: bool | None = None  # whether a message larger than the window is cut to fit. `fit()` has no such setting.
    headroom: int = 0  # kept free for a message that has not come yet
    drift: int = 0  # what the server counts beyond the meter

    def __post_init__(self) -> None:
        if self.window < LEAST_WINDOW:
            raise InvalidRequest(
                f"A window of {self.window} tokens is too small to hold a chat. "
                f"Set the window (--window or num_ctx) to {LEAST_WINDOW} or more."
            )

    def room(self, reserve: int) -> int:
        """The most that a prompt may take."""
        return min(self.window - reserve, self.max_input or self.window)

    @property
    def span(self) -> int:
        """The part of the window that is in use, of which all shares are taken."""
        return self.room(self.reserve) + self.reserve

    @property
    def scale(self) -> float:
        return min(max(self.span / 8192, 0.25), 1.0 if self.hosted else 2.0)

    @property
    def reserve(self) -> int:
        share, most = (0.35, 8192) if self.thinking else (0.2, 4096)
        window = min(self.window, int((self.max_input or self.window) / (1 - share)))
        return min(int(window * share), most, self.max_tokens or most)

    @property
    def notes(self) -> int:
        return int(NOTES * self.scale)

    @property
    def facts(self) -> int:
        return int(FACTS * self.scale)

    @property
    def recall(self) -> int:
        return int(RECALL * self.scale)

    @property
    def lean_notes(self) -> int:
        return self.notes * 2 // 3

    @property
    def tools_share(self) -> int:
        return int(self.span * 0.15)

    @property
    def most_for_tools(self) -> int:
        return self.span // 3

    def tiers(self, given: Collection[str]) -> list[str]:
        """The tier for this window, then those that it can step down to."""
        written = [tier for tier in TIERS if tier in given]
        return [tier for tier in reversed(written) if TIERS[tier] <= self.span] or written[:1]

    def reply_room(self, prompt_tokens: int) -> int:
        room = self.window - prompt_tokens
        return min(room, self.max_tokens or room)
