"""A user's profile: what probably holds now, arranged for a person to read.

The arrangement is a guess by the reader's labels. It decides where an entry stands in a list, and reaches no prompt.
"""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from windowseat.conversation import Json
from windowseat.language.stems import language_of
from windowseat.language.words import WORD, terms, words
from windowseat.memory import views
from windowseat.memory.log import INSTRUCTION, View
from windowseat.memory.state import ScopeState
from windowseat.statements import Reader
from windowseat.statements.statement import LIKELY
from windowseat.store import Item

HEADINGS = {
    "Basics": ("name", "age", "birthday", "origin"),
    "Home and contact": ("home", "address", "phone", "email"),
    "Family and friends": ("partner", "family"),
    "Work and study": ("job", "employer"),
    "Health and diet": ("allergy", "health", "diet"),
    "Likes and habits": ("taste", "habit"),
    "Things": ("car", "tool"),
    "How to answer": (INSTRUCTION,),
    "Other": ("other",),
}
HEADING_OF = {topic: heading for heading, topics in HEADINGS.items() for topic in topics}
NAMING = ("name", "partner", "family")  # the topics in which a capitalised word is somebody's name
OTHERS = "others"
# Dictated text has no apostrophes.
CONTRACTION = re.compile(r"(?:i|you|he|she|it|we|they|who|that|there|here)(?:s|m|re|ve|ll|d)")
COMING = 30 * 24 * 3600  # seconds. A plan that was told longer ago may have passed.


class Person(NamedTuple):
    """Whom a fact is about. `word` is what the speaker calls them, such as "sister", or empty for the speaker."""

    speaker: str
    word: str = ""
    name: str = ""

    @property
    def title(self) -> str:
        known_as = f"{self.name} ({self.word})" if self.name else self.word.capitalize()
        return " › ".join(filter(None, [self.speaker, known_as])) or "You"


def profile(state: ScopeState) -> Json:
    """`people` has each person's `title` and `topics`, and each topic its `title` and `facts`. The rest are lists."""
    items, view = state.current()
    by_kind: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        by_kind[view.kind_of(item)].append(item)

    def newest_first(items: list[Item]) -> list[Json]:
        return [views.as_listed(item, view) for item in reversed(items)]

    lately = state.clock() - COMING
    return {
        "pins": newest_first(by_kind["pin"]),
        "todos": newest_first(by_kind["todo"]),
        "plans": newest_first([plan for plan in by_kind["plan"] if plan.time >= lately]),
        "people": _people(state, view, by_kind["fact"]),
        "relationship": newest_first(by_kind["relationship"]),
        "older_plans": newest_first([plan for plan in by_kind["plan"] if plan.time < lately]),
        "news": newest_first(by_kind["news"]),
    }


def _people(state: ScopeState, view: View, facts: list[Item]) -> list[Json]:
    guesses = [_person(state, view, fact) for fact in facts]
    names = {(one.speaker, one.name) for one in guesses if one.name}
    guesses = [_by_name(guess, fact, names) for fact, guess in zip(facts, guesses, strict=True)]
    known = {(one.speaker, word) for one in guesses for word in (one.word, one.name.lower())}
    guesses = [_without_s(state.reader, guess, fact.text, known) for fact, guess in zip(facts, guesses, strict=True)]
    counts = Counter(guesses)
    grouped = defaultdict[Person, dict[str, list[Json]]](lambda: {heading: [] for heading in HEADINGS})
    for fact, guess in zip(facts, guesses, strict=True):
        slots = (item.slot for item in (fact, *reversed(view.history(fact))))
        heading = HEADING_OF.get(next(filter(None, slots), ""), "Other")
        grouped[_recognised(state.reader, guess, counts)][heading].append(views.as_listed(fact, view))
    people = sorted(grouped, key=lambda person: (person.speaker, bool(person.word), person.word == OTHERS))
    return [
        {"title": person.title, "topics": [{"title": t, "facts": held} for t, held in grouped[person].items() if held]}
        for person in people
    ]


def _person(state: ScopeState, view: View, fact: Item) -> Person:
    """A change is about the same person as what it changes, and "She is vegan" about the one in its frame."""
    first = next(item for item in (*view.history(fact), fact) if not item.ended)
    if state.linker.statement(view.log, first).labels.third < LIKELY:
        return Person(fact.name)
    candidates = []
    for item in (first, *view.frame(first)):
        statement = state.linker.statement(view.log, item)
        alone = state.reader.read_one(item.text)  # by its words, since its vector includes its frame
        if alone.labels.dependent < LIKELY and statement.terms:
            text = item.text.removeprefix(f"{item.name}: ")
            person = Person(fact.name, *_subject(state.reader, text, statement.topic in NAMING))
            if not CONTRACTION.fullmatch(person.word):
                candidates.append(person)
    return max(candidates, key=lambda one: _is_known(state.reader, one.word), default=Person(fact.name, OTHERS))


def _by_name(guess: Person, fact: Item, names: set[tuple[str, str]]) -> Person:
    """What opens with the name of one of the speaker's people is about them, whatever the reader guessed."""
    opening = WORD.search(fact.text.removeprefix(f"{fact.name}: "))
    if guess.word or not opening or (fact.name, opening[0]) not in names:
        return guess
    return Person(fact.name, opening[0].lower())


def _is_known(reader: Reader, word: str) -> bool:
    """Whether it is a name, or a word for a person."""
    return bool(terms(word, "english") & reader.weights.person_terms) or reader.is_name(word)


def _subject(reader: Reader, text: str, is_naming: bool) -> tuple[str, str]:
    """The word with which a statement opens, and the name after it: "son" and "Leo" in "My son Leo is 7"."""
    language = language_of(words(text)) or "english"
    found = WORD.findall(text)
    first = next((at for at, word in enumerate(found) if terms(word, language)), 0)
    opening = [found[first], *(word for word in found[first + 1 : first + 2] if not word.istitle())]
    of_people = [word for word in opening if terms(word, language) & reader.weights.person_terms]
    # Of "younger sister", the one without which the statement reads least like one about somebody else
    word = min(of_people, key=lambda word: reader.read_one(text.replace(word, "", 1)).labels.third, default=opening[0])
    following = found[found.index(word) + 1 :][: 3 if is_naming else 1]
    return word.lower(), next((name for name in following if name.istitle() and len(name) > 1), "")


def _without_s(reader: Reader, guess: Person, text: str, known: set[tuple[str, str]]) -> Person:
    """The "mams" of "mams got a cold" is "mam's". But "parents" is a word, and "Jonas lives here" has its verb."""
    bare = guess.word.removesuffix("s")
    if not bare or guess.word == OTHERS or re.search(rf"\b{guess.word} (?:\w+s|are|were|have)\b", text.lower()):
        return guess
    is_persons = guess.word not in reader.weights.common_words and terms(bare, "english") & reader.weights.person_terms
    return guess._replace(word=bare) if is_persons or (guess.speaker, bare) in known else guess


def _recognised(reader: Reader, guess: Person, counts: Counter[Person]) -> Person:
    """Both "Leo" and "my son" are the Leo of "my son Leo", unless there are two sons. A doubtful word heads nothing."""
    if guess.name or not guess.word:
        return guess
    named = (one for one in counts if one.name and one.speaker == guess.speaker)
    alike = [one for one in named if guess.word in (one.word, one.name.lower())]
    if len(alike) == 1:
        return alike[0]
    is_pronoun = not terms(guess.word, "english")
    is_known = _is_known(reader, guess.word)
    return guess if not is_pronoun and (is_known or counts[guess] > 1) else Person(guess.speaker, OTHERS)
