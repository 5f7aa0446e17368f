"""A search of one scope. What holds the query's very letters comes first, then what has all its words in some form.

The rest is only related: it shares a word, or the meaning.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from enum import IntEnum
from itertools import groupby, islice

import numpy as np

from windowseat.conversation import Json
from windowseat.language.composed import composed, composed_with_places
from windowseat.language.folding import folded
from windowseat.language.words import WORD, keywords, query_terms
from windowseat.memory import views
from windowseat.memory.archive import Archive
from windowseat.memory.aside import places_set_aside, with_text
from windowseat.memory.state import ScopeState
from windowseat.recall.index import Query
from windowseat.recall.vectors import QueryVector
from windowseat.store import Item, Location

LEAST_SCORE = 0.006  # of a passage that is only related


class Rank(IntEnum):
    WHOLE_WORDS = 0
    LETTERS = 1  # as of a word that is half typed
    STEMS = 2
    RELATED = 3


class Wanted:
    """A query, which matches in any case, and with or without accents."""

    def __init__(self, query: str) -> None:
        self.text, self.terms = query, query_terms(query)
        self._stems = frozenset[str]().union(*self.terms)
        letters = r"\s+".join(map(re.escape, folded(composed(query)).split()))
        self._patterns = {
            Rank.WHOLE_WORDS: re.compile(rf"(?<!\w){letters}(?!\w)"),
            Rank.LETTERS: re.compile(letters),
        }

    def spans(self, text: str, rank: Rank = Rank.LETTERS) -> list[tuple[int, int]]:
        read, places = composed_with_places(text)
        return [(places[found.start()], places[found.end()]) for found in self._patterns[rank].finditer(folded(read))]

    def rank(self, text: str) -> Rank:
        for rank in self._patterns:
            if self.spans(text, rank):
                return rank
        held = keywords(text)
        return Rank.STEMS if self.terms and all(forms & held for forms in self.terms) else Rank.RELATED

    def touches(self, text: str) -> bool:
        """Whether it matches, or shares a word."""
        return bool(self.spans(text) or self._stems & keywords(text))

    def marks(self, text: str) -> list[str]:
        """The parts of a text that speak for it."""
        literal = [text[start:stop] for start, stop in self.spans(text)]
        return literal or [word for word in WORD.findall(text) if self._stems & keywords(word)]


def search(state: ScopeState, query: str, meaning: QueryVector | None, limit: int) -> list[Json]:
    """For programs and models, so nothing that is set aside or was edited away. A fact is found as its message too."""
    wanted = Wanted(query)
    current, view = state.current()
    aside = places_set_aside(state, state.log)
    messages = state.archive.messages
    listed = (i for i in current if view.kind_of(i) in ("pin", "fact", "relationship") or i.message not in messages)
    items = [item for item in listed if wanted.touches(item.text)]
    hits = [(wanted.rank(item.text), views.as_listed(item, view)) for item in items]
    for at in _places(state, wanted, meaning, limit, {*state.unanswered, *state.archive.abandoned}, aside):
        if not any(map(at.overlaps, aside)):
            hit = views.of_statement(messages[at.link], at)
            hits.append((wanted.rank(hit["text"]), hit))
    hits.sort(key=lambda ranked: ranked[0])
    return [hit | {"related": rank == Rank.RELATED} for rank, hit in hits[:limit]]


def search_all(state: ScopeState, query: str, meaning: QueryVector | None, limit: int) -> list[Json]:
    """For the owner: all that is stored, and each statement once, as the entry that shows it if there is one."""
    wanted = Wanted(query)
    log = state.sync()
    view, messages = state.timeline().view, state.archive.messages
    entries = {item: [item, *view.frame(item), *view.history(item)] for item in view.current()}
    entries |= {item: [with_text(state, item)] for item in log.set_aside()}
    entry_at = {part.location: item for item, parts in entries.items() for part in parts if part.location}
    texts: dict[Item | Location, str] = {item: "\n".join(part.text for part in entries[item]) for item in entries}
    found = [entry for entry, text in texts.items() if wanted.touches(text)]
    for at in _places(state, wanted, meaning, limit, state.unanswered, entry_at):
        found.append(entry_at.get(at, at))
        if at not in entry_at:
            texts[at] = state.archive.text_at(at)
    ranks = {one: wanted.rank(texts[one]) for one in found}

    def shown(one: Item | Location) -> Json:
        how = {"rank": ranks[one], "marks": sorted(set(wanted.marks(texts[one])))}
        if isinstance(one, Location):
            return (
                views.of_statement(messages[one.link], one)
                | how
                | {"is_abandoned": one.link in state.archive.abandoned}
            )
        return views.as_listed(entries[one][0], view) | how | {"is_set_aside": one.ended == "set_aside"}

    return list(map(shown, sorted(ranks, key=ranks.__getitem__)[:limit]))


def _places(
    state: ScopeState,
    wanted: Wanted,
    meaning: QueryVector | None,
    limit: int,
    hidden: Collection[bytes],
    apart: Collection[Location],
) -> list[Location]:
    """The best passages, and then the latest matches that lie in none of them. Each of `apart` comes by itself."""
    archive = state.archive
    found: list[Location] = []
    apart_in = _by_message(apart)
    worth = state.passage_worth.of(state.log)
    allowed = archive.within(hidden)
    for passage, score in archive.index.search(Query(wanted.text, meaning, 0, worth, np.zeros_like(worth)), allowed):
        statements = archive.in_passage(passage)
        for other, run in groupby(statements, lambda at: next(filter(at.overlaps, apart_in[at.link]), None)):
            at = other or _joined(list(run))
            if score >= LEAST_SCORE or wanted.rank(archive.text_at(at)) != Rank.RELATED:
                found.append(at)
    covered = _by_message([*apart, *found])

    def is_new(at: Location) -> bool:
        return at.link not in hidden and not any(other.covers(at) for other in covered[at.link])

    for matches in _matches(archive, wanted):
        for at in islice(filter(is_new, matches), limit):
            found.append(_joined([other for other in archive.statements_of(at.link) if other.overlaps(at)] or [at]))
            covered[at.link].append(found[-1])
    return found


def _by_message(places: Collection[Location]) -> dict[bytes, list[Location]]:
    grouped = defaultdict(list)
    for at in places:
        grouped[at.link].append(at)
    return grouped


def _matches(archive: Archive, wanted: Wanted) -> Iterator[Iterator[Location]]:
    """For each rank, the latest first. The index knows no stop word, no part of a word, and only so many passages."""
    holding = [message for message in reversed(archive.messages.values()) if wanted.spans(message.text)]
    for rank in (Rank.WHOLE_WORDS, Rank.LETTERS):
        yield (Location(message.link, *span) for message in holding for span in wanted.spans(message.text, rank))
    rarest = min(map(archive.holding, wanted.terms), key=len, default=[])
    yield (at for at in reversed(rarest) if wanted.rank(archive.text_at(at)) == Rank.STEMS)


def _joined(run: list[Location]) -> Location:
    return run[0]._replace(stop=run[-1].stop)
