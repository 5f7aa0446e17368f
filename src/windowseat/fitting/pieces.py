"""A rendered prompt for the inspector: as JSON, and compared with the last prompt and with plain truncation.

The texts of a message's pieces add up to the text that was sent.
"""

from collections.abc import Iterator

from windowseat.conversation import Json, Message, Text, compact
from windowseat.evidence import Quote, in_runs
from windowseat.fitting.epoch import Fitting
from windowseat.fitting.notes_block import note_lines
from windowseat.fitting.plan import SYSTEM, FitInput, Piece, Plan, Rendered
from windowseat.fitting.quoting import line_of


def labelled(fitting: Fitting) -> Json:
    inputs, plan = fitting.inputs, fitting.epoch.plan
    rendering = inputs.render(plan)
    return {
        "system": _system(inputs, plan, rendering[0]) if rendering[0].at == SYSTEM else [],
        "tools": [{"name": tool.name, "text": compact(tool.function)} for tool in plan.tools],
        "turns": [_turn(inputs, plan, rendered) for rendered in rendering if rendered.at != SYSTEM],
        "truncation": _truncation(fitting),
    }


def as_given(inputs: FitInput, first: int, last: int) -> list[Json]:
    """The caller's messages from `first` to `last`, by the caller's numbers."""
    return [
        {"role": message.role, "sources": message.sources, "pieces": parts_of(message)}
        for message in (*inputs.messages, *inputs.moved)
        if any(first <= source <= last for source in message.sources)
    ]


def parts_of(message: Message) -> list[Json]:
    """What is no part of the message's text is `shown` beside it."""
    parts: list[Json] = []
    for part in message.parts:
        if not isinstance(part, Text):
            parts.append({"origin": "attachment", "text": "", "shown": part.kind})
        elif parts and parts[-1]["origin"] == "text" and not part.aside:
            parts[-1]["text"] += part.text
        else:
            parts.append({"origin": "aside" if part.aside else "text", "text": part.text})
    if message.reasoning:
        parts.append({"origin": "reasoning", "text": "", "shown": message.reasoning})
    calls = (f"{call.name}({compact(call.arguments)})" for call in message.calls)
    return [*parts, *({"origin": "call", "text": "", "shown": call} for call in calls)]


def offered(fitting: Fitting) -> Json:
    """All that memory had for a request, each with whether it found room."""
    inputs, recalled = fitting.inputs, fitting.recalled
    found = [run for evidence in inputs.memories.found or () for run in in_runs(evidence.quotes)]
    left_out = [
        run
        for run in found
        if not any(shown.message == run.message and run.text in shown.text for shown in recalled.quotes)
    ]
    fields = ("text", "speaker", "name", "date", "score", "is_corrected")
    return {
        "is_needed": bool(found),
        "tokens": inputs.recall_size(recalled),
        "passages": [
            {field: getattr(run, field) for field in fields} | {"id": run.message, "is_shown": run in recalled.quotes}
            for run in sorted([*recalled.quotes, *left_out], key=lambda run: -run.score)
        ],
        "memory": [{"id": entry.id, "kind": entry.kind, "text": entry.text} for entry in fitting.epoch.plan.memory],
    }


def read_afresh(fitting: Fitting, before: Fitting) -> int:
    """The tokens after the prefix that both prompts share, which is all that a server's cache can spare."""
    now, then = list(_stretches(fitting)), list(_stretches(before))
    shared = 0
    while shared < min(len(now), len(then)) and now[shared][0] == then[shared][0]:
        shared += 1
    if shared == len(then):
        shared += 1  # the model's own reply is in the cache too
    return min(sum(tokens for _, tokens in now[shared:]), fitting.tokens) if shared else fitting.tokens


def truncated_at(inputs: FitInput) -> int:
    """The first message that Ollama would keep by itself: it drops the oldest until the rest fits."""
    cut = 0
    tokens = inputs.tokens(inputs.untouched())
    while tokens > inputs.budget.window and cut < len(inputs.messages) - 1:
        tokens -= inputs.size(cut)
        cut += 1
    return cut


def _stretches(fitting: Fitting) -> Iterator[tuple[object, int]]:
    """What each stretch of a prompt says, and its tokens."""
    inputs, plan = fitting.inputs, fitting.epoch.plan
    yield (inputs.budget.window, plan.tools), inputs.meter.tools(plan.tools)
    for rendered in inputs.render(plan):
        yield from ((piece.parts, piece.tokens) for piece in rendered.before)
        yield (rendered.own.digest, rendered.own.asides), rendered.tokens
        yield from ((piece.parts, piece.tokens) for piece in rendered.after)


def _system(inputs: FitInput, plan: Plan, system: Rendered) -> list[Json]:
    origin = "tier" if plan.tier else "system" if system.own.sources else "model_system"
    own = [{"origin": origin, "text": system.own.text, "tokens": system.tokens}] if system.own.text else []
    return own + [_piece(inputs, plan, piece) for piece in system.after]


def _turn(inputs: FitInput, plan: Plan, turn: Rendered) -> Json:
    shortened = plan.shortened.get(turn.at)
    return {
        "role": turn.own.role,
        "sources": turn.own.sources,
        "tokens": turn.tokens,
        "shortened": shortened and {"reason": shortened.reason, "from": inputs.size(turn.at)},
        "before": [_piece(inputs, plan, piece) for piece in turn.before],
        "pieces": parts_of(turn.own),
        "after": [_piece(inputs, plan, piece) for piece in turn.after],
    }


def _piece(inputs: FitInput, plan: Plan, piece: Piece) -> Json:
    """Each of its lines that quotes something leads to the source."""
    text = "".join(part.text for part in piece.parts)
    quoted = dict(_quoted(inputs, plan, piece))
    lines = [{"text": line} | quoted.get(line, {}) for line in text.split("\n") if line.strip()]
    return {"origin": piece.origin, "text": text, "tokens": piece.tokens, "lines": lines if quoted else None}


def _quoted(inputs: FitInput, plan: Plan, piece: Piece) -> Iterator[tuple[str, Json]]:
    if piece.origin == "memory":
        yield from ((line_of(run), _remembered(run)) for run in in_runs(plan.memory))
    elif piece.origin == "recall":
        yield from ((line_of(run), _passage(inputs, run)) for run in plan.recalled[piece.at].quotes)
    elif piece.origin == "notes":
        for text, notes in note_lines(plan.notes).items():
            sources = sorted(set(inputs.sources(at for note in notes for at in note.sources)))
            for line in text.split("\n"):  # the caller's own instruction may have several
                yield line, {"kind": "note", "quotes": [note.text for note in notes], "sources": sources}


def _remembered(entry: Quote) -> Json:
    return {"kind": entry.kind, "quotes": [entry.text], "id": entry.id}


def _passage(inputs: FitInput, run: Quote) -> Json:
    sources = [] if run.at is None else inputs.sources([run.at])
    return {"kind": "passage", "quotes": [run.text], "id": run.message, "sources": sources, "score": run.score}


def _truncation(fitting: Fitting) -> Json:
    """What only this prompt holds, and to be fair, what only a plainly truncated one would."""
    inputs, plan = fitting.inputs, fitting.epoch.plan
    cut = truncated_at(inputs)
    lost = list(map(_remembered, plan.memory))
    for note in sorted(plan.notes, key=lambda note: (not note.rule, note.kind == "fact", note.sources)):
        if note.sources[0] < cut:
            kind = "rule" if note.rule else note.field or note.kind
            lost.append({"kind": kind, "quotes": [note.text], "sources": inputs.sources(note.sources)})
    lost += (_passage(inputs, run) for run in fitting.recalled.quotes if run.at is None or run.at < cut)
    left = " ".join(message.text for message in inputs.messages[cut:])
    dropped, tokens = inputs.sources(range(cut)), sum(map(inputs.size, range(cut)))
    return {
        "first": min(dropped, default=None),
        "last": max(dropped, default=None),
        "tokens": tokens,
        "reply_room": inputs.budget.window - inputs.tokens(inputs.untouched()) + tokens,
        "lost": list({entry["quotes"][0]: entry for entry in lost if entry["quotes"][0] not in left}.values()),
        "kept_instead": len(set(range(cut, len(inputs.messages))) - set(inputs.kept(plan))),
    }
