from dataclasses import dataclass
from typing import Literal

from windowseat.conversation import Role

Kind = Literal["fact", "decision", "todo"]


@dataclass(frozen=True, slots=True)
class Note:
    kind: Kind
    text: str  # verbatim, but for a model's notes and the line that sums up a tool call
    speaker: Role
    sources: tuple[int, ...]  # places in the conversation
    score: float
    rule: bool = False
    answer: str = ""  # the user's reply to a proposal or a question
    field: str = ""  # for a lone identifier, the name that it went by
    by_model: bool = False

    @property
    def binds(self) -> bool:
        """Whether later work depends on it. These outlast plain facts."""
        return self.rule or self.kind != "fact"
