"""Cuts a message that is larger than the window down to its question, and the passages that the question needs."""

import math
import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from windowseat.conversation import Message, Text
from windowseat.language.elements import after_elements
from windowseat.language.sentences import Range, sentence_ranges
from windowseat.language.stems import language_of
from windowseat.language.words import keywords, query_terms, words
from windowseat.packing import Candidate, Tier, pack
from windowseat.tokens import Count

GAP = "\n[…]\n"
OWN_WORDS = 600  # characters at either end, in a paragraph of their own
STEM = 5  # letters, by which words match where no stemmer knows their language
NEIGHBOURS = {-2: 0.2, -1: 0.45, 1: 0.45, 2: 0.2}  # what a sentence's matches are worth to those around it
EARLIER_QUESTION = 0.4  # and what a match with the question before is worth
SOURCE_TAG = re.compile(r"<source\b[^<>]*>|</source>")
PARAGRAPH = re.compile(r"\n\s*\n")


def documents_in(message: Message) -> Text | None:
    """What a front end put before the user's words: its instructions, and each document in a `<source>`."""
    pasted = (part for part in message.parts if isinstance(part, Text) and part.pasted)
    return next((part for part in pasted if SOURCE_TAG.search(part.text)), None)


def excerpted(message: Message, before: str, limit: int, count: Count) -> Message:
    """`before` is the user's previous message, since attached documents also come with "And the other one?"."""
    text = "".join(part.text for part in message.parts if isinstance(part, Text) and not part.aside)
    if not (documents := documents_in(message)) or count(message.own_text) > limit // 2:
        return message.with_text(excerpt(text, limit, count))
    end = text.index(documents.text) + len(documents.text)
    frame = _frame(text, end)
    if sum(count(text[slice(*span)]) for span in frame) > limit * 2 // 3:  # as with dozens of sources
        frame = [(end, len(text))]
    bodies = [(start, stop) for (_, start), (stop, _) in pairwise([(0, 0), *frame])]
    sentences = sorted([*frame, *(span for body in bodies for span in sentence_ranges(text, *body))])
    whole = {at for at, span in enumerate(sentences) if span in frame}
    questions = {after_elements(before): EARLIER_QUESTION, after_elements(message.own_text): 1.0}
    return message.with_text(_cut(text, sentences, whole, questions, limit, count))


def excerpt(text: str, limit: int, count: Count) -> str:
    """Verbatim and in order, with a mark for each gap. The user's own words stay whole, even beyond `limit`."""
    sentences = list(sentence_ranges(text, 0, len(text)))
    own = _own(text, sentences)
    question = " ".join(text[slice(*sentences[at])] for at in sorted(own))
    return _cut(text, sentences, own, {question: 1.0}, limit, count)


def _frame(text: str, end: int) -> list[Range]:
    """All but the documents' own text. The model needs the instructions and the tags to cite a source."""
    tags = [tag.span() for tag in SOURCE_TAG.finditer(text, text.find("<context>", 0, end) + 1, end)]
    return [(0, tags[0][1]), *tags[1:-1], (tags[-1][0], len(text))] if tags[1:] else [(end, len(text))]


def _cut(
    text: str, sentences: list[Range], whole: set[int], questions: dict[str, float], limit: int, count: Count
) -> str:
    scores = _scores(text, sentences, whole, questions)

    def joined(chosen: Sequence[int]) -> str:
        runs = [
            [at for _, at in run] for _, run in groupby(enumerate(sorted(chosen)), lambda entry: entry[1] - entry[0])
        ]
        edges = [""] * (runs[0][0] > 0), [""] * (runs[-1][-1] < len(sentences) - 1)
        return GAP.join([*edges[0], *(text[sentences[run[0]][0] : sentences[run[-1]][1]] for run in runs), *edges[1]])

    candidates, offered = [], 0
    for at in sorted(range(len(sentences)), key=lambda at: (at not in whole, -scores[at])):
        if at not in whole and offered > limit * 1.5:  # a long text's other sentences need not be counted
            break
        tokens = count(text[slice(*sentences[at])]) + 1
        candidates.append(Candidate(at, tokens, scores[at], Tier.REQUIRED if at in whole else Tier.USEFUL))
        offered += tokens if tokens <= limit else 0
    chosen = pack(candidates, limit, size=lambda some: count(joined(some)) if some else 0)
    return joined([candidate.source for candidate in chosen]) if chosen else text


def _own(text: str, sentences: list[Range]) -> set[int]:
    """The user's words stand before what they paste, or after it. Where neither stands apart, they are the last."""
    breaks = [found.start() for found in PARAGRAPH.finditer(text.strip())] or [
        text.find("\n"),
        text.rstrip().rfind("\n"),
    ]
    opening = breaks[0] if 0 < breaks[0] <= OWN_WORDS else 0
    closing = breaks[-1] if breaks[-1] > 0 and len(text) - breaks[-1] <= OWN_WORDS else len(text)
    ends = [{at for at, (start, _) in enumerate(sentences) if start < opening}]
    ends.append({at for at, (start, _) in enumerate(sentences) if start > closing})
    asking = [end for end in ends if any(text[sentences[at][1] - 1] in "?？؟:：" for at in end)]
    return set().union(*(asking or ends)) or set(range(len(sentences))[-2:])


def _scores(text: str, sentences: list[Range], whole: set[int], questions: dict[str, float]) -> list[float]:
    """By the questions' rare words. With no match, as for "Sum this up", the text's beginning wins."""
    language = language_of(words(text[:4000])) or "english"
    held = [keywords(text[start:stop], language) for start, stop in sentences]
    held = [set() if at in whole else found | {keyword[:STEM] for keyword in found} for at, found in enumerate(held)]
    scores = [-at / len(sentences) / 100 for at in range(len(sentences))]
    for forms, weight in ((forms, w) for question, w in questions.items() for forms in query_terms(question)[:200]):
        wanted = forms | {form[:STEM] for form in forms}
        holders = [at for at, found in enumerate(held) if not wanted.isdisjoint(found)]
        shares = {at + step: 0.0 for at in holders for step in NEIGHBOURS}
        for at in holders:
            shares |= {at + step: max(shares[at + step], share) for step, share in NEIGHBOURS.items()}
        for at, share in (shares | dict.fromkeys(holders, 1.0)).items():
            if 0 <= at < len(scores):
                scores[at] += weight * share * math.log(1 + len(sentences) / len(holders)) ** 1.5
    return scores
