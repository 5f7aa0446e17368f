"""Cuts a message that is larger than the window down to its question, and the passages that the question needs."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from windowseat.conversation import Message, Text
from windowseat.fitting.focus import rarity
from windowseat.language.elements import after_elements
from windowseat.language.sentences import Range, sentence_ranges, trimmed
from windowseat.language.stems import language_of
from windowseat.language.words import keywords, query_terms, words
from windowseat.packing import Candidate, Priority, pack
from windowseat.tokens import Count

NOTICE = "(This text is too long to show whole. You see only part of it. If the request needs the rest, say so.)\n\n"
GAP = "\n[…]\n"
OWN_WORDS = 600  # characters at either end of a text, which may be the user's own
STEM = 5  # letters, by which words match where no stemmer knows their language
MOST_TERMS = 200  # of a question
NEARBY = {-2: 0.2, 2: 0.2, -1: 0.45, 1: 0.45, 0: 1.0}  # what a match is worth to its sentence and those around it
EARLIER_QUESTION = 0.4  # and what a match with the question before is worth
SOURCE_TAG = re.compile(r"<source\b[^<>]*>|</source>")
PARAGRAPH, LINE, COLON = re.compile(r"\n\s*\n"), re.compile(r"\n"), re.compile(r"(?<=:)\s|(?<=：)")


def documents_in(message: Message) -> Text | None:
    """What a front end put before the user's words: its instructions, and each document in a `<source>`."""
    pasted = (part for part in message.parts if isinstance(part, Text) and part.pasted)
    return next((part for part in pasted if SOURCE_TAG.search(part.text)), None)


def excerpted(message: Message, before: str, limit: int, count: Count) -> Message:
    """Verbatim and in order, with a mark for each gap. The user's own words stay whole, even beyond `limit`.

    `before` is the user's previous message, since attached documents also come with "And the other one?".
    """
    text = "".join(part.text for part in message.parts if isinstance(part, Text) and not part.aside)
    documents = documents_in(message)
    if documents and count(message.own_text) <= limit // 2:
        frame = _frame(text, text.index(documents.text) + len(documents.text), limit * 2 // 3, count)
        bodies = [(start, stop) for (_, start), (stop, _) in pairwise([(0, 0), *frame])]
        sentences = sorted([*frame, *(span for body in bodies for span in sentence_ranges(text, *body))])
        whole = {at for at, span in enumerate(sentences) if span in frame}
        questions = {after_elements(before): EARLIER_QUESTION, after_elements(message.own_text): 1.0}
    else:
        sentences = list(sentence_ranges(text, 0, len(text)))
        whole = _own(text, sentences)
        questions = {" ".join(text[slice(*sentences[at])] for at in sorted(whole)): 1.0}
    scores = _scores(text, sentences, whole, questions)
    return message.with_text(NOTICE + _cut(text, sentences, whole, scores, limit - count(NOTICE), count))


def ends(text: str) -> tuple[list[Range], list[Range]]:
    """Where a user's own words may stand: a text's first sentence, line and paragraph, and its last, if short."""
    start, stop = trimmed(text, 0, len(text))
    head, tail = min(start + OWN_WORDS, stop), max(stop - OWN_WORDS, start)
    stops = [span[1] for span in sentence_ranges(text, start, head)][:1]
    stops += [found.start() for mark in (COLON, LINE, PARAGRAPH) if (found := mark.search(text, start, head))]
    starts = [span[0] for span in sentence_ranges(text, tail, stop)][-1:]
    for mark in (LINE, PARAGRAPH):
        starts += [found.end() for found in mark.finditer(text, tail, stop)][-1:]
    return [trimmed(text, start, at) for at in stops], [trimmed(text, at, stop) for at in starts]


def _own(text: str, sentences: list[Range]) -> set[int]:
    """The sentences at the end that asks, or else at both ends. The last two may be a question and "Be brief."."""
    openings, closings = ends(text)
    opening = {at for at, (start, _) in enumerate(sentences) if any(start < stop for _, stop in openings)}
    closing = {at for at, (_, stop) in enumerate(sentences) if any(stop > start for start, _ in closings)}
    asking = [end for end in (opening, closing) if any(text[sentences[at][1] - 1] in "?？؟:：" for at in end)]
    if closing in asking:
        return set().union(*asking)
    return opening | closing | set(range(len(sentences))[-2:])


def _frame(text: str, end: int, limit: int, count: Count) -> list[Range]:
    """All but the documents' own text, which reaches to `end`. The model needs the tags to cite a source."""
    tags = [tag.span() for tag in SOURCE_TAG.finditer(text, text.find("<context>", 0, end) + 1, end)]
    if len(tags) > 1:
        frame = [(0, tags[0][1]), *tags[1:-1], (tags[-1][0], len(text))]
        if sum(count(text[start:stop]) for start, stop in frame) <= limit:  # which dozens of sources are not
            return frame
    return [(end, len(text))]


def _cut(text: str, sentences: list[Range], whole: set[int], scores: list[float], limit: int, count: Count) -> str:
    """The sentences that must stay `whole`, and the best of the others."""
    candidates = []
    offered = 0
    for at in sorted(range(len(sentences)), key=lambda at: (at not in whole, -scores[at])):
        if at not in whole and offered > limit * 1.5:  # a long text's other sentences need not be counted
            break
        tokens = count(text[slice(*sentences[at])]) + 1
        candidates.append(Candidate(at, tokens, scores[at], Priority.REQUIRED if at in whole else Priority.USEFUL))
        if tokens <= limit:
            offered += tokens
    chosen = pack(candidates, limit, size=lambda some: count(_joined(text, sentences, some)))
    return _joined(text, sentences, [candidate.source for candidate in chosen])


def _joined(text: str, sentences: list[Range], chosen: Sequence[int]) -> str:
    """Neighbours keep the white space between them."""
    kept = set(chosen)
    parts = []
    for is_kept, places in groupby(range(len(sentences)), key=lambda at: at in kept):
        run = [sentences[at] for at in places]
        parts.append(text[run[0][0] : run[-1][1]] if is_kept else GAP)
    return "".join(parts)


def _scores(text: str, sentences: list[Range], whole: set[int], questions: dict[str, float]) -> list[float]:
    """By the questions' rare words. With no match, the text's beginning wins."""
    language = language_of(words(text[:4000])) or "english"
    held = {
        at: _with_stems(keywords(text[start:stop], language))
        for at, (start, stop) in enumerate(sentences)
        if at not in whole
    }
    scores = [-at / len(sentences) / 100 for at in range(len(sentences))]
    for question, weight in questions.items():
        for forms in query_terms(question)[:MOST_TERMS]:
            wanted = _with_stems(frozenset(forms))
            holders = [at for at, found in held.items() if not wanted.isdisjoint(found)]
            shares = {at + step: share for step, share in NEARBY.items() for at in holders}  # the nearest match wins
            for at in shares.keys() & held.keys():
                scores[at] += weight * shares[at] * rarity(len(holders), len(sentences)) ** 1.5
    return scores


def _with_stems(found: frozenset[str]) -> frozenset[str]:
    return found | {word[:STEM] for word in found}
