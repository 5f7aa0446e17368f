"""What a prompt to complete is: a chat, in the model's template or in named lines, another story, or a lone text."""

import asyncio
import math
import re
from bisect import bisect_left
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

from windowseat.backends.completing import CompletingModel
from windowseat.conversation import ChatRequest, Conversation, Message
from windowseat.engine.engine import Engine
from windowseat.engine.identify import as_agent
from windowseat.engine.inputs import count_whole, fit_input
from windowseat.errors import ContextOverflow
from windowseat.evidence import Memories
from windowseat.fitting import FitInput
from windowseat.fitting.budget import LEAST_RESERVE
from windowseat.memory import Caller
from windowseat.settings import Policy, Settings
from windowseat.wire.completions import Completion
from windowseat.wire.script import SplitNotes, named_lines, read_script
from windowseat.wire.transcript import Frames, Transcript

TOKEN = r"(?:<[|｜][^\s<>]{1,40}>|<(?:start|end)_of_turn>)"
ROLE = r"(?:user|assistant|model)"  # other tokens may part the files of a repository
TEMPLATES_TURN = re.compile(rf"{TOKEN}{ROLE}\b|<[|｜]{ROLE}[|｜]>|\[INST\]", re.IGNORECASE)
LINE = re.compile(r"^(?=.)", re.MULTILINE)
LEAST_TURNS = 6
HEAD = 1 / 4  # of the room
STEP = 1 / 3  # of the room
MARGIN = 0.02  # of the room, since the parts of a text are counted apart
TOO_LONG = "A lone prompt has no turns to condense. Shorten it, use a chat route, or raise the window."
CUT = (
    "The prompt could not be read as a chat, so it went without notes and recall. "
    "Its head and its end were kept, and characters {} to {} of {} were left out."
)


async def prepare(engine: Engine, request: ChatRequest, caller: Caller) -> ChatRequest:
    """The completion as `Engine.chat` takes it: read as a chat, without its middle, or as it came."""
    assert isinstance(request, Completion)
    resolved, caller = as_agent(request, caller, engine.settings)
    upstream, name = await engine.fleet.locate(resolved.model)
    model = await upstream.model(name)
    completing = CompletingModel(model, request)
    is_story = _preset(engine.settings, caller.scope.agent) == "character"
    with engine.housekeeping.idle.paused(model.id):
        resolved, _ = await completing.resolve(replace(resolved, model=name), upstream.server.window)
        if request.is_whole:
            frames = await model.frames(resolved)
            split_notes = partial(engine.floating_notes.split, caller.scope)
            if transcript := await asyncio.to_thread(_as_chat, request, frames, is_story, split_notes):
                return replace(request, conversation=transcript.conversation, transcript=transcript, model_id=model.id)
        inputs = await fit_input(completing, resolved, Memories(), None, Policy())
        predicted, tokens = await count_whole(completing, resolved, inputs)
    budget = inputs.budget
    if request.is_whole and max(tokens, predicted) > budget.room(budget.reserve):
        shorter = await asyncio.to_thread(_without_middle, request, inputs, predicted, tokens, is_story)
        if shorter:
            return shorter
    reserve = min(resolved.max_tokens or LEAST_RESERVE, LEAST_RESERVE)
    if tokens + reserve > budget.window and not request.is_one_shot:
        raise ContextOverflow(budget.window, {"prompt": tokens, "reply": reserve}, TOO_LONG)
    return request


def _preset(settings: Settings, agent: str) -> str | None:
    return (settings.agents[agent].preset if agent in settings.agents else None) or settings.preset


def _as_chat(request: Completion, frames: Frames, is_story: bool, split_notes: SplitNotes) -> Transcript | None:
    in_template = Transcript.read(request.text, frames) if frames else None
    if in_template or TEMPLATES_TURN.search(request.text):
        return in_template
    return read_script(request.text, request.stops, is_story, split_notes)


def _places_to_cut(request: Completion, is_story: bool) -> list[int]:
    """Where a story's turns begin, or its lines. Any other text has no such place."""
    turns = [turn.start() for turn in TEMPLATES_TURN.finditer(request.text)]
    turns = turns or [line.start for line in named_lines(request.text, request.stops)]
    if is_story and len(turns) < LEAST_TURNS:
        return [line.start() for line in LINE.finditer(request.text)]
    return turns


def _without_middle(
    request: Completion, inputs: FitInput, predicted: int, tokens: int, is_story: bool
) -> Completion | None:
    """Its head stays, since a card is there, and its end. The cut grows in large steps, so that the cache lasts."""
    text = request.text
    count = inputs.meter.text
    whole_room = inputs.budget.room(inputs.budget.reserve)
    room = whole_room * min(predicted / tokens, 1) * (1 - MARGIN) - (predicted - count(text))
    places = _places_to_cut(request, is_story)
    *before, total = accumulate(count(text[start:stop]) for start, stop in pairwise([0, *places, len(text)]))
    head = bisect_left(before, whole_room * HEAD)
    last = len(places) - 2  # the latest message and the cue stay
    if head >= last or before[last] - before[head] < total - room:
        return None
    step = whole_room * STEP
    left_out = max(math.ceil((total - room) / step), 1) * step
    start = places[head]
    stop = places[min(bisect_left(before, before[head] + left_out), last)]
    ends = replace(Message.of("user", text[:start] + text[stop:]), sources=(0, 2))
    conversation = Conversation(None, (ends,), left_out={1: "no room was left between the prompt's head and its end"})
    return replace(request, conversation=conversation, warnings=(*request.warnings, CUT.format(start, stop, len(text))))
