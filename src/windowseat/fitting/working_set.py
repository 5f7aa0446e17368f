"""What an agent needs of its earlier steps: the task, the plan, the last failure, and the newest view of each file."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from heapq import nlargest
from itertools import pairwise
from pathlib import PureWindowsPath

from windowseat.conversation import Json, compact
from windowseat.fitting.focus import texts_of
from windowseat.fitting.plan import FitInput
from windowseat.memo import memoized
from windowseat.notes import Note
from windowseat.notes.actions import Action, action_in_text, action_of, template_of
from windowseat.notes.source import is_source, names, paths
from windowseat.notes.steps import UNNAMED

STEPS_READ, VIEWS, PLANNING_CALLS = 60, 16, 16
IDLE_TURNS = 2  # without a call, after which what came before is another piece of work
UNTOUCHED, OLDER_VIEW = 0.3, 0.7  # how fast a view loses its worth
NAMES, FADING, OWN_USE = 400, 0.95, 4
LONGEST, LONGEST_FILE = 5_000, 50_000  # characters


class WorkingSet:
    """Of the messages before `end`. An action has the place of its result."""

    def __init__(self, inputs: FitInput, end: int) -> None:
        self._inputs, self._messages, self._end = inputs, inputs.messages, end
        self._forgotten = inputs.memories.for_notes.redacted

    @cached_property
    def actions(self) -> dict[int, Action]:
        actions = {}
        for at, message in enumerate(self._messages[: self._end]):
            if at in self._forgotten:
                continue
            if message.role == "tool":
                actions[at] = action_of(message)
            elif self._inputs.is_text_run and (action := action_in_text(message)):
                actions[at] = action
        return actions

    def requests(self) -> Iterator[tuple[int, bool]]:
        """The user's messages, newest first, and whether each is a task: far longer than all they have said since.

        So a nudge in any language leaves the task standing, and a new task of some length takes its place.
        """
        said, since, idle = set[str](), 0, 0
        templates = [template_of(self._messages[at]) for at in self._inputs.conversation.turns]
        for at, end in reversed(list(pairwise([*self._inputs.conversation.turns, len(self._messages)]))):
            message = self._messages[at]
            if self._inputs.is_text_run:  # there the program, too, speaks as the user
                if at in self.actions or at == self._inputs.latest or templates.count(template_of(message)) > 1:
                    continue
            elif (idle := 0 if any(later.calls for later in self._messages[at:end]) else idle + 1) > IDLE_TURNS:
                return
            if (text := message.own_text.strip()) not in said and at not in self._forgotten:
                yield at, len(text) > 2 * since and idle < IDLE_TURNS
                said.add(text)
                since += len(text)

    @property
    def plan(self) -> list[int]:
        """The latest whole list, and the changes to it since."""
        made = [at for at, action in self.actions.items() if action.kind in ("plan", "planning") and not action.failure]
        latest = [at for at in made if self.actions[at].kind == "plan"][-1:]
        return [*latest, *[at for at in made if at > max(latest, default=0)][-PLANNING_CALLS:]]

    @cached_property
    def failure(self) -> int | None:
        """The last, unless the same call has since gone well, or the same thing been done to the same file."""
        at = max((at for at, action in self.actions.items() if action.failure), default=None)
        return None if at is None or any(self._repeats(later, at) for later in self.actions if later > at) else at

    @property
    def changed(self) -> dict[str, int]:
        """Each file's latest change."""
        tasks = (at for at, is_task in self.requests() if is_task) if self._inputs.is_text_run else ()
        start = min(tasks, default=0)  # such a program opens with examples of edits
        changes = ((at, action) for at, action in self.actions.items() if action.kind == "change" and at > start)
        return {path: at for at, action in changes if not action.failure for path in action.paths}

    def views(self) -> dict[int, float]:
        """Each with how likely it is to be needed next. A file is in play while calls or failures name it."""
        newest_first = list(self.actions)[: -STEPS_READ - 1 : -1]
        said = [compact(self._arguments(at))[:LONGEST] + self._failure_text(at) for at in newest_first]
        odds: dict[int, float] = {}
        for path, views in self._current_views().items():
            name = PureWindowsPath(path).name  # which takes either slash
            age = next((age for age, text in enumerate(said) if name in text), STEPS_READ)
            odds |= {at: OLDER_VIEW**newer / (1 + age) ** UNTOUCHED for newer, at in enumerate(views)}
        return {at: odds[at] for at in nlargest(VIEWS, odds, key=odds.__getitem__)}

    def names(self) -> list[Note]:
        """Paths and names in code, best first: by how often and how lately they came up, most of all in a reply."""
        uses, latest = defaultdict[str, float](float), dict[str, int]()
        for at in range(max(self._end - 2 * STEPS_READ, 0), self._end):
            if at not in self._forgotten:
                message = self._messages[at]
                weight = FADING ** (self._end - at) * (1 if message.role == "tool" else OWN_USE)
                for name, count in _names_in("\n".join(texts_of(message))).items():
                    uses[name] += weight * math.sqrt(count)
                    latest[name] = at
        best = nlargest(NAMES, uses, key=uses.__getitem__)
        return [Note("fact", name, "tool", (latest[name],), 0, field=UNNAMED) for name in best]

    def is_in_call(self, view: int) -> bool:
        """A change is seen in its call, unless its result shows the file."""
        return bool(self.actions[view].written) and not is_source(self._messages[view].text)

    def text_of(self, view: int) -> str:
        return self.actions[view].written if self.is_in_call(view) else self._messages[view].text

    def after(self, view: int) -> list[int]:
        """The later views and changes of the same file."""
        paths = self.actions[view].paths
        return [at for at, action in self.actions.items() if at > view and action.paths == paths and not action.failure]

    def _current_views(self) -> dict[str, list[int]]:
        """Newest first. A reading of the whole file outdates all before it, and any call its own earlier result."""
        views: dict[str, list[int]] = {}
        read_whole: set[str] = set()
        for at, action in reversed(self.actions.items()):
            if action.paths and not action.failure and (path := action.paths[0]) not in read_whole:
                newer, arguments = views.setdefault(path, []), self._arguments(at)
                if len(newer) < VIEWS and all(self._arguments(other) != arguments for other in newer):
                    newer.append(at)
                is_part = path not in arguments.values() or any(
                    type(value) in (int, list) for value in arguments.values()
                )
                if action.kind == "view" and not is_part:
                    read_whole.add(path)
        return views

    def _repeats(self, later: int, at: int) -> bool:
        new, old = self.actions[later], self.actions[at]
        return self._arguments(later) == self._arguments(at) or bool(
            old.paths and (new.kind, new.paths) == (old.kind, old.paths)
        )

    def _arguments(self, at: int) -> Json:
        message = self._messages[at]
        return message.answers.arguments if message.answers else {"text": message.own_text[:80]}

    def _failure_text(self, at: int) -> str:
        return self._messages[at].text[-LONGEST:] if self.actions[at].failure else ""


@memoized
def _names_in(text: str) -> Counter[str]:
    """Without a folder, a file's name looks like any attribute."""
    text = text[:LONGEST_FILE]
    return Counter([*names(text), *(path for path in paths(text) if PureWindowsPath(path).name != path)])
