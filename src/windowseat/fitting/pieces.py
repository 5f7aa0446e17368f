"""A prompt taken apart for reading, as JSON. The texts of a message's pieces add up to the text that was sent."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from windowseat.conversation import Json, Message, Text, compact
from windowseat.evidence import Quote, in_runs
from windowseat.fitting.epoch import Fitting
from windowseat.fitting.notes_block import note_lines, notes_block
from windowseat.fitting.plan import TOOL_BIAS, FitInput, Plan
from windowseat.fitting.quoting import Recalled, line_of, memory_block
from windowseat.fitting.truncation import plain_cut
from windowseat.notes import Note


def labelled(fitting: Fitting) -> Json:
    inputs, plan, prompt = fitting.inputs, fitting.epoch.plan, fitting.prompt
    first, system = next(inputs.kept(plan)), prompt.messages[0]
    return {
        "system": _system(inputs, plan, system.text) if system.role == "system" else [],
        "tools": [{"name": tool.name, "text": compact(tool.function)} for tool in prompt.tools],
        "turns": [
            _turn(inputs, plan, at, has_notes=at == first and plan.has_notes_on_tools) for at in inputs.kept(plan)
        ],
        "truncation": _truncation(inputs, plan),
    }


def as_given(inputs: FitInput, first: int, last: int) -> list[Json]:
    """The caller's messages from `first` to `last`, by the caller's numbers."""
    return [
        {"role": message.role, "sources": message.sources, "pieces": parts_of(message)}
        for message in (*inputs.messages, *inputs.moved)
        if any(first <= source <= last for source in message.sources)
    ]


def parts_of(message: Message) -> list[Json]:
    return list(_own(message))


def offered(fitting: Fitting) -> Json:
    """All that memory had for a request, each with whether it found room."""
    inputs, plan = fitting.inputs, fitting.epoch.plan
    recalled, found = plan.recalled.get(inputs.latest, Recalled()), inputs.memories.found or ()
    left_out = [
        run
        for candidate in found
        for run in in_runs(candidate.quotes)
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
        "memory": [{"id": entry.id, "kind": entry.kind, "text": entry.text} for entry in plan.memory],
    }


def read_afresh(fitting: Fitting, before: Fitting) -> int:
    """The tokens after the prefix that both prompts share, which is all that a server's cache can spare."""
    now, then = list(_prefix(fitting)), list(_prefix(before))
    shared = len(list(takewhile(lambda pair: pair[0][0] == pair[1][0], zip(now, then, strict=False))))
    if shared == len(then) < len(now):
        shared += 1  # the model's own reply is in the cache too
    return min(sum(tokens for _, tokens in now[shared:]), fitting.tokens) if shared else fitting.tokens


def _prefix(fitting: Fitting) -> Iterator[tuple[object, int]]:
    """In the order of the prompt."""
    inputs, plan = fitting.inputs, fitting.epoch.plan
    usage, system, moved = inputs.usage(plan), inputs.conversation.system, _moved(inputs)
    at_the_back = sum(piece["tokens"] for piece in moved)
    author = inputs.budget.window, inputs.conversation.tiers.get(plan.tier or ""), system and system.text
    notes, first = (plan.notes, usage["notes"]), next(inputs.kept(plan))
    yield author, usage["system"] - at_the_back
    yield memory_block(plan.memory), usage["memory"]
    yield ((), 0) if plan.has_notes_on_tools else notes
    yield plan.tools, usage["tools"]
    for at in inputs.kept(plan):
        message, recalled, is_last = inputs.messages[at], plan.recalled.get(at, Recalled()), at == inputs.latest
        size = inputs.shown_size(plan, at) + inputs.recall_size(recalled) + (at_the_back if is_last else 0)
        yield (message.digest, message.asides, plan.shortened.get(at), recalled, moved if is_last else []), size
        yield from [notes] if at == first and plan.has_notes_on_tools else ()


def _system(inputs: FitInput, plan: Plan, text: str) -> list[Json]:
    """Peels what we added off the end. What remains is the author's."""
    usage, lines = inputs.usage(plan), {line_of(run): _remembered(run) for run in in_runs(plan.memory)}
    added = [
        _quoting("tool_bias", TOOL_BIAS if inputs.tool_bias and plan.tools else "", {}, 0),
        _quoting("memory", memory_block(plan.memory), lines, usage["memory"]),
        *([] if plan.has_notes_on_tools else [_notes(inputs, plan)]),
    ]
    pieces: list[Json] = []
    for piece in (piece for piece in reversed(added) if piece["text"]):
        rest = text.removesuffix(piece["text"]).removesuffix("\n\n")
        pieces.insert(0, piece | {"text": text[len(rest) :]})
        text = rest
    system, tokens = inputs.conversation.system, usage["system"] - sum(piece["tokens"] for piece in _moved(inputs))
    origin = "tier" if plan.tier else "system" if system and system.sources else "model_system"
    return [{"origin": origin, "text": text, "tokens": tokens}, *pieces] if text else pieces


def _turn(inputs: FitInput, plan: Plan, at: int, has_notes: bool) -> Json:
    """What we put `before` a message and `after` it has its own tokens."""
    message, before, after = inputs.shown(plan, at), _moved(inputs) if at == inputs.latest else [], []
    if recalled := plan.recalled.get(at):
        quotes = {line_of(run): _passage(inputs, run) for run in recalled.quotes}
        before.append(_quoting("recall", inputs.recall_block(recalled), quotes, inputs.recall_size(recalled)))
    if has_notes:
        notes = _notes(inputs, plan)
        after.append(notes | {"text": f"\n\n{notes['text']}"})
    shortened = {"reason": plan.shortened[at].reason, "from": inputs.sizes[at]} if at in plan.shortened else None
    own = {
        "role": message.role,
        "sources": message.sources,
        "tokens": inputs.shown_size(plan, at),
        "shortened": shortened,
    }
    return own | {"before": before, "pieces": parts_of(message), "after": after}


def _moved(inputs: FitInput) -> list[Json]:
    return [
        {"origin": "moved", "text": message.text.strip("\n") + "\n\n", "tokens": inputs.meter.text(message.text) + 2}
        for message in inputs.moved
    ]


def _notes(inputs: FitInput, plan: Plan) -> Json:
    return _quoting(
        "notes", notes_block(plan.notes), dict(_note_lines(inputs, plan.notes)), inputs.usage(plan)["notes"]
    )


def _own(message: Message) -> Iterator[Json]:
    text = ""
    for part in message.parts:
        if isinstance(part, Text) and not part.aside:
            text += part.text
            continue
        yield {"origin": "text", "text": text}
        text = ""
        yield {"origin": "aside", "text": part.text} if isinstance(part, Text) else _beside("attachment", part.kind)
    yield {"origin": "text", "text": text}
    yield from [_beside("reasoning", message.reasoning)] if message.reasoning else ()
    yield from (_beside("call", f"{call.name}({compact(call.arguments)})") for call in message.calls)


def _beside(origin: str, shown: str) -> Json:
    """What a message carries besides its text."""
    return {"origin": origin, "text": "", "shown": shown}


def _quoting(origin: str, block: str, quotes: dict[str, Json], tokens: int) -> Json:
    """A block, cut into the lines that quote something and the frame around them."""
    pattern = "|".join(map(re.escape, sorted(quotes, key=len, reverse=True)))
    cut = re.split(f"(?m)^({pattern})$", block) if quotes else [block]
    lines = [{"text": text} | quotes.get(text, {}) for text in cut if text.strip()]
    return {"origin": origin, "text": block, "tokens": tokens, "lines": lines}


def _note_lines(inputs: FitInput, notes: Sequence[Note]) -> Iterator[tuple[str, Json]]:
    for line, group in note_lines(notes).items():
        sources = sorted({source for note in group for source in _sources(inputs, note.sources)})
        yield line, {"kind": "note", "quotes": [note.text for note in group], "sources": sources}


def _remembered(entry: Quote) -> Json:
    return {"kind": entry.kind, "quotes": [entry.text], "id": entry.id}


def _passage(inputs: FitInput, passage: Quote) -> Json:
    sources = [] if passage.at is None else _sources(inputs, [passage.at])
    return {
        "kind": "passage",
        "quotes": [passage.text],
        "id": passage.message,
        "sources": sources,
        "score": passage.score,
    }


def _sources(inputs: FitInput, places: Iterable[int]) -> list[int]:
    return [source for at in places for source in inputs.messages[at].sources]


def _truncation(inputs: FitInput, plan: Plan) -> Json:
    """What only this prompt holds, and to be fair, what only the truncated one would."""
    cut, window = plain_cut(inputs), inputs.budget.window
    dropped, left = _sources(inputs, range(cut)), " ".join(message.text for message in inputs.messages[cut:])
    lost = list(map(_remembered, plan.memory))
    for note in sorted(plan.notes, key=lambda note: (not note.rule, note.kind == "fact", note.sources)):
        if note.sources[0] < cut:
            kind = "rule" if note.rule else note.field or note.kind
            lost.append({"kind": kind, "quotes": [note.text], "sources": _sources(inputs, note.sources)})
    recalled = plan.recalled.get(inputs.latest, Recalled())
    lost += (_passage(inputs, run) for run in recalled.quotes if run.at is None or run.at < cut)
    return {
        "first": min(dropped, default=None),
        "last": max(dropped, default=None),
        "tokens": sum(inputs.sizes[:cut]),
        "reply_room": window - sum(inputs.usage(inputs.untouched()).values()) + sum(inputs.sizes[:cut]),
        "lost": list({entry["quotes"][0]: entry for entry in lost if entry["quotes"][0] not in left}.values()),
        "kept_instead": sum(not inputs.is_kept(plan, at) for at in range(cut, len(inputs.messages))),
    }
