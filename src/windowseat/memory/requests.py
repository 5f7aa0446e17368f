"""What a user asks of memory in a chat: to remember something, to forget it, or not to save it.

Each is a guess about meaning, so a request to forget only sets aside. Each gives a notice, which tells the model and
the report what was done.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

from windowseat.errors import InvalidRequest
from windowseat.language import terms
from windowseat.language.secrets import MASK
from windowseat.memory.entries import NewItem, slot_of
from windowseat.memory.log import Log, View
from windowseat.memory.reading import Reading
from windowseat.memory.state import ScopeState
from windowseat.memory.tombstones import EVERY_TURN, Tombstones
from windowseat.memory.tree import TELLING
from windowseat.statements import Span, Statement
from windowseat.statements.frames import COLONS, items_under
from windowseat.statements.statement import LIKELY, ONE_VALUE
from windowseat.store import Item, StoredMessage

SURE = 0.7  # for a pin, which never gives way
LONGEST_PIN = 600  # characters
MOST_SET_ASIDE = 5
NAMES_IT = 0.6  # of which a request's words can give 1, its topic 1 and its meaning 0.5

PINNED = "What the user asked to have remembered is now saved."
NOT_PINNED = "What the user asked to have remembered was not pinned. {}"
SET_ASIDE = "As the user asked, {} set aside, and will not be used again. The user can restore or wipe it."
NOTHING_SET_ASIDE = "The user asked to forget something, but no memory matched, so none was set aside."
NOT_SAVED = "As the user asked, {} off the record, and not saved."


def off_the_record(reading: Reading) -> tuple[Tombstones, list[str]]:
    """Marks the exchanges that must not be kept."""
    requests = [s for s in _sincere(reading) if s.labels.private >= max(LIKELY, s.labels.forget, s.labels.remember)]
    if not requests:
        return Tombstones(), []
    link = reading.message.link
    previous = reading.message_at("previous")
    before, after, throughout = (
        max(getattr(s.labels, way) for s in requests) for way in ("before", "after", "throughout")
    )
    is_bare = all(s.labels.life < LIKELY for s in reading.in_context) and all(
        s in requests or s.labels.chatter >= LIKELY or len(s.terms) < 2 for s in reading.in_context
    )
    marks = {link}
    earlier = Tombstones()
    what = "this exchange is"
    looks_back = before >= LIKELY or (is_bare and before > max(after, throughout, LIKELY / 2))
    if previous and looks_back:
        earlier = _exchange_before(reading, previous)
        what = "this exchange and the one before it are"
    if throughout >= LIKELY:
        marks.add(Tombstones.reaching(link, EVERY_TURN))
        what = "this chat is from here on"
    elif after >= LIKELY or (is_bare and not (previous and looks_back)):
        marks.add(Tombstones.reaching(link, 1))
        what = "this exchange and the next are"
    return Tombstones(frozenset(marks)) | earlier, [NOT_SAVED.format(what)]


def _exchange_before(reading: Reading, previous: StoredMessage) -> Tombstones:
    """With all its tries. Chats that open alike share their first messages, and what another goes on from stays."""
    archive = reading.archive
    own = {message.link for message in reading.archive.path(reading.message)}
    replies = [archive.messages[link] for link in archive.children.get(previous.link, ())]
    names = {reading.message.chat, *(reply.chat for reply in replies if reply.link in own)}

    def is_of_another_chat(reply: StoredMessage) -> bool:
        if reply.link in own and len(reply.text) >= TELLING:  # it was said once, so a fork after it is an edit
            return False
        following = (archive.messages[link] for link in archive.children.get(reply.link, ()))
        return any(message.chat not in names for message in (reply, *following))

    tries = frozenset(reply.link for reply in replies if not is_of_another_chat(reply))
    return Tombstones(tries) if len(tries) < len(replies) else Tombstones.of_turn(previous, tries)


def remember(state: ScopeState, log: Log, reading: Reading) -> list[str]:
    notices = []
    for pin in _pins(reading):
        same = next((item for item in log.of_message(pin.message or b"") if item.text == pin.text), None)
        if same and (same.pin_id or same.edited):  # a resent history undoes nothing that the owner did
            notices += [PINNED] if same.pin_id and not same.ended else []
            continue
        trial = log.copy()
        _enter_pin(state, trial, pin, same)
        try:
            state.view(trial, reading.message.link).check_quota(state.policy.pin_quota)
        except InvalidRequest as refusal:
            notices.append(NOT_PINNED.format(refusal))
        else:
            _enter_pin(state, log, pin, same)
            notices.append(PINNED)
    return notices[-1:]


def set_aside(state: ScopeState, log: Log, reading: Reading) -> list[str]:
    requests = [statement for statement in _sincere(reading) if statement.labels.forget >= LIKELY]
    if not requests:
        return []
    view = state.view(log, reading.message.link)
    meant = [item for request in requests for item in _meant(state, view, reading, request)]
    if reading.message.link not in state.arrived:  # it is read again, and the owner may have restored one since
        meant = [item for item in meant if not item.edited]
    del meant[MOST_SET_ASIDE:]
    for item in meant:
        log.put_aside(item, state.clock())
    if not meant:
        return [NOTHING_SET_ASIDE]
    return [SET_ASIDE.format("one memory was" if len(meant) == 1 else f"{len(meant)} memories were")]


def _enter_pin(state: ScopeState, log: Log, pin: Item, same: Item | None) -> None:
    """An item that says just this gets the mark."""
    if same and same.kind != "statement":
        log.put(replace(same, pin=pin.id, is_provisional=False))
    else:
        state.enter(log, NewItem(pin))


def _sincere(reading: Reading) -> list[Statement]:
    return [s for s in reading.in_context if s.span.voice == "own" and s.labels.supposed < LIKELY]


def _is_bare(request: Statement, reading: Reading) -> bool:
    return not request.terms - reading.reader.weights.request_terms


def _pins(reading: Reading) -> Iterator[Item]:
    """A bare "Remember this:" means what follows it, and "Remember that" what came before. An errand is no pin."""
    said = reading.in_context
    for request in _sincere(reading):
        labels = request.labels
        if labels.remember < max(SURE, labels.lookback, labels.forget, labels.private, labels.todo):
            continue
        at = said.index(request)
        previous = reading.beside("previous")
        before = said[max(at - 1, 0) : at]
        after = said[at + 1 :]
        line = reading.message.text[request.span.start :][:LONGEST_PIN].partition("\n")[0]
        if MASK in line and _is_bare(request, reading):  # a secret has no words of its own
            stop = request.span.start + len(line)
            yield _pin(reading, [replace(request, span=request.span._replace(stop=stop))])
        elif items := items_under(at, said):
            yield _pin(reading, [request, *items])
        elif not (_is_bare(request, reading) or (request.text.endswith(COLONS) and after)):
            yield _pin(reading, [request, *takewhile(lambda clause: not clause.span.opens, after)])
        elif after and (request.text.endswith(COLONS) or not (before or previous)):
            fitting = (later for later in after if later.span.stop <= request.span.start + LONGEST_PIN)
            if meant := list(takewhile(lambda later: later.span.voice == "own", fitting)):
                yield _pin(reading, [request, *meant])
        elif before and before[0].span.voice == "own":
            yield _pin(reading, [*before, request])
        elif not before and previous:
            told = (s for s in _sincere(previous) if not s.is_question and s.labels.chatter < SURE)
            yield from (_pin(previous, [statement]) for statement in islice(told, 4))


def _pin(reading: Reading, statements: list[Statement]) -> Item:
    """It may hold a secret, since the user asked for it."""
    start = statements[0].span.start
    stop = statements[-1].span.stop
    original = reading.archive.secrets.originals.get(reading.message.link)
    pin = reading.item("pin", Span(start, stop))
    return replace(
        pin,
        text=" ".join(original[start:stop].split()) if original else pin.text,
        slot=slot_of(statements[0]),
        is_dated=any(statement.labels.when >= LIKELY for statement in statements),
    )


def _meant(state: ScopeState, view: View, reading: Reading, request: Statement) -> list[Item]:
    """The items that a request names best, with their history. Failing that, the statements that hold all its words."""
    reader = reading.reader
    archive = reading.archive
    speaker = reading.speaker_at(request.span.stop)
    aside = [item for item in view.log.set_aside() if item.kind != "statement"]
    own = [item for item in (*view.current(), *aside) if item.name == speaker and item.message != reading.message.link]
    if _is_bare(request, reading):
        previous = reading.message_at("previous")
        return [item for item in own if previous and item.message == previous.link and not item.ended]
    words = request.terms - reader.weights.request_terms

    def fit(item: Item) -> float:
        known = state.linker.statement(view.log, item)
        same_topic = float(known.topics @ request.topics) if known.topic in (*ONE_VALUE, "allergy") else 0
        other_person = 1 if known.labels.third >= LIKELY and not words & reader.value_of(item.text) else 0
        alike = 0 if known.vector is None or request.vector is None else float(known.vector @ request.vector) / 2
        return len(words & known.terms) / len(words) + same_topic + alike - other_person

    fits = {item: fit(item) for item in own}
    if (best := max(fits.values(), default=0)) > NAMES_IT:
        named = [item for item in own if fits[item] >= best * 0.95 and not item.ended]
        return [*named, *(old for item in named for old in view.history(item) if not old.ended)]
    if state.policy.keep == "facts":  # a statement that is not in the log must not reach the disk this way
        return []
    links = {at.link for at in archive.holding(words) if words <= terms(archive.text_at(at))} - {reading.message.link}
    told = (state.readings.of(archive.messages[link]) for link in links if archive.messages[link].role == "user")
    found = (
        other.item("news", statement.span)
        for other in told
        for statement in _sincere(other)
        if words <= statement.terms and statement.labels.forget < LIKELY
    )
    return [item for item in found if item.name == speaker and item.id not in view.log.items]
