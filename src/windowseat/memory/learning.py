"""Stores a finished exchange, and learns from the user's words. Each job returns what the report should say."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from windowseat.conversation import Conversation
from windowseat.errors import InvalidRequest
from windowseat.language import terms
from windowseat.memory.branches import left_behind
from windowseat.memory.claims import Claims
from windowseat.memory.facts import INSTRUCTION, FactSet
from windowseat.memory.state import ScopeState
from windowseat.statements import Statement, Vectors
from windowseat.statements.statement import LIKELY, ONE_VALUE
from windowseat.store import Item, ScopeTransaction, StoredMessage

MOST_SET_ASIDE = 5
NAMES_IT = 0.75  # of which a request's words can give 1, its topic 1 and its meaning 0.5
SET_ASIDE = (
    "The user asked to forget something, so {} set aside. `windowseat memory list` shows what is, to restore or wipe."
)


def record(state: ScopeState, conversation: Conversation, chat: str, generation: int, vectors: Vectors) -> list[str]:
    """An exchange that began before an erasure must not undo it."""
    try:
        state.sync()
    finally:  # if the store is down, the exchange waits in RAM
        if generation == state.generation:
            _take_in(state, conversation, chat)
    if state.store is None or generation != state.generation:
        return []
    state.fresh_vectors = {**state.fresh_vectors, **vectors}
    return store_due(state)


def store_due(state: ScopeState) -> list[str]:
    """Stores every finished exchange that is not stored yet."""
    warnings = []
    with state.writing() as (rows, facts):
        for (_, name), path in state.unsettled.items():
            _settle_branches(state, rows, path, is_named=bool(name))
        for link, (is_latest, time) in state.unlearned.items():
            if link not in state.unanswered:
                claims = Claims.of(replace(state.archive.messages[link], time=time), state.archive, state.reader)
                state.narrow(facts, link)
                warnings += _learn(state, rows, facts, claims, is_latest)
                if any(statement.vector is None for statement in claims.said):
                    state.lightly_read[link] = is_latest
        state.fresh_vectors = with_items(state, facts, {})
    state.unsettled.clear()
    state.unlearned = {link: said for link, said in state.unlearned.items() if link in state.unanswered}
    return warnings[-1:]


def learn_again(state: ScopeState, rows: ScopeTransaction, facts: FactSet, links: Iterable[bytes]) -> None:
    """Once these messages have their vectors, the full reader's facts replace the light one's."""
    for message in sorted(map(state.archive.messages.__getitem__, links), key=lambda m: state.archive.order_of(m.link)):
        claims, was_latest = Claims.of(message, state.archive, state.reader), state.lightly_read.pop(message.link, None)
        state.narrow(facts, message.link)
        confirmed = {item.id: item for item in _facts_in(state, claims)}
        for item in [item for item in facts.items.values() if item.link == message.link and item.is_provisional]:
            facts.withdraw(item)
            if item.id in confirmed:
                confirmed[item.id] = replace(confirmed[item.id], time=item.time)
        _enter(facts, [*confirmed.values(), *(() if was_latest is None else claims.pins())], is_latest=False)
        if was_latest:
            _set_aside(state, rows, facts, claims)


def learn_old(state: ScopeState, facts: FactSet, message: StoredMessage, is_role_play: bool) -> None:
    """For an import. An old "Remember that …" was meant for its own chat, so it makes no pin."""
    if message.role == "user":
        found = _facts_in(state, Claims.of(message, state.archive, state.reader))
        _enter(facts, [item for item in found if not (is_role_play and item.kind == "fact")], is_latest=False)


def with_items(state: ScopeState, facts: FactSet, vectors: Vectors) -> Vectors:
    """These vectors, and those that are known of the items."""
    known = state.fresh_vectors
    return {item.text: known[item.text] for item in facts.items.values() if item.text in known} | dict(vectors)


def _take_in(state: ScopeState, conversation: Conversation, chat: str) -> None:
    """Marks a chat as answered, and notes what `store_due` has to do for it."""
    links, archive = state.follow(conversation, chat), state.archive
    state.unanswered.difference_update(links)
    if state.unanswered:  # a failed request may have brought what the client has trimmed since
        state.unanswered.difference_update(message.link for message in archive.path(archive.messages[links[-1]]))
    if state.store:
        first = 0 if conversation.messages[0].sources else 1  # before it stands an opening of our own
        if len(conversation.turns) == first + 1:  # a new chat may open as an old one
            state.unlearned[links[conversation.turns[-1]]] = True, state.clock()
        path = archive.with_trimmed(conversation, links)
        state.unsettled[path[0], chat] = path


def _settle_branches(state: ScopeState, rows: ScopeTransaction, path: Sequence[bytes], is_named: bool) -> None:
    left = set(left_behind(state.archive, path, is_named)) - state.abandoned - state.unanswered
    if left | (resumed := state.abandoned.intersection(path)):
        rows.put_branches(left, resumed)
        state.abandoned |= left
        state.abandoned -= resumed


def _learn(state: ScopeState, rows: ScopeTransaction, facts: FactSet, claims: Claims, is_latest: bool) -> list[str]:
    items = list(claims.pins())
    for item in (*_facts_in(state, claims), *(_updates(facts, claims) if is_latest else ())):
        if not any(item.text in other.text and other.kind != "relationship" for other in items):
            items.append(item)
    warnings = _enter(facts, items, is_latest)
    if is_latest and claims.requests_to_forget():
        count = _set_aside(state, rows, facts, claims)
        warnings.append(
            SET_ASIDE.format({0: "nothing fitted, and none was", 1: "one memory was"}.get(count, f"{count} were"))
        )
    return warnings


def _facts_in(state: ScopeState, claims: Claims) -> list[Item]:
    found = [
        *(claims.facts() if state.policy.facts else ()),
        *(claims.relationship() if state.policy.relationships else ()),
    ]
    return [item for item in found if item.mark not in state.archive.tombstones.marks]


def _updates(facts: FactSet, claims: Claims) -> Iterator[Item]:
    """A new gate code is no fact about the user, but it is news for a pin. So is the lifting of an instruction."""
    for statement in claims.sincere:
        labels = statement.labels
        if statement.is_question or not max(labels.ask, labels.forget) < LIKELY <= labels.reversal:
            continue
        pin, lifting = claims.item("pin", [statement]), replace(claims.item("fact", [statement]), slot=INSTRUCTION)
        for old in facts.current():
            shared = len(statement.terms & terms(old.text))
            if old.kind == "pin" and shared > 1 and facts.replaces(old, pin):
                yield pin
            elif old.slot == INSTRUCTION and shared and old.name == lifting.name and facts.replaces(old, lifting):
                yield lifting


def _enter(facts: FactSet, items: Iterable[Item], is_latest: bool) -> list[str]:
    refusals = []
    for item in items:
        try:
            facts.learn(item, is_latest)
        except InvalidRequest as refusal:
            refusals.append(str(refusal))
    return refusals


def _set_aside(state: ScopeState, rows: ScopeTransaction, facts: FactSet, claims: Claims) -> int:
    """A request that is typed in a chat is a guess about meaning, so it wipes nothing."""
    meant = [item for request in claims.requests_to_forget() for item in _meant(facts, claims, request)]
    if state.policy.keep == "facts":  # a statement that is no fact must not reach the disk this way
        meant = [item for item in meant if item.id in facts.items]
    for item in meant[:MOST_SET_ASIDE]:
        aside = replace(item, ended="set_aside", is_provisional=False)
        (facts.put if item.id in facts.items else facts.append)(aside)
    if meant:
        rows.revise()
    return len(meant[:MOST_SET_ASIDE])


def _meant(facts: FactSet, claims: Claims, request: Statement) -> list[Item]:
    """The items that a request names best. Failing that, the user's statements that hold all its words."""
    reader, archive, speaker = claims.reader, claims.archive, claims.speaker_of(request)
    own = [item for item in (*facts.current(), *facts.set_aside()) if item.name == speaker]
    if claims.is_bare(request):
        previous = claims.previous()
        return [item for item in own if previous and item.link == previous.message.link and not item.ended]
    words = request.terms - reader.weights.request_terms

    def fit(item: Item) -> float:
        known = facts.statement(item.text)
        same_topic = float(known.topics @ request.topics) * (known.topic in (*ONE_VALUE, "allergy"))
        other_person = (known.labels.third >= LIKELY) and not words & reader.value_of(item.text)
        alike = 0 if known.vector is None or request.vector is None else float(known.vector @ request.vector) / 2
        return len(words & known.terms) / len(words) + same_topic + alike - other_person

    if own and (best := max(map(fit, own))) > NAMES_IT:
        return [item for item in own if fit(item) >= best * 0.95 and not item.ended]
    links = {at.link for at in archive.holding(words) if words <= terms(archive.text_at(at))} - {claims.message.link}
    told = (
        Claims.of(archive.messages[link], archive, reader) for link in links if archive.messages[link].role == "user"
    )
    found = (c.item("fact", [s]) for c in told for s in c.sincere if words <= s.terms and s.labels.forget < LIKELY)
    return [item for item in found if item.name == speaker and item.id not in facts.items]
