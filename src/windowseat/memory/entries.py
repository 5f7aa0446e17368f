"""Which of a user's statements enter the log, and as what. Nothing pasted, quoted or supposed does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from windowseat.memory.log import INSTRUCTION
from windowseat.memory.reading import Reading
from windowseat.recall.vectors import as_stored
from windowseat.statements import Statement
from windowseat.statements.frames import FramePart, framed
from windowseat.statements.statement import LIKELY
from windowseat.store import Item, ItemKind

WORTH_ENTERING = 0.2  # a doubtful one is the first to go when room is short, so it costs little
DOUBT_OF_A_REQUEST = 0.6  # at most, so that one which is as likely as not to tell something still enters
MAY_BE = 0.3  # so likely a todo, a plan or a word on a relationship is taken for one
MAY_CHANGE = 0.25  # so likely a change enters if it turns out to have a link
LASTING = 0.6  # for an instruction, which every later chat would obey
SURE_JOB = 0.9
SIDES = ("bond", "feeling", "trust")


@dataclass(frozen=True)
class NewItem:
    """An item for the log, with the items of its frame."""

    item: Item
    frame: tuple[Item, ...] = ()
    needs_link: bool = False  # it is worth its place only if it changes something


def life_in(reading: Reading) -> list[NewItem]:
    """What the user tells of their life, and how they always want to be answered."""
    found = []
    for at, statement in enumerate(reading.in_context):
        labels = statement.labels
        may_change = _chance_of_a_change(statement) >= MAY_CHANGE
        is_request = max(labels.forget, labels.private) >= LIKELY
        if statement.span.voice == "own" and not is_request and (_is_told(statement) or may_change):
            found.append(_entry(reading, at, _kind(statement)))
    if reading.message.job >= SURE_JOB or (found and reading.is_role_play()):
        return []
    return found


def relationship_in(reading: Reading) -> Iterator[NewItem]:
    for statement in reading.alone:
        scores = {side: getattr(statement.labels, side) for side in SIDES}
        side = max(scores, key=scores.__getitem__)
        if scores[side] >= MAY_BE and statement.span.voice != "pasted" and not statement.is_question:
            yield NewItem(replace(reading.item("relationship", statement.span), slot=side))


def _entry(reading: Reading, at: int, kind: ItemKind) -> NewItem:
    statement = reading.in_context[at]
    parts = [(message, part) for message, part in reading.frame(at, reading.in_context) if part.span.voice != "pasted"]
    shown = (reading.item("statement", part.span, message) for message, part in (*parts, *reading.opening_of_scene()))
    frame = tuple({part.id: part for part in shown}.values())  # a scene's opening may be in the frame already
    vector = framed(statement, [FramePart(None, part) for _, part in parts]).vector
    item = replace(
        reading.item(kind, statement.span),
        slot=slot_of(statement),
        worth=_worth(statement),
        frame=tuple(part.id for part in frame),
        vector=None if vector is None else as_stored(vector),
        is_dated=statement.labels.when >= LIKELY,
        is_provisional=statement.vector is None,
    )
    return NewItem(item, frame, needs_link=not _is_told(statement))


def slot_of(statement: Statement) -> str:
    if _instructs(statement):
        return INSTRUCTION
    return statement.topic if statement.labels.fact >= LIKELY else ""


def _chance_of_a_change(statement: Statement) -> float:
    """How likely it is to change something. A rule for one chat does so only by taking something back."""
    labels = statement.labels
    tells = max(labels.life, labels.keep / 2) * (1 - max(labels.rule - labels.standing, 0))
    return max(labels.reversal, labels.done, tells) * (1 - labels.supposed)


def _is_told(statement: Statement) -> bool:
    """Whether it may tell of the user's life. A question may do so too, as in "I'm on nights, so when do I eat?"."""
    worth, labels = _worth(statement), statement.labels
    for_one_chat = labels.rule - labels.standing  # such a rule must not reach the next
    doubt = max(labels.supposed, labels.chatter / 3, for_one_chat, min(labels.ask, DOUBT_OF_A_REQUEST))
    return worth - doubt / 2 >= WORTH_ENTERING


def _kind(statement: Statement) -> ItemKind:
    labels = statement.labels
    if _instructs(statement):
        return "fact"
    kinds: dict[ItemKind, float] = {"news": MAY_BE, "todo": labels.todo, "plan": labels.plan}
    is_fact = labels.fact >= LIKELY and labels.life >= MAY_BE
    if is_fact and _is_told(statement) and not statement.is_question:
        kinds["fact"] = min(labels.fact, labels.life)
    return max(kinds, key=kinds.__getitem__)


def _worth(statement: Statement) -> float:
    """How likely it is to be needed again. What the assistant had to ask for counts for more."""
    labels = statement.labels
    return labels.standing if _instructs(statement) else min(labels.life * (1 + labels.answer), 1)


def _instructs(statement: Statement) -> bool:
    labels = statement.labels
    is_lasting_rule = labels.rule >= LIKELY and labels.standing >= max(LASTING, labels.fact)
    return is_lasting_rule and labels.dependent < LIKELY and not statement.is_question
