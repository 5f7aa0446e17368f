"""Finds the passages that a message needs, and gives each with its frame and its later links."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property

import numpy as np

from windowseat.conversation.speakers import speaker_at
from windowseat.evidence import Evidence, Quote
from windowseat.language.periods import period_in
from windowseat.language.words import terms, words
from windowseat.memory.reading import Reading
from windowseat.memory.state import ScopeState
from windowseat.memory.timeline import DAY, Timeline, day
from windowseat.recall.index import NONE, Query
from windowseat.recall.need import Need
from windowseat.recall.vectors import Mask, Meaning
from windowseat.statements import GAP, Statement
from windowseat.statements.frames import MAY_LEAN
from windowseat.statements.networks import Floats
from windowseat.statements.reader import PREFIX
from windowseat.statements.statement import LIKELY
from windowseat.store import Item, Location, StoredMessage
from windowseat.store.records import short_id
from windowseat.tuning import TUNING

MOST_CANDIDATES = 180
OVERFETCH = 3.0  # times the text that a reply would wait for, since frames add to it and the prompt has some already
BYTES_PER_TOKEN = 4
AROUND_QUOTES = 40  # tokens at least, for the tags, the title and the dates
LEAST_CHANCE = 0.005
BY_MEANING_ALONE = 0.1  # the least chance of another chat's passage that hardly shares a word with the message
# What speaks for a passage apart from its words, as log-odds:
WHEN_ALL_ARE_ASKED_FOR = 1.0  # if it tells of the user's life
NAMED_SPEAKER = 1.5  # for the words of somebody whom the question names, against those of others
ALLUDED_TO = 2.5  # in a story, which refers to its past in other words
IN_THE_PERIOD = 3.0  # for the user's words, on top of how little else was said then
DOCUMENT_DECAY = 0.3  # what a passage is worth after one more of the same document from another chat
MOST_OF_A_DOCUMENT = 3  # passages, with those of their frames
SHORT_PASSAGE = 100  # characters. A longer one says enough without the message before it.
ITEM_SHARE, PASSAGE_SHARE = 0.6, 0.5  # of a passage's chance: for one of its items, and for the whole of it
MAY_REFUSE = 0.3
HOUR = 3600


@dataclass(frozen=True)
class Sight:
    """What one request may see of the archive."""

    allowed: Mask  # the passages that it may recall
    sent: Mapping[bytes, int]  # the places of the messages that its client sent
    own: Collection[bytes]  # those, and the ones that the client has trimmed
    aside: Collection[Location]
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


class Recall:
    """One request's search."""

    def __init__(self, state: ScopeState, timeline: Timeline, need: Need, sight: Sight) -> None:
        self._state, self._timeline, self._need, self._sight = state, timeline, need, sight
        self._archive, self._now = state.archive, state.clock()
        self._terms = terms(need.query)

    def candidates(self, meaning: Meaning | None) -> list[Evidence]:
        """The best first."""
        worth, labels = self._state.passage_worth.of(self._state.log), self._need.labels
        query = Query(self._need.query, meaning, labels.lookback, worth, self._prior(worth))
        hits = self._archive.index.search(query, self._sight.allowed)
        scores = {
            passage: score for passage, score in hits[:MOST_CANDIDATES] if score * self._need.chance >= LEAST_CHANCE
        }
        read = (evidence for passage in self._worth_reading(scores) for evidence in self._of_passage(passage, scores))
        found = self._few_of_each_paste(list(self._distinct([*self._listed(), *read])))
        return sorted((e for e in found if e.value >= LEAST_CHANCE), key=lambda evidence: -evidence.value)

    def _worth_reading(self, scores: Mapping[int, float]) -> Iterator[int]:
        """To find a passage's frame takes longer than the whole search, so only those that may find room are read."""
        sight, chance = self._sight, self._need.chance
        in_time = sight.speed * self._state.policy.recall_seconds
        tokens_left = OVERFETCH * max(in_time * chance, TUNING.sure_match)
        most_room = max(OVERFETCH * max(in_time, TUNING.least_recall) * chance, TUNING.sure_match)
        first_recent = len(sight.sent) - 2 * TUNING.recent_turns
        for passage, score in scores.items():
            places = self._archive.in_passage(passage)
            sizes = [len(self._archive.text_at(at).encode(errors="replace")) / BYTES_PER_TOKEN for at in places]
            if score * chance < TUNING.worth_a_second * max(sizes) / sight.speed / 2:
                continue
            comes_whole = places[0].link in sight.own
            if (sum(sizes) if comes_whole else min(sizes)) <= most_room - AROUND_QUOTES:
                yield passage
            if sight.sent.get(places[0].link, -1) < max(first_recent, 0):
                tokens_left -= sum(sizes)
            if tokens_left <= 0:
                return

    def _prior(self, worth: Floats) -> Floats:
        labels = self._need.labels
        prior = worth * np.float32(WHEN_ALL_ARE_ASKED_FOR * labels.all if labels.all >= LIKELY else 0)
        if self._need.chance >= LIKELY and (theirs := self._archive.said_by(words(self._need.query))).any():
            prior += np.where(theirs, NAMED_SPEAKER / 2, -NAMED_SPEAKER / 2)
        if self._need.is_story:
            prior += ALLUDED_TO
        if (then := self._period()) is not None and then.any():
            rarity = math.log(self._sight.allowed.sum() / then.sum())
            prior += then * rarity * max(labels.lookback, LIKELY)
            prior += then * self._archive.index.by_user * IN_THE_PERIOD * labels.lookback
        return prior

    def _period(self) -> Mask | None:
        """The passages of the time that the message names."""
        if self._need.labels.lastchat >= LIKELY and not period_in(self._need.query, self._today):
            return self._archive.last_chat(self._sight.allowed, self._sight.own)
        if not (self._need.by_meaning and (period := period_in(self._need.query, self._today))):
            return None
        first, last = (datetime.combine(edge, time()).timestamp() for edge in (period[0], period[1] + timedelta(1)))
        return self._archive.said_between(first, last) & self._sight.allowed

    @property
    def _today(self) -> date:
        return datetime.fromtimestamp(self._now).date()

    def _listed(self) -> Iterator[Evidence]:
        """Asked for the todos or the plans, all of them are wanted, whatever their words."""
        asked = {"todo": self._need.labels.todos, "plan": self._need.labels.plans}
        timeline = self._timeline
        for item in timeline.view.items.values() if max(asked.values()) >= LIKELY / 2 else ():
            if item.kind in asked and not item.ended:
                value = asked[item.kind] * timeline.value(item)
                frame = timeline.view.frame(item)
                parts = ([item], frame, timeline.view.later(item, *frame))
                own, framing, later = (tuple(self._of_item(part, value) for part in some) for some in parts)
                yield Evidence(own, value, framing, later)

    def _of_passage(self, passage: int, scores: Mapping[int, float]) -> Iterator[Evidence]:
        """What a passage of another chat tells of the user's life can come without the talk around it."""
        if not (places := [at for at in self._archive.in_passage(passage) if not self._is_aside(at)]):
            return
        reading = self._state.readings.of(self._archive.messages[places[0].link], around=places[0].start)
        told = []
        if reading.message.role == "user" and reading.message.link not in self._sight.own:
            unfit = {s.span.start for s in reading.alone if self._binds_only_its_chat(s)}
            places = [at for at in places if at.start not in unfit]
            told = [at for at in places if any(item.kind != "statement" for item in self._items_at(at))]
        whole = Passage(reading, places)
        if not told and scores[passage] < BY_MEANING_ALONE and self._is_far_fetched(whole):
            return
        parts = [(Passage(reading, [at]), ITEM_SHARE if len(places) > 1 else 1) for at in told]
        if len(places) > len(told):
            parts.append((whole, PASSAGE_SHARE if told else 1))
        for part, share in parts:
            if evidence := self._evidence(part, scores[passage] * share, scores):
                yield evidence

    def _evidence(self, passage: Passage, score: float, scores: Mapping[int, float]) -> Evidence | None:
        reading, places = passage.reading, passage.places
        context = self._context(reading, passage.said, scores)
        if context is None:
            return None
        items = [item for at in (*places, *(at for at, _ in context)) for item in self._items_at(at)]
        return Evidence(
            tuple(self._quote(reading, at, score) for at in places),
            score * self._need.chance,
            tuple(self._quote(its_reading, at, score) for at, its_reading in context if at not in places),
            tuple(self._of_item(later, score) for later in self._timeline.view.later(*items)),
        )

    def _is_far_fetched(self, passage: Passage) -> bool:
        """Other chats always hold some request or reply that is a little like the message."""
        message, said = passage.reading.message, passage.said.values()
        if message.link in self._sight.own or self._need.labels.lookback >= LIKELY:
            return False
        is_told = message.role == "user" and all(max(s.labels.ask, s.labels.rule) < LIKELY / 2 for s in said)
        shared = self._terms & {term for at in passage.places for term in terms(self._archive.text_at(at))}
        return not is_told and len(shared) < 2

    def _binds_only_its_chat(self, statement: Statement) -> bool:
        """The model would obey it here too. A message that asks about it gets it all the same."""
        labels, need = statement.labels, self._need
        is_asked_for = need.labels.lookback >= LIKELY or len(statement.terms & self._terms) > 1
        reaches_further = max(labels.standing, labels.life) >= LIKELY
        return labels.rule >= LIKELY and not reaches_further and not is_asked_for

    def _context(
        self, reading: Reading, said: Mapping[int, Statement], scores: Mapping[int, float]
    ) -> list[tuple[Location, Reading]] | None:
        """The frame of a passage, and the answer if it is a question. None if it is no evidence of anything."""
        statements, message = list(said.values()), reading.message
        if message.role == "assistant" and statements and all(map(_is_empty_reply, statements)):
            return None
        if statements and all(map(_is_greeting, statements)):
            return None
        if message.role == "user" and _was_refused(reading) and all(s.labels.life < LIKELY for s in statements):
            return None
        is_short = sum(len(statement.text) for statement in statements) <= SHORT_PASSAGE
        parts = [
            (its_message, part)
            for at in said
            for its_message, part in reading.frame(at, reading.alone)
            if is_short or its_message is message or part.labels.retracts >= LIKELY
        ]
        context = [Location(its_message.link, *part.span[:2]) for its_message, part in parts]
        if statements and all(map(_only_asks, statements)) and statements[-1].span.voice == "own":
            if not (answer := self._answer(reading, scores)):
                return None
            context += answer
        elif statements and statements[-1].is_question and (reply := reading.message_at("reply")):
            opening = reading.context("reply")[:1]
            context += (Location(reply.link, *s.span[:2]) for s in opening if s.labels.answer >= MAY_LEAN)
        messages = self._archive.messages
        return [(at, self._state.readings.of(messages[at.link], at.start)) for at in context if self._may_see(at)]

    def _answer(self, question: Reading, scores: Mapping[int, float]) -> list[Location]:
        """Of the reply to a question, the passage that suits the query best."""
        if not (reply := question.beside("reply")):
            return []
        telling = [statement for statement in reply.alone if not (_is_empty_reply(statement) or statement.is_question)]
        if not telling or _was_refused(question):
            return []
        passages = [self._archive.passage_at(Location(reply.message.link, *s.span[:2])) for s in telling]
        best = max(passages, key=lambda passage: scores.get(passage, 0))
        return [at for at in self._archive.in_passage(best) if self._may_see(at)]

    def _distinct(self, found: Iterable[Evidence]) -> Iterator[Evidence]:
        """The same thing comes once, by its best saying."""
        seen = set[object]()
        for evidence in sorted(found, key=lambda evidence: (-evidence.value, -evidence.quotes[0].order[0])):
            wording = (evidence.quotes[0].name, *words(" ".join(quote.text for quote in evidence.whole)))
            sayings = {wording, *self._sayings(evidence)}
            if seen.isdisjoint(sayings):
                seen |= sayings
                yield evidence

    def _few_of_each_paste(self, found: Sequence[Evidence]) -> Iterator[Evidence]:
        """A document from another chat does not flood this one. What the user told beside it is no part of it."""
        firsts = (evidence.quotes[0] for evidence in found)
        shown = {quote.message: 0 for quote in firsts if quote.speaker == "document" and quote.at is None}
        for evidence in found:
            first = evidence.quotes[0]
            item = self._timeline.view.get(first.id)
            if first.message not in shown or (item and item.worth >= LIKELY):
                yield evidence
                continue
            before = shown[first.message]
            shown[first.message] += 1 + sum(quote.speaker == "document" for quote in evidence.frame)
            if not before or shown[first.message] <= MOST_OF_A_DOCUMENT:
                yield replace(evidence, value=evidence.value * DOCUMENT_DECAY**before)

    def _sayings(self, evidence: Evidence) -> Iterator[str]:
        """Where it is one item that was said more than once, the ids of its sayings."""
        view = self._timeline.view
        if len(evidence.quotes) == 1 and (item := view.get(evidence.quotes[0].id)):
            yield from (saying.id for saying in view.sayings(item))

    def _quote(self, reading: Reading, at: Location, score: float) -> Quote:
        message, archive = reading.message, self._archive
        secrets, is_sent = archive.secrets, at.link in self._sight.sent
        text = secrets.originals.get(at.link, message.text) if secrets and is_sent else message.text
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

    def _of_item(self, item: Item, score: float) -> Quote:
        message = self._archive.messages.get(item.message or b"")
        quote = self._timeline.as_recalled(item, score)
        return replace(quote, at=self._sight.sent.get(message.link), hour=self._hour(message)) if message else quote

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

    def _may_see(self, at: Location) -> bool:
        passage = self._archive.passage_at(at)
        return passage != NONE and bool(self._sight.allowed[passage]) and not self._is_aside(at)

    def _is_aside(self, at: Location) -> bool:
        return any(map(at.overlaps, self._sight.aside))


def _only_asks(statement: Statement) -> bool:
    labels = statement.labels
    return (statement.is_question or labels.ask >= LIKELY) and max(labels.life, labels.rule) < LIKELY / 2


def _is_greeting(statement: Statement) -> bool:
    return statement.labels.chatter >= 0.9 and len(statement.terms) <= 2


def _was_refused(request: Reading) -> bool:
    return any(statement.labels.unable >= MAY_REFUSE for statement in request.context("reply")[:2])


def _is_empty_reply(statement: Statement) -> bool:
    """An "OK." tells nothing. Nor does a refusal, and before the same request it would only be copied."""
    return statement.labels.unable >= MAY_REFUSE or not statement.terms
