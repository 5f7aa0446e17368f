"""How a window is shared out."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from windowseat.errors import InvalidRequest
from windowseat.tuning import TUNING

LEAST_WINDOW, COMFORTABLE_WINDOW = 2048, 4096
LEAST_RESERVE = 256
RECALL_SECONDS = 3.0
USUAL_WINDOW = 8192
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
    headroom: int = 0  # kept free: for a message yet to come, or after a server's refusal
    speed: float = TUNING.usual_speed
    seconds: float = RECALL_SECONDS  # that a reply may wait while recalled text is read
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

    @cached_property
    def span(self) -> int:
        """The part of the window that is in use, of which all shares are taken."""
        return self.room(self.reserve) + self.reserve

    @property
    def scale(self) -> float:
        """The span as a multiple of the usual window, within limits."""
        return min(max(self.span / USUAL_WINDOW, 0.25), 1.0 if self.hosted else 2.0)

    @cached_property
    def reserve(self) -> int:
        share, most = (TUNING.thinking_reply_share, 8192) if self.thinking else (TUNING.reply_share, 4096)
        window = min(self.window, int((self.max_input or self.window) / (1 - share)))
        return min(int(window * share), most, self.max_tokens or most)

    def share(self, share: float) -> int:
        return int(self.span * share)

    def scaled(self, share: float) -> int:
        """A share that stops growing in a large window, where more of it would cost more than it helps."""
        return int(USUAL_WINDOW * self.scale * share)

    @property
    def read_in_time(self) -> int:
        """The tokens that the server reads while a user is willing to wait."""
        return max(int(self.speed * self.seconds), TUNING.least_recall)

    @property
    def notes(self) -> int:
        return self.scaled(TUNING.notes_share)

    @property
    def timeline(self) -> int:
        in_time = max(int(self.speed * self.seconds * TUNING.timeline_wait), TUNING.least_recall)
        return min(in_time, self.scaled(TUNING.timeline_share))

    @property
    def lean_timeline(self) -> int:
        return min(self.timeline, self.scaled(TUNING.lean_timeline_share))

    @property
    def recall(self) -> int:
        return min(int(self.read_in_time * TUNING.long_chat_wait), self.scaled(TUNING.recall_share))

    @property
    def brief(self) -> int:
        """The length of an older message's extract."""
        return self.share(TUNING.brief_share)

    def tiers(self, given: Collection[str]) -> list[str]:
        """The tier for this window, then those that it can step down to."""
        written = [tier for tier in TIERS if tier in given]
        return [tier for tier in reversed(written) if TIERS[tier] <= self.span] or written[:1]

    def reply_room(self, prompt_tokens: int) -> int:
        room = self.window - prompt_tokens
        return min(room, self.max_tokens or room)
