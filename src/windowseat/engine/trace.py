"""The one account of a request. The report, the inspector's row, the causes of a wait and the stats are views of it."""

import secrets
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal

from windowseat.conversation import Conversation, Delta, End, Json, Message
from windowseat.engine.chats import Place
from windowseat.errors import ContextOverflow, UpstreamError, WindowseatError
from windowseat.fitting import Fitting, Report
from windowseat.store import Scope
from windowseat.wire.transcript import Transcript

EXCERPT = 120  # characters
SLOW = 2.0  # seconds to the first token
UNEXPECTED = "Windowseat itself failed. Its log has the details."
FIGURES = ("window", "tokens", "counting", "epoch", "warnings")  # of a report, what quotes no message

State = Literal["waiting", "answering", "done", "refused", "failed", "broken", "cancelled"]
# What a request's time goes into. model: setup and counting. recall: `Turn.gather`. fitting: `Turn.pack`.
# server: the wait for the first token. reply: the rest of the reply. storing: `Engine.record`.
Stage = Literal["model", "recall", "fitting", "server", "reply", "storing"]


@dataclass(frozen=True)
class Contents:
    """What is large about a request."""

    fitting: Fitting | None = None
    transcript: Transcript | None = None  # if the chat came as one string
    reply: Message | None = None
    original_tokens: int = 0


@dataclass(eq=False)
class Trace:
    """A request from its arrival to its end. Its moments are those of the monotonic clock, but for `time`."""

    scope: Scope = field(default_factory=Scope)
    model: str = ""  # none if the request could not be read
    chat_name: str = ""
    is_completion: bool = False
    is_temporary: bool = False  # then the inspector shows only its figures
    is_listed: bool = False  # in the inspector
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    revision: object = None  # of the memories that it may quote

    # Where its time went
    state: State = "waiting"
    stage: Stage = "model"  # the present one, or the last
    arrived: float = field(default_factory=time.monotonic)
    entered: dict[Stage, float] = field(default_factory=dict)  # when each stage first began
    spent: defaultdict[Stage, float] = field(default_factory=lambda: defaultdict(float))  # seconds
    ended: float | None = None
    time: float = field(default_factory=time.time)

    # What was asked
    opening: str = ""
    latest: str = ""
    is_step: bool = False  # whether it carries a tool's result
    unplaced: Conversation | None = None  # until its place in a chat has been found
    place: Place | None = None  # None outside a chat

    # What was sent
    full_report: Report = field(default_factory=dict)  # empty until its prompt is packed
    contents: Contents = Contents()  # until it ends
    model_id: str = ""

    # What the server had to do
    loaded_window: int | None = None  # the model's as the request came: 0 if it was not loaded, None if unknown
    met_warm_up: bool = False  # the server was reading a prompt in advance for us
    is_first: bool = True  # of its chat on this model
    is_displaced: bool = False  # another request has taken its chat's place in the cache
    afresh: int | None = None  # tokens that differ from its chat's last prompt, if that is still held
    uncached: int | None = None  # tokens that the server's cache lacked

    # What came of it
    deltas: list[Delta] = field(default_factory=list)  # until it ends
    timings: Json = field(default_factory=dict)  # the server's own
    error: Json | None = None
    delays: list[Json] = field(default_factory=list)  # the longest first

    # What the engine tells

    def enter(self, stage: Stage) -> None:
        self.entered.setdefault(stage, self._close_stage())
        self.stage = stage

    def describe(self, conversation: Conversation, is_chat: bool) -> None:
        messages = conversation.messages
        self.is_step = messages[-1].role == "tool"
        self.unplaced = conversation if is_chat else None
        if not self.is_temporary:
            self.opening = next((_title(m) for m in messages if m.sources and m.role == "user"), "")
            self.latest = _title(messages[conversation.turns[-1]])

    def hear(self, part: Delta | End) -> None:
        if part and self.state == "waiting":
            self.state = "answering"
            self.enter("reply")
        if isinstance(part, Delta):
            self.deltas.append(Delta(part.text, part.reasoning, part.calls))
            return
        self.enter("storing")
        self.timings = {name: value for name, value in part.extra.items() if name.endswith("_duration")}
        self.full_report["reply"] = {
            "prompt_tokens": part.prompt_tokens,
            "tokens": part.reply_tokens,
            "end": part.reason,
            "first_token_seconds": round(self.entered["reply"] - self.arrived, 3),
        }

    def note_own_revision(self, revision: object) -> None:
        """For a request that had something forgotten. Its report is free of that, and its messages may not be."""
        if revision != self.revision:
            self.revision = revision
            self.is_listed = False

    def end(self, error: BaseException | None) -> None:
        if self.ended:
            return
        self.ended = self._close_stage()
        if not isinstance(error, Exception):  # a hang-up cancels the request's task
            self.state = "cancelled" if error else "done"
            return
        known = error if isinstance(error, WindowseatError) else WindowseatError(UNEXPECTED)
        if self.state == "answering":
            self.state = "broken"
        else:
            self.state = "refused" if known.status < 500 and not isinstance(known, UpstreamError) else "failed"
        self.error = {"status": known.status, "code": known.code, "message": str(known)}
        if isinstance(known, ContextOverflow):
            self.error |= {"window": known.window, "needed": known.needed}

    def _close_stage(self) -> float:
        now = time.monotonic()
        self.spent[self.stage] += now - self.arrived - sum(self.spent.values())
        return now

    # Views

    @property
    def is_cold(self) -> bool:
        """Whether the server had to load the model, which it also does for another window."""
        window = self.full_report.get("window", self.loaded_window)
        return self.loaded_window is not None and (self.loaded_window == 0 or self.loaded_window != window)

    @property
    def waited(self) -> float | None:
        """The seconds until its first token, or until it ended without one."""
        until = self.entered.get("reply", self.ended)
        return until and until - self.arrived

    @property
    def reply(self) -> Message | None:
        """The reply so far."""
        if not (reply := Delta.joined(self.deltas)):
            return None
        return replace(Message.of("assistant", reply.text), calls=reply.calls, reasoning=reply.reasoning)

    @property
    def report(self) -> Report | None:
        """The report as the inspector may show it."""
        if self.full_report and self.is_temporary:
            return {key: self.full_report[key] for key in FIGURES}
        return self.full_report or None

    @property
    def row(self) -> Json:
        own = ("id", "time", "model", "state", "stage", "opening", "latest", "afresh", "waited", "error")
        flags = ("is_step", "is_completion", "is_temporary", "is_displaced")
        return {
            **{key: getattr(self, key) for key in (*own, *flags)},
            **{key: self.full_report.get(key) for key in ("window", "tokens", "epoch")},
            "agent": self.scope.agent,
            "chat": self.place and self.place.chat,
            "turn": self.place and self.place.number,
            "is_abandoned": bool(self.place and self.place.is_abandoned),
            "first_token": self.waited if "reply" in self.entered else None,
            "seconds": self.ended and self.ended - self.arrived,
            "spent": dict(self.spent),
            "delay": next(iter(self.delays), None),
            "warnings": len(self.full_report.get("warnings", ())),
        }

    @property
    def counts(self) -> Counter[str]:
        """What an ended request adds to the stats. No name among them comes from a request or a server."""
        counts = Counter(["requests", f"states.{self.state}"])
        if self.error:
            counts[f"errors.{self.error['code']}"] = 1
        if self.delays and (self.waited or 0) >= SLOW:
            counts[f"slow.{self.delays[0]['cause']}"] = 1
        if "reply" not in self.entered:
            return counts
        tokens = self.full_report["tokens"]
        epoch = self.full_report["epoch"]
        counts.update({f"tokens.{part}": tokens[part] for part in ("original", "prompt", "memory", "notes", "recall")})
        counts["tokens.cached"] = 0 if self.is_cold else max(tokens["prompt"] - (self.uncached or 0), 0)
        counts["wait_ms"] = round(1000 * (self.waited or 0))
        happened = {
            "answered": True,
            "too_long": tokens["original"] > self.full_report["window"],
            "remembered": tokens["memory"] + tokens["recall"] > 0,
            "epochs": epoch["new"],
            "compactions": epoch["new"] and epoch["reason"] == "compaction",
            "warned": (self.place or self.is_completion) and self.full_report["warnings"],  # a side request always is
        }
        counts.update(name for name, has_happened in happened.items() if has_happened)
        return counts


def _title(message: Message) -> str:
    """The start of what was typed last. A message that went unanswered comes again, and is joined with the next."""
    last = replace(message, parts=message.parts[message.last_from :])
    text = last.own_text.strip() or message.own_text
    return text if len(text) <= EXCERPT else f"{text[:EXCERPT]}…"
