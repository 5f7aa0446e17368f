"""One request, as the inspector knows it from its arrival to its end."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Literal

from windowseat.conversation import Conversation, Delta, End, Json
from windowseat.engine.progress import Progress
from windowseat.engine.turns import Turn
from windowseat.errors import ContextOverflow, UpstreamError, WindowseatError
from windowseat.fitting import Report
from windowseat.store import Scope

EXCERPT = 120  # characters
UNEXPECTED = "Windowseat itself failed. Its log has the details."

State = Literal["waiting", "answering", "done", "refused", "failed", "broken", "cancelled"]


@dataclass(eq=False)
class Trace:
    """Its moments are those of the monotonic clock, but for `time`."""

    scope: Scope
    model: str = ""  # none if the request could not be read
    chat_name: str = ""
    is_completion: bool = False
    is_temporary: bool = False  # then only its figures are held
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    time: float = field(default_factory=time.time)
    progress: Progress = field(default_factory=Progress)
    state: State = "waiting"
    revision: object = None  # of the memories that it may quote

    # What was asked
    opening: str = ""
    latest: str = ""
    is_step: bool = False  # whether it carries a tool's result
    turn: Turn | None = None  # None outside a chat

    # What was sent
    report: Report | None = None
    model_id: str = ""
    is_first: bool = True  # of its chat on this model
    afresh: int | None = None  # None if the prompt before it is no longer held
    is_displaced: bool = False  # another request has used the model since its chat last did

    # What came of it
    deltas: list[Delta] = field(default_factory=list)  # until it ends
    began: float | None = None
    ended: float | None = None
    error: Json | None = None
    delays: list[Json] = field(default_factory=list)  # the longest first

    @property
    def stage(self) -> str:
        """What it waits for, or last did."""
        return self.progress.work or ("server" if self.progress.sent else "model")

    @property
    def row(self) -> Json:
        report, arrived = self.report or {}, self.progress.arrived
        own = ("id", "time", "model", "state", "stage", "opening", "latest", "afresh")
        flags = ("is_step", "is_completion", "is_temporary", "is_displaced")
        return {
            **{key: getattr(self, key) for key in (*own, *flags)},
            **{key: report.get(key) for key in ("window", "tokens", "epoch")},
            "agent": self.scope.agent,
            "chat": self.turn and self.turn.chat,
            "turn": self.turn and self.turn.number,
            "first_token": self.began and self.began - arrived,
            "seconds": self.ended and self.ended - arrived,
            "delay": next(iter(self.delays), None),
            "error": self.error,
            "warnings": len(report.get("warnings", ())),
        }

    def describe(self, conversation: Conversation) -> None:
        messages = conversation.messages
        self.is_step = messages[-1].role == "tool"
        if not self.is_temporary:
            self.opening = _excerpt(next((m.own_text for m in messages if m.sources and m.role == "user"), ""))
            self.latest = _excerpt(messages[conversation.turns[-1]].own_text)

    def hear(self, part: Delta | End) -> None:
        if part and not self.began:
            self.state, self.began = "answering", time.monotonic()
        if isinstance(part, Delta):
            self.deltas.append(Delta(part.text, part.reasoning, part.calls))

    def end(self, error: BaseException | None) -> None:
        self.ended, self.progress.is_over = time.monotonic(), True
        if not isinstance(error, Exception):  # a hang-up cancels the request's task
            self.state = "cancelled" if error else "done"
            return
        known = error if isinstance(error, WindowseatError) else WindowseatError(UNEXPECTED)
        is_refusal = known.status < 500 and not isinstance(known, UpstreamError)
        self.state = "broken" if self.began else "refused" if is_refusal else "failed"
        self.error = {"status": known.status, "code": known.code, "message": str(known)}
        if isinstance(known, ContextOverflow):
            self.error |= {"window": known.window, "needed": known.needed}


def _excerpt(text: str) -> str:
    return text if len(text) <= EXCERPT else f"{text[:EXCERPT]}…"
