"""What a prompt to complete is: a chat in the model's own template, a story in some other form, or a lone text."""

import asyncio
from dataclasses import replace

from windowseat.backends.completing import CompletingModel
from windowseat.backends.upstream import Model
from windowseat.conversation import ChatRequest, Conversation, Message
from windowseat.engine.engine import Engine
from windowseat.engine.identify import as_agent
from windowseat.engine.inputs import count_whole, fit_input
from windowseat.errors import ContextOverflow
from windowseat.evidence import Memories
from windowseat.fitting import FitInput
from windowseat.fitting.budget import LEAST_RESERVE
from windowseat.fitting.middle import cut_middle, fingerprint, lines_in, turns_in
from windowseat.memory import Caller
from windowseat.settings import Policy, Settings
from windowseat.wire.completions import Completion
from windowseat.wire.transcript import Transcript

MARGIN = 0.02  # of the room, since the parts of a text are counted apart
TOO_LONG = "A lone prompt has no turns to condense. Shorten it, use a chat route, or raise the window."
CUT = (
    "The prompt does not follow this model's chat template, so it went without notes and recall. "
    "Its head and its end were kept, and characters {} to {} of {} were left out."
)


async def prepare(engine: Engine, request: ChatRequest, caller: Caller) -> ChatRequest:
    """The completion as `Engine.chat` takes it: read as a chat, without its middle, or as it came."""
    assert isinstance(request, Completion)
    resolved, caller = as_agent(request, caller, engine.settings)
    upstream, name = await engine.fleet.locate(resolved.model)
    model = await upstream.model(name)
    completing = CompletingModel(model, request)
    with engine.housekeeping.idle.paused(model.id):
        resolved, _ = await completing.resolve(replace(resolved, model=name), upstream.server.window)
        if request.is_whole and (frames := await model.frames(resolved)):
            transcript = await asyncio.to_thread(Transcript.read, request.text, frames)
            if transcript:
                return replace(request, conversation=transcript.conversation, transcript=transcript, model_id=model.id)
        inputs = await fit_input(completing, resolved, Memories(), None, Policy())
        predicted, tokens = await count_whole(completing, resolved, inputs)
    budget = inputs.budget
    if request.is_whole and max(tokens, predicted) > budget.room(budget.reserve):
        is_story = _preset(engine.settings, caller.scope.agent) == "character"
        if shorter := await asyncio.to_thread(_without_middle, request, model, inputs, predicted, tokens, is_story):
            return shorter
    reserve = min(resolved.max_tokens or LEAST_RESERVE, LEAST_RESERVE)
    if tokens + reserve > budget.window and not request.is_one_shot:
        raise ContextOverflow(budget.window, {"prompt": tokens, "reply": reserve}, TOO_LONG)
    return request


def _preset(settings: Settings, agent: str) -> str | None:
    return (settings.agents[agent].preset if agent in settings.agents else None) or settings.preset


def _without_middle(
    request: Completion, model: Model, inputs: FitInput, predicted: int, tokens: int, is_story: bool
) -> Completion | None:
    text = request.text
    stops = request.options.get("stop")
    turns = turns_in(text, stops if isinstance(stops, list) else ())
    if is_story and not turns:
        turns = lines_in(text)
    around_text = predicted - inputs.meter.text(text)
    room = inputs.budget.room(inputs.budget.reserve) * min(predicted / tokens, 1) * (1 - MARGIN) - around_text
    if not (cut := cut_middle(text, turns, inputs.meter.text, int(room), model.resumed)):
        return None
    model.resumed = fingerprint(text, cut.stop)
    ends = replace(Message.of("user", text[: cut.start] + text[cut.stop :]), sources=(0, 2))
    conversation = Conversation(None, (ends,), left_out={1: "no room was left between the prompt's head and its end"})
    return replace(request, conversation=conversation, warnings=(*request.warnings, CUT.format(*cut, len(text))))
