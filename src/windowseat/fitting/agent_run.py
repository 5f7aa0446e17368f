"""Reads an agent's steps for its task, its plan, its last failure, and the newest view of each file."""

import math
import re
from collections import Counter, defaultdict
from functools import cached_property
from heapq import nlargest
from itertools import pairwise, takewhile
from pathlib import PureWindowsPath

from windowseat.conversation import Json, compact
from windowseat.fitting.focus import texts_of
from windowseat.fitting.plan import FitInput
from windowseat.memo import memoized
from windowseat.notes.actions import Action, action_in_text, action_of
from windowseat.notes.source import is_source, names, paths
from windowseat.tuning import TUNING

STEPS_READ, VIEWS, PLANNING_CALLS = 60, 16, 16  # the most of each that count
IDLE_TURNS = 2  # without a call, after which what came before is another piece of work
UNTOUCHED, OLDER_VIEW = 0.3, 0.7  # how fast a view loses its worth
PASTED = 0.2  # and what it is worth if a person pasted it, who mostly goes on to something else
NAMES = 400  # the most that are offered
FADING, OWN_USE = 0.95, 4  # what a name's use is worth with each later message, and outside a tool's result
TEMPLATE = 20  # characters, in which the messages that a program writes open alike
LONGEST, LONGEST_FILE = 5_000, 50_000  # characters
RANGE = re.compile(r"[\d:, -]*\d")  # of lines. Small models often give a number as a string.


class AgentRun:
    """The work under way, which is empty in a plain chat.

    An action has the place of its result. A view is an action that shows a file, by reading or by writing it.
    """

    def __init__(self, inputs: FitInput) -> None:
        self._inputs, self._messages = inputs, inputs.messages
        self._forgotten = inputs.memories.for_notes.redacted
        self._turns: list[range] = []  # newest first, back to a spell in which nothing was done
        found: dict[int, Action] = {}
        idle = 0
        for end, start in pairwise([len(self._messages), *reversed(inputs.conversation.turns)]):
            own = {at: action for at in range(start, end) if (action := self._action(at))}
            found |= own
            self._turns.append(range(start, end))
            idle = 0 if own else idle + 1
            if idle >= TUNING.recent_turns:
                break
        self.start = self._turns[-1].start
        self._templates = Counter(self._messages[turn.start].own_text[:TEMPLATE] for turn in self._turns)
        self.actions = {at: found[at] for at in sorted(found) if found[at].paths or not self._is_typed(at)}
        # Whether an agent did any of the work. A file that a person pastes is in play, but sets no task.
        self._is_agents = not all(map(self._is_typed, self.actions))

    @cached_property
    def requests(self) -> list[tuple[int, bool]]:
        """The user's messages, newest first, and whether each is a task: far longer than all they have said since.

        So a nudge in any language leaves the task standing, and a new task of some length takes its place.
        """
        if not self._is_agents:
            return []
        requests: list[tuple[int, bool]] = []
        said: set[str] = set()
        since = 0  # the characters of it
        idle = 0
        for turn in self._turns:
            at, text = turn.start, self._messages[turn.start].own_text.strip()
            if self._inputs.conversation.tools or any(self._messages[later].calls for later in turn):
                idle = 0 if any(later in self.actions for later in turn) else idle + 1
            elif at in self.actions or at == self._inputs.latest or not self._is_typed(at):
                continue
            if idle > IDLE_TURNS:
                break
            if text not in said and at not in self._forgotten:
                requests.append((at, len(text) > 2 * since and idle < IDLE_TURNS))
                said.add(text)
                since += len(text)
        return requests

    @property
    def tasks(self) -> list[int]:
        return [at for at, is_task in self.requests if is_task]

    @property
    def plan(self) -> list[int]:
        """The latest whole list, and the changes to it since."""
        made = [at for at, action in self.actions.items() if action.kind in ("plan", "planning") and not action.failure]
        latest = [at for at in made if self.actions[at].kind == "plan"][-1:]
        return [*latest, *[at for at in made if at > max(latest, default=0)][-PLANNING_CALLS:]]

    @cached_property
    def failure(self) -> int | None:
        """The last failure, unless the same call has since gone well, or the same thing been done to the same file."""
        at = max((at for at, action in self.actions.items() if action.failure), default=None)
        return None if at is None or any(self._repeats(later, at) for later in self.actions if later > at) else at

    @property
    def given_file(self) -> int | None:
        """The newest view that an agent sent as the user. Its model has no tool with which to read that again."""
        views = (at for at, action in self.actions.items() if action.kind == "view")
        return max((at for at in views if self._messages[at].role == "user"), default=None) if self._is_agents else None

    @property
    def changed(self) -> dict[str, int]:
        """Each file's latest change."""
        start = min(self.tasks, default=0)
        changes = [
            (at, action)
            for at, action in self.actions.items()
            if action.kind == "change" and (self._messages[at].role == "tool" or at > start)  # before it, an example
        ]
        return {path: at for at, action in changes if not action.failure for path in action.paths}

    def views(self) -> dict[int, float]:
        """The views, each with how likely it is to be needed. A file is in play while calls or failures name it."""
        newest_first = list(reversed(self.actions))[:STEPS_READ]
        said = [compact(self._arguments(at))[:LONGEST] + self._failure_text(at) for at in newest_first]
        weights: dict[int, float] = {}
        for path, views in self._current_views().items():
            name = PureWindowsPath(path).name  # which takes either slash
            age = next((age for age, text in enumerate(said) if name in text), STEPS_READ)
            weights |= {at: OLDER_VIEW**newer / (1 + age) ** UNTOUCHED for newer, at in enumerate(views)}
        share = 1 if self._is_agents else PASTED
        return {at: weights[at] * share for at in nlargest(VIEWS, weights, key=weights.__getitem__)}

    def names(self) -> list[tuple[str, int, float]]:
        """Paths and names in code, each with its last place and how much it came up lately, most of all in a reply."""
        if not (self._is_agents and any(action.paths for action in self.actions.values())):
            return []
        end = len(self._messages)
        uses: defaultdict[str, float] = defaultdict(float)
        latest: dict[str, int] = {}
        for at in range(max(end - 2 * STEPS_READ, self.start), end):
            if at not in self._forgotten:
                message = self._messages[at]
                weight = FADING ** (end - at) * (1 if message.role == "tool" else OWN_USE)
                for name, count in _names_in("\n".join(texts_of(message))).items():
                    uses[name] += weight * math.sqrt(count)
                    latest[name] = at
        return [(name, latest[name], uses[name]) for name in nlargest(NAMES, uses, key=uses.__getitem__)]

    def call_of(self, at: int) -> int:
        """The reply whose call the result at `at` answers."""
        return next(place for place in range(at, -1, -1) if self._messages[place].role != "tool")

    def shown_in(self, view: int) -> int:
        """The message that holds a view's text."""
        return self.call_of(view) if self._is_in_call(view) else view

    def view_in(self, at: int) -> int | None:
        """The view of a file that this message shows, if any."""
        results = takewhile(lambda place: self._messages[place].role == "tool", range(at + 1, len(self._messages)))
        views = (place for place in (at, *results) if place in self.actions and self.actions[place].paths)
        return next((view for view in views if at in (view, self.shown_in(view))), None)

    def _is_in_call(self, view: int) -> bool:
        """A change is seen in its call, unless its result shows the file."""
        return bool(self.actions[view].written) and not is_source(self._messages[view].text)

    def text_of(self, view: int) -> str:
        return self.actions[view].written if self._is_in_call(view) else self._messages[view].text

    def after(self, view: int) -> list[int]:
        """The later views and changes of the same file."""
        paths = self.actions[view].paths
        return [at for at, action in self.actions.items() if at > view and action.paths == paths and not action.failure]

    def _action(self, at: int) -> Action | None:
        message = self._messages[at]
        if at in self._forgotten:
            return None
        if message.role == "tool":
            return action_of(message)
        return None if self._inputs.conversation.tools else action_in_text(message)

    def _is_typed(self, at: int) -> bool:
        """Whether a person wrote it. An agent with no tools sends its results as the user, and opens them alike."""
        message = self._messages[at]
        return message.role == "user" and self._templates[message.own_text[:TEMPLATE]] < 2

    def _current_views(self) -> dict[str, list[int]]:
        """Newest first. A reading of the whole file outdates all before it, and any call its own earlier result."""
        views: dict[str, list[int]] = {}
        read_whole: set[str] = set()
        for at, action in reversed(self.actions.items()):
            if not action.paths or action.failure or action.paths[0] in read_whole:
                continue
            path, arguments = action.paths[0], self._arguments(at)
            newer = views.setdefault(path, [])
            if len(newer) < VIEWS and arguments not in map(self._arguments, newer):
                newer.append(at)
            has_range = any(isinstance(value, list) or RANGE.fullmatch(str(value)) for value in arguments.values())
            if action.kind == "view" and path in arguments.values() and not has_range:
                read_whole.add(path)
        return views

    def _repeats(self, later: int, at: int) -> bool:
        new, old = self.actions[later], self.actions[at]
        is_same_file = bool(old.paths) and (new.kind, new.paths) == (old.kind, old.paths)
        return is_same_file or self._arguments(later) == self._arguments(at)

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
