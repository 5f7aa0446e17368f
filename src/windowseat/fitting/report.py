"""The account of one request, as JSON. Within a version, fields are only ever added."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from windowseat.conversation import Json
from windowseat.evidence import Quote
from windowseat.fitting.budget import COMFORTABLE_WINDOW
from windowseat.fitting.cutting import EXCERPTED
from windowseat.fitting.epoch import Fitting
from windowseat.fitting.plan import FitInput, Plan
from windowseat.notes import Note
from windowseat.notes.note import CHANGED
from windowseat.tuning import TUNING

Report = dict[str, Any]
Fate = tuple[str, str | None]  # with its reason
VERSION = 1
OLD = f"older than the last {TUNING.recent_turns} turns"
EDGE = 64  # messages, within which the repairs may have changed the order
MOVED = "it moves or comes and goes, so it rides before the latest message"


def report(fitting: Fitting) -> Report:
    inputs, epoch, plan = fitting.inputs, fitting.epoch, fitting.epoch.plan
    budget = inputs.budget
    remembered = {quote.id for quote in plan.memory}
    offered = (evidence.quotes[0].id for evidence in inputs.memories.timeline)
    return {
        "version": VERSION,
        "window": budget.window,
        "max_input_tokens": budget.max_input,
        "scale": budget.scale,
        "counting": inputs.meter.counting,
        "tier": plan.tier,
        "tokens": {
            "original": fitting.original_tokens,
            "prompt": fitting.tokens,
            **inputs.usage(plan),
            "reserve": plan.reserve,
            "free": budget.window - fitting.tokens - plan.reserve,
        },
        "max_tokens": budget.reply_room(fitting.tokens),
        "epoch": {"number": epoch.number, "new": fitting.began, "reason": epoch.reason},
        "stages": _stages(inputs, plan),
        "messages": list(_messages(inputs, plan)),
        "tools": list(_tools(inputs, plan)),
        "working_set": list(_working_set(inputs, plan)),
        "notes": [_note(inputs, note) for note in sorted(plan.notes, key=lambda note: note.sources)],
        "notes_retired": [_note(inputs, note) for note in plan.omitted.retired],
        "notes_left_out": plan.omitted.left_out,
        "memory": [_remembered(entry) for entry in plan.memory],
        "memory_left_out": [id for id in offered if id not in remembered],
        "recalled": [_passage(inputs, run) for run in sorted(fitting.recalled.quotes, key=lambda run: -run.score)],
        "repairs": list(inputs.conversation.repairs),
        "warnings": list(_warnings(inputs, plan)),
    }


def _stages(inputs: FitInput, plan: Plan) -> list[str]:
    """The parts that gave way."""
    whole, remembered = inputs.untouched(), {quote.key for quote in plan.memory}
    gave_way = {
        "timeline": not remembered.issuperset(plan.timeline_choice.chosen),
        "old_turns": plan.cut > 0,
        "long_messages": bool(plan.shortened),
        "tools": plan.tools != whole.tools,
        "system_prompt": plan.tier != whole.tier,
        "reply_reserve": plan.reserve < whole.reserve,
    }
    return [part for part, has in gave_way.items() if has and plan.is_compacted]


def _messages(inputs: FitInput, plan: Plan) -> Iterator[Json]:
    """Runs of the caller's messages that met the same fate."""
    conversation = inputs.conversation
    fates: dict[int, Fate] = dict.fromkeys(conversation.system.sources if conversation.system else (), ("kept", None))
    fates |= {source: ("left_out", reason) for source, reason in conversation.left_out.items()}
    for at in inputs.kept(plan):
        fate = ("shortened", plan.shortened[at].reason) if at in plan.shortened else ("kept", None)
        fates |= dict.fromkeys(inputs.messages[at].sources, fate)
    fates |= {source: ("kept", MOVED) for message in inputs.moved for source in message.sources}

    # All others before the cut are condensed. A long history has thousands, so only their runs' edges are visited.
    recent = _source_after(inputs, min(conversation.turns[-TUNING.recent_turns :][0], plan.cut))
    cut = _source_after(inputs, plan.cut)
    gone = "left_out" if plan.fallback else "condensed"  # a plain fit takes no notes
    edges = sorted({0, recent, cut, *fates, *(source + 1 for source in fates)})
    spans = [(first, end) for first, end in pairwise(edges) if first in fates or first < cut]

    def fate_of(span: tuple[int, int]) -> Fate:
        return fates.get(span[0], (gone, OLD if span[0] < recent else "no room was left"))

    for (name, reason), group in groupby(spans, key=fate_of):
        run = list(group)
        yield {"first": run[0][0], "last": run[-1][1] - 1, "fate": name, "reason": reason}


def _source_after(inputs: FitInput, end: int) -> int:
    """The caller's number that follows those of the messages before `end`."""
    return 1 + max(inputs.sources(range(max(end - EDGE, 0), end)), default=-1)


def _tools(inputs: FitInput, plan: Plan) -> Iterator[Json]:
    names = {tool.name for tool in plan.tools}
    for tool in inputs.conversation.tools:
        if tool.name not in names:
            yield {"name": tool.name, "fate": "left_out", "reason": "less relevant than those that fit"}
        elif tool not in plan.tools:
            yield {"name": tool.name, "fate": "brief", "reason": "the tools took too much of the window"}
        else:
            yield {"name": tool.name, "fate": "kept", "reason": None}


def _working_set(inputs: FitInput, plan: Plan) -> Iterator[Json]:
    changed = (("changed", note.sources[0], note.text) for note in plan.notes if note.field == CHANGED)
    for kind, at, path in (*((kept.kind, kept.at, kept.path) for kept in plan.working_set), *changed):
        yield {"kind": kind, "path": path, "sources": inputs.sources([at])}


def _note(inputs: FitInput, note: Note) -> Json:
    text = f"{note.field}: {note.text}" if note.field else note.text
    said: Json = {"speaker": note.speaker, "text": text, "answer": note.answer or None}
    said |= {"later": [later.text for later in note.later]}
    return {"kind": note.kind, "rule": note.rule, **said, "by_model": False, "sources": inputs.sources(note.sources)}


def _remembered(entry: Quote) -> Json:
    why = {"value": round(entry.value, 3), "came_as": entry.came_as or None}
    return {"id": entry.id, "kind": entry.kind, "text": entry.text, **why}


def _passage(inputs: FitInput, passage: Quote) -> Json:
    sources = [] if passage.at is None else inputs.sources([passage.at])
    said = {"speaker": passage.speaker, "date": passage.date, "text": passage.text, "outdated": passage.is_corrected}
    why = {"score": round(passage.score, 3), "came_as": passage.came_as or None}
    return {"id": passage.message, **said, **why, "sources": sources}


def _warnings(inputs: FitInput, plan: Plan) -> Iterator[str]:
    budget = inputs.budget
    if plan.fallback:
        yield plan.fallback
        return
    if budget.window < COMFORTABLE_WINDOW:
        yield f"A window of {budget.window} leaves little room for memory. {COMFORTABLE_WINDOW} or more works better."
    if plan.reserve < budget.reserve:
        yield f"The reply has room for only {plan.reserve} tokens, not the usual {budget.reserve}."
    if (short := plan.shortened.get(inputs.latest)) and short.reason == EXCERPTED:
        yield f"The model read an excerpt of the latest message: {short.size} of {inputs.size(inputs.latest)} tokens."
    if rules := plan.omitted.rules:
        yield f"There was no room for {rules} of the rules from earlier turns."


def summary(report: Report) -> str:
    """One line for a log. It holds no text from the chat."""
    tokens, epoch = report["tokens"], report["epoch"]
    parts = [f"{tokens['prompt']}/{report['window']} tokens ({report['counting']})"]
    for fate in ("kept", "shortened", "condensed", "left_out"):
        if amount := sum(run["last"] - run["first"] + 1 for run in report["messages"] if run["fate"] == fate):
            into = f" into {len(report['notes'])} notes" if fate == "condensed" else ""
            parts.append(f"{amount} {fate.replace('_', ' ')}{into}")
    for fate in ("brief", "left_out"):
        if amount := sum(tool["fate"] == fate for tool in report["tools"]):
            parts.append(f"{amount} tools {fate.replace('_', ' ')}")
    for key, label in (("memory", "remembered"), ("recalled", "recalled"), ("repairs", "repaired")):
        if report[key]:
            parts.append(f"{len(report[key])} {label}")
    parts.append(f"epoch {epoch['number']}" + (f" ({epoch['reason']})" if epoch["new"] else ""))
    return ", ".join(parts)
