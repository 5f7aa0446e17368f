"""Makes evidence of what a search found: quotes, with their frames and their later links."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from windowseat.conversation.speakers import speaker_at
from windowseat.evidence import Evidence, Quote
from windowseat.language.words import terms
from windowseat.memory.reading import Reading
from windowseat.memory.state import ScopeState
from windowseat.memory.timeline import DAY, Timeline, day
from windowseat.recall.index import NONE
from windowseat.recall.need import Need
from windowseat.recall.vectors import Mask
from windowseat.statements import GAP, Statement
from windowseat.statements.frames import MAY_DEPEND
from windowseat.statements.reader import PREFIX
from windowseat.statements.statement import LIKELY, announces
from windowseat.store import Item, Location, StoredMessage
from windowseat.store.records import short_id

BY_MEANING_ALONE = 0.1  # the least chance of another chat's passage that hardly shares a word with the message
SHORT_PASSAGE = 100  # characters. A longer one says enough without the message before it.
ITEM_SHARE, PASSAGE_SHARE = 0.6, 0.5  # of a passage's chance: for one of its items, and for the whole of it
REPLY_SHARE = 0.5  # and for the reply to it
MAY_BIND, MAY_REFUSE = 0.25, 0.3
HOUR = 3600


@dataclass(frozen=True)
class Sight:
    """What one request may see of the archive."""

    allowed: Mask  # the passages that it may recall
    sent: Mapping[bytes, int]  # the places of the messages that its client sent
    own: Collection[bytes]  # those, and the ones that the client has trimmed
    set_aside: Collection[Location]
    cast: frozenset[str]  # the characters of a group chat
    speed: float  # tokens that its model reads in a second


@dataclass(frozen=True)
class Passage:
    """Some statements of one message, by their places in the archive and in its reading."""

    reading: Reading
    places: Sequence[Location]

    @cached_property
    def said(self) -> dict[int, Statement]:
        starts = {at.start for at in self.places}
        return {at: statement for at, statement in enumerate(self.reading.alone) if statement.span.start in starts}


class Quoter:
    """Quotes the archive for one request. `scores` says how likely each passage that was found is to help."""

    def __init__(
        self, state: ScopeState, timeline: Timeline, need: Need, sight: Sight, scores: Mapping[int, float]
    ) -> None:
        self._state, self._timeline, self._need, self._sight, self._scores = state, timeline, need, sight, scores
        self._archive, self._now = state.archive, state.clock()
        self._terms = terms(need.query)

    def of_passage(self, passage: int) -> Iterator[Evidence]:
        """The evidence in a passage: each item of another chat alone, and the whole if it says more."""
        if not (places := [at for at in self._archive.in_passage(passage) if not self._is_set_aside(at)]):
            return
        reading = self._state.readings.of(self._archive.messages[places[0].link], around=places[0].start)
        told = []
        if reading.message.role == "user" and reading.message.link not in self._sight.own:
            unfit = {s.span.start for s in reading.alone if self._binds_only_its_chat(s)}
            places = [at for at in places if at.start not in unfit]
            told = [at for at in places if any(item.kind != "statement" for item in self._items_at(at))]
        whole, score = Passage(reading, places), self._scores[passage]
        parts = [(Passage(reading, [at]), ITEM_SHARE if len(places) > 1 else 1) for at in told]
        share = PASSAGE_SHARE if told else 1
        if len(places) > len(told) and not self._is_far_fetched(whole, score * share):
            parts.append((whole, share))
        for part, its_share in parts:
            if evidence := self._evidence(part, score * its_share):
                yield evidence
        is_request = reading.message.role == "user" and any(map(_asks, whole.said.values()))
        if (
            is_request
            and self._is_one_passage(reading.message.link)
            and not self._is_far_fetched(whole, score * REPLY_SHARE)
        ):
            yield from self._of_reply(whole, score * REPLY_SHARE)

    def _of_reply(self, asked: Passage, score: float) -> Iterator[Evidence]:
        """A short reply to a passage. Advice is sought again by the words of the trouble, which it seldom repeats."""
        answer = self._answer(asked.reading)
        if not answer or not self._is_one_passage(answer[0].link):  # a long reply has words of its own
            return
        reply = self._state.reading(answer[0].link)
        if evidence := self._evidence(Passage(reply, answer), score):
            request = (self._quote(asked.reading, at, score) for at in asked.places)
            yield replace(evidence, frame=(*evidence.frame, *request), later=self._later(asked.places, score))

    def of_item(self, item: Item, value: float) -> Evidence:
        frame = self._timeline.view.frame(item)
        later = self._timeline.view.later(item, *frame)
        return Evidence(self._quotes([item], value), value, self._quotes(frame, value), self._quotes(later, value))

    def _evidence(self, passage: Passage, score: float) -> Evidence | None:
        reading, places = passage.reading, passage.places
        context = self._context(passage)
        if context is None:
            return None
        return Evidence(
            tuple(self._quote(reading, at, score) for at in places),
            score * self._need.chance,
            tuple(self._quote(its_reading, at, score) for at, its_reading in context if at not in places),
            self._later([*places, *(at for at, _ in context)], score),
        )

    def _later(self, places: Iterable[Location], score: float) -> tuple[Quote, ...]:
        items = [item for at in places for item in self._items_at(at)]
        return self._quotes(self._timeline.view.later(*items), score)

    def _is_far_fetched(self, passage: Passage, score: float) -> bool:
        """Other chats always hold some request or reply that is a little like the message."""
        message, said = passage.reading.message, passage.said.values()
        if score >= BY_MEANING_ALONE or message.link in self._sight.own or self._need.labels.lookback >= LIKELY:
            return False
        is_told = message.role == "user" and all(max(s.labels.ask, s.labels.rule) < LIKELY / 2 for s in said)
        shared = self._terms & {term for at in passage.places for term in terms(self._archive.text_at(at))}
        return not is_told and len(shared) < 2

    def _binds_only_its_chat(self, statement: Statement) -> bool:
        """The model would obey it here too. A message that asks about it gets it all the same."""
        labels, need = statement.labels, self._need
        is_asked_for = need.labels.lookback >= LIKELY or len(statement.terms & self._terms) > 1
        reaches_further = max(labels.standing, labels.life) >= LIKELY
        return labels.rule >= MAY_BIND and not reaches_further and not is_asked_for

    def _context(self, passage: Passage) -> list[tuple[Location, Reading]] | None:
        """The frame of a passage, and the answer if it is a question. None if it is no evidence of anything."""
        reading, message = passage.reading, passage.reading.message
        statements = list(passage.said.values())
        if message.role == "assistant" and statements and all(map(_is_empty_reply, statements)):
            return None
        if statements and all(map(_is_greeting, statements)):
            return None
        is_request = message.role == "user" and any(map(_asks, reading.alone))
        if is_request and _was_refused(reading) and all(s.labels.life < LIKELY for s in statements):
            return None
        is_short = sum(len(statement.text) for statement in statements) <= SHORT_PASSAGE
        is_doubtful = self._may_be_handed_over(passage)
        as_read = reading.in_context if is_doubtful else reading.alone
        parts = [
            (its_message, part)
            for at in passage.said
            for its_message, part in reading.frame(at, as_read)
            if is_short or its_message is message or part.labels.retracts >= LIKELY or announces([part])
        ]
        if is_doubtful:
            parts += reading.opening_of_scene()
        context = [Location(its_message.link, *part.span[:2]) for its_message, part in parts]
        if statements and all(map(_only_asks, statements)) and statements[-1].span.voice == "own":
            if not (answer := self._answer(reading)):
                return None
            context += answer
        elif message.role == "user" and is_short and any(statement.labels.ask >= LIKELY for statement in statements):
            context += self._answer(reading)
        elif statements and statements[-1].is_question and (reply := reading.message_at("reply")):
            opening = reading.context("reply")[:1]
            context += (Location(reply.link, *s.span[:2]) for s in opening if s.labels.answer >= MAY_DEPEND)
        messages = self._archive.messages
        return [(at, self._state.readings.of(messages[at.link], at.start)) for at in context if self._may_see(at)]

    def _may_be_handed_over(self, passage: Passage) -> bool:
        """It sounds like the user's life, yet is not in the log. Only such a one is worth reading in its context."""
        sounds_own = any(statement.labels.life >= LIKELY for statement in passage.said.values())
        return passage.reading.message.role == "user" and sounds_own and not any(map(self._items_at, passage.places))

    def _answer(self, question: Reading) -> list[Location]:
        """Of the reply to a question, the passage that suits the query best."""
        if not (reply := question.beside("reply")):
            return []
        telling = [statement for statement in reply.alone if not (_is_empty_reply(statement) or statement.is_question)]
        if not telling or _was_refused(question):
            return []
        passages = [self._archive.passage_at(Location(reply.message.link, *s.span[:2])) for s in telling]
        best = max(passages, key=lambda passage: self._scores.get(passage, 0))
        return [at for at in self._archive.in_passage(best) if self._may_see(at)]

    def _quote(self, reading: Reading, at: Location, score: float) -> Quote:
        message, archive = reading.message, self._archive
        is_sent = at.link in self._sight.sent
        text = archive.secrets.originals.get(at.link, message.text) if is_sent else message.text
        item = next((item for item in self._items_at(at) if item.location == at), None)
        voice = next((s.span.voice for s in reading.alone if s.span.start == at.start), "code")
        is_document = message.role == "user" and voice in ("pasted", "code")
        said = item.time if item else message.time
        return Quote(
            id=item.id if item else short_id(at.link),
            message=short_id(at.link),
            start=at.start,
            stop=at.stop,
            speaker="document" if is_document else message.role,
            text=text[at.start : at.stop],
            date=day(said),
            order=item.order[:2] if item else (said, archive.place_of(at.link)),
            name="" if is_document else self._name(reading, at),
            hour=self._hour(message),
            joint=text[at.stop : archive.next_start(at)].partition(GAP)[0][:40],
            is_corrected=any(other.ended == "corrected" for other in self._items_at(at)),
            at=self._sight.sent.get(at.link),
            score=score,
        )

    def _quotes(self, items: Iterable[Item], score: float) -> tuple[Quote, ...]:
        quotes = []
        for item in items:
            quote = self._timeline.as_recalled(item, score)
            if message := self._archive.messages.get(item.message or b""):
                quote = replace(quote, at=self._sight.sent.get(message.link), hour=self._hour(message))
            quotes.append(quote)
        return tuple(quotes)

    def _items_at(self, at: Location) -> list[Item]:
        view = self._timeline.view
        held = (item for item in view.log.of_message(at.link) if view.get(item.id))
        return [item for item in held if item.location and item.location.overlaps(at)]

    def _name(self, reading: Reading, at: Location) -> str:
        """A tool's result cannot name its own speaker."""
        message = reading.message
        known = message.name or speaker_at(message.text, at.start, self._sight.cast)
        return known or (reading.speaker_at(at.stop) if message.role != "tool" and PREFIX.match(message.text) else "")

    def _hour(self, message: StoredMessage) -> str:
        """A reading of the moment, such as a door's state, is soon stale, which its date alone would hide."""
        age = self._now - message.time
        is_apart = age >= HOUR or message.link not in self._sight.own
        return f"{datetime.fromtimestamp(message.time):%H:%M}" if is_apart and age < DAY else ""

    def _is_one_passage(self, link: bytes) -> bool:
        return len(set(self._archive.passages_of(link))) == 1

    def _may_see(self, at: Location) -> bool:
        passage = self._archive.passage_at(at)
        return passage != NONE and bool(self._sight.allowed[passage]) and not self._is_set_aside(at)

    def _is_set_aside(self, at: Location) -> bool:
        return any(map(at.overlaps, self._sight.set_aside))


def _asks(statement: Statement) -> bool:
    return statement.is_question or statement.labels.ask >= LIKELY


def _only_asks(statement: Statement) -> bool:
    return _asks(statement) and max(statement.labels.life, statement.labels.rule) < LIKELY / 2


def _is_greeting(statement: Statement) -> bool:
    return statement.labels.chatter >= 0.9 and len(statement.terms) <= 2


def _was_refused(request: Reading) -> bool:
    return any(statement.labels.unable >= MAY_REFUSE for statement in request.context("reply")[:2])


def _is_empty_reply(statement: Statement) -> bool:
    """An "OK." tells nothing. Nor does a refusal, and before the same request it would only be copied."""
    return statement.labels.unable >= MAY_REFUSE or not statement.terms
