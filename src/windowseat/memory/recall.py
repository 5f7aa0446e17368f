"""Searches a scope's memory for what one message needs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta

import numpy as np

from windowseat.evidence import Evidence
from windowseat.language.periods import period_in
from windowseat.language.words import words
from windowseat.memory.passages import Quoter, Sight
from windowseat.memory.state import ScopeState
from windowseat.memory.timeline import Timeline
from windowseat.recall.index import Query
from windowseat.recall.need import Need
from windowseat.recall.vectors import Mask, QueryVector
from windowseat.statements.networks import Floats
from windowseat.statements.statement import LIKELY
from windowseat.tuning import TUNING

MOST_CANDIDATES = 180
FEW_CANDIDATES = 3  # for a message that hardly needs the past
OVERFETCH = 3.0  # times the text that a reply would wait for, since frames add to it and the prompt has some already
BYTES_PER_TOKEN = 4
AROUND_QUOTES = 40  # tokens at least, for the tags, the title and the dates
LEAST_CHANCE = 0.005
# What speaks for a passage apart from its words, as log-odds:
WHEN_ALL_ARE_ASKED_FOR = 1.0  # if it tells of the user's life
NAMED_SPEAKER = 1.5  # for the words of somebody whom the question names, against those of others
ALLUDED_TO = 2.5  # in a story, which refers to its past in other words
IN_THE_PERIOD = 3.0  # for the user's words, on top of how little else was said then
MOST_OF_A_PERIOD = 4  # passages that are expected to help
DOCUMENT_DECAY = 0.3  # what a passage is worth after one more of the same document from another chat
MOST_OF_A_DOCUMENT = 3  # passages, with those of their frames


class Recall:
    """One request's search."""

    def __init__(self, state: ScopeState, timeline: Timeline, need: Need, sight: Sight) -> None:
        self._state, self._timeline, self._need, self._sight = state, timeline, need, sight
        self._archive, self._today = state.archive, date.fromtimestamp(state.clock())

    def candidates(self, meaning: QueryVector | None) -> list[Evidence]:
        """The best first."""
        worth, labels = self._state.passage_worth.of(self._state.log), self._need.labels
        in_period = self._period()
        query = Query(self._need.query, meaning, labels.lookback, worth, self._prior(worth, in_period))
        hits = self._archive.index.search(query, self._sight.allowed)
        if in_period is not None:
            hits = _with_few_from(in_period, hits)
        best = hits[: MOST_CANDIDATES if self._need.by_meaning else FEW_CANDIDATES]
        scores = {passage: score for passage, score in best if score * self._need.chance >= LEAST_CHANCE}
        quoter = Quoter(self._state, self._timeline, self._need, self._sight, scores)
        quoted = (evidence for passage in self._worth_quoting(scores) for evidence in quoter.of_passage(passage))
        found = self._few_of_each_paste(list(self._distinct([*self._listed(quoter), *quoted])))
        return sorted((e for e in found if e.value >= LEAST_CHANCE), key=lambda evidence: -evidence.value)

    def _worth_quoting(self, best_first: Iterable[int]) -> Iterator[int]:
        """To find a passage's frame takes longer than the whole search, so only those that may find room get one."""
        sight = self._sight
        in_time = max(sight.speed * self._state.policy.recall_seconds, TUNING.least_recall) * self._need.chance
        longest = max(OVERFETCH * in_time, TUNING.plain_recall) - AROUND_QUOTES
        tokens_left = OVERFETCH * max(in_time, TUNING.plain_recall)
        first_recent = max(len(sight.sent) - 2 * TUNING.recent_turns, 0)
        for passage in best_first:
            places = self._archive.in_passage(passage)
            sizes = [len(self._archive.text_at(at).encode(errors="replace")) / BYTES_PER_TOKEN for at in places]
            comes_whole = places[0].link in sight.own
            is_recent = sight.sent.get(places[0].link, -1) >= first_recent  # and so most likely in the prompt already
            if (sum(sizes) if comes_whole else min(sizes)) <= longest and (self._need.by_meaning or not is_recent):
                yield passage
            if not is_recent:
                tokens_left -= sum(sizes)
            if tokens_left <= 0:
                return

    def _prior(self, worth: Floats, in_period: Mask | None) -> Floats:
        labels = self._need.labels
        prior = worth * np.float32(WHEN_ALL_ARE_ASKED_FOR * labels.all if labels.all >= LIKELY else 0)
        if self._need.chance >= LIKELY and (theirs := self._archive.said_by(words(self._need.query))).any():
            prior += np.where(theirs, NAMED_SPEAKER / 2, -NAMED_SPEAKER / 2)
        if self._need.is_story:
            prior += ALLUDED_TO
        if in_period is not None and in_period.any():
            rarity = math.log(self._sight.allowed.sum() / in_period.sum())
            prior[in_period] += rarity * max(labels.lookback, LIKELY)
            prior[in_period] += self._archive.index.by_user[in_period] * IN_THE_PERIOD * labels.lookback
        return prior

    def _period(self) -> Mask | None:
        """The passages of the time that the message names."""
        if self._need.labels.lastchat >= LIKELY and not period_in(self._need.query, self._today):
            return self._archive.last_chat(self._sight.allowed, self._sight.own)
        if not (self._need.by_meaning and (period := period_in(self._need.query, self._today))):
            return None
        first, last = (datetime.combine(edge, time()).timestamp() for edge in (period[0], period[1] + timedelta(1)))
        return self._archive.said_between(first, last) & self._sight.allowed

    def _listed(self, quoter: Quoter) -> Iterator[Evidence]:
        """Asked for the todos or the plans, all of them are wanted, whatever their words."""
        asked = {"todo": self._need.labels.todos, "plan": self._need.labels.plans}
        if max(asked.values()) < LIKELY / 2:
            return
        for item in self._timeline.view.items.values():
            if item.kind in asked and not item.ended:
                yield quoter.of_item(item, asked[item.kind] * self._timeline.value(item))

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
        if len(evidence.quotes) == 1 and (item := self._timeline.view.get(evidence.quotes[0].id)):
            yield from (saying.id for saying in self._timeline.sayings(item))


def _with_few_from(period: Mask, hits: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """Not all that was said at a time can help. Its odds fall until few do, so a sure match of another day stays."""
    scores = dict(hits)
    inside = [passage for passage in scores if period[passage]]
    chances = np.array([scores[passage] for passage in inside]).clip(max=0.9999)
    while chances.sum() > MOST_OF_A_PERIOD:
        chances /= 2 - chances  # halves the odds
    scores |= zip(inside, chances.tolist(), strict=True)
    return sorted(scores.items(), key=lambda hit: -hit[1])
