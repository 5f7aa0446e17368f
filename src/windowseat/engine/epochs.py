"""Hands epochs to memory, which holds and stores them, and takes them back."""

import json
from dataclasses import fields, replace
from functools import cache, partial
from typing import Any

from pydantic import TypeAdapter

from windowseat.fitting import Epoch
from windowseat.fitting.plan import TimelineChoice
from windowseat.language.secrets import secrets_in
from windowseat.memory import MemoryContext, ScopeMemory
from windowseat.memory.epochs import Held


def epoch_of(memory: ScopeMemory, model: str, context: MemoryContext) -> Epoch | None:
    return _taken(memory.epochs.find(model, context.conversation))


def last_timeline(memory: ScopeMemory, model: str) -> TimelineChoice:
    latest = _taken(memory.epochs.latest(model))
    return latest.plan.timeline_choice if latest else TimelineChoice()


def keep_epoch(memory: ScopeMemory, model: str, context: MemoryContext, epoch: Epoch) -> None:
    """Holds an epoch, and stores it unless it may have a secret, or a forgotten statement that the client resends."""
    is_clean = context.memories.for_notes.redacted.keys().isdisjoint(epoch.plan.shortened) and not context.has_secrets
    link = context.conversation.chain[epoch.length - 1]
    memory.epochs.keep(model, link, Held(epoch, epoch.revision), partial(_as_text, epoch) if is_clean else None)
    if epoch.motion and memory.scope.user and not memory.is_temporary:  # without a user, a chat may be anybody's
        memory.epochs.motions[epoch.motion.opening] = epoch.motion
    if not epoch.announced:  # no exchange is about to take it along
        memory.flush()


def _as_text(epoch: Epoch) -> str:
    """The epoch as JSON, or nothing if it has a secret where memory does not look: in system text, or in a call."""
    plan = epoch.plan
    arguments = (json.dumps(short.arguments, default=str) for short in plan.shortened.values() if short.arguments)
    texts = [epoch.system_text, *(aside for _, aside in epoch.asides), *(note.text for note in plan.notes), *arguments]
    return "" if any(map(secrets_in, texts)) else json.dumps(epoch, default=_fields)


def _taken(held: Held | None) -> Epoch | None:
    if held is None:
        return None
    if isinstance(held.epoch, Epoch):
        return held.epoch
    try:
        return replace(_reader().validate_python(json.loads(str(held.epoch))), revision=held.revision)
    except ValueError:
        return None  # another version wrote it


@cache
def _reader() -> TypeAdapter[Epoch]:
    return TypeAdapter(Epoch)


def _fields(value: Any) -> object:
    return {field.name: getattr(value, field.name) for field in fields(value)}
