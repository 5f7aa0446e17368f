"""The writer model's part in memory: it may label a statement of the user's that the reader passed over."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from windowseat.memory.entries import NewItem
from windowseat.memory.state import ScopeState
from windowseat.statements.statement import LIKELY
from windowseat.store import Item, ItemKind, Location


def unlabelled(state: ScopeState, links: Sequence[bytes]) -> list[Item]:
    """The user's own statements in these messages that the log lacks, but for questions and suppositions."""
    log = state.sync()
    found = []
    for link in links:
        message = state.archive.messages.get(link)
        if message is None or message.role != "user":
            continue
        reading = state.reading(link)
        known = [item.text for item in log.of_message(link) if item.kind not in ("news", "statement") or item.edited]
        for statement in reading.alone:
            item = reading.item("statement", statement.span)
            is_told = statement.span.voice == "own" and not statement.is_question and statement.labels.supposed < LIKELY
            if is_told and not any(item.text in text for text in known):
                found.append(item)
    return found


def enter(state: ScopeState, labels: Iterable[tuple[ItemKind, Location]]) -> None:
    """Adds the statements at these places to the log, unless they were forgotten or labelled in the meantime."""
    for kind, at in labels:
        if at not in (item.location for item in unlabelled(state, [at.link])):
            continue
        reading = state.reading(at.link)
        item = replace(reading.item(kind, at), slot="other", origin="model")
        if item.mark in state.archive.tombstones.marks or (kind == "fact" and reading.is_role_play()):
            continue
        with state.writing() as (_, log):
            state.enter(log, NewItem(item))
