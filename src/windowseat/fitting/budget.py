"""How a window is shared out."""

from collections.abc import Collection
from dataclasses import dataclass

from windowseat.errors import InvalidRequest

LEAST_WINDOW, COMFORTABLE_WINDOW = 2048, 4096
LEAST_RESERVE = 256
RECENT_TURNS = 8
LONG_REPLY = 250  # tokens
GROWTH = 4  # usual turns that must fit beside the recent ones
NOTES, LEAN_TIMELINE, TIMELINE, RECALL = 1400, 800, 4000, 4000  # tokens at most, at scale 1
USUAL_SPEED = 200  # tokens that a server reads in a second, until it is seen to differ
RECALL_SECONDS = 3.0
COLD_READING = 10 / 3  # how much longer the timeline may take to read, since it is nearly always cached
PATIENCE = 1.4  # how much longer recall may take in a chat that has lost turns, which nothing else makes up for
LEAST_READING = 300  # tokens, however slow the server is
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
    speed: float = USUAL_SPEED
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
    def timeline(self) -> int:
        in_time = max(int(self.speed * self.seconds * COLD_READING), LEAST_READING)
        return min(in_time, int(TIMELINE * self.scale))

    @property
    def lean_timeline(self) -> int:
        """What is left of it once a chat needs the room."""
        return min(self.timeline, int(LEAN_TIMELINE * self.scale))

    @property
    def read_in_time(self) -> int:
        return max(int(self.speed * self.seconds), LEAST_READING)

    @property
    def recall(self) -> int:
        return int(min(self.read_in_time * PATIENCE, RECALL * self.scale))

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
