"""Picks the sentences of a message that are worth keeping, with no model.

Cues decide a sentence's kind. Numbers, identifiers and names need no word list, so they carry
the languages that have no cues.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from windowseat.conversation import Message
from windowseat.language import Cue, has, identifiers, sentences, terms
from windowseat.language.words import LONGEST_SENTENCE
from windowseat.notes.note import Kind, Note
from windowseat.wire.think import without_reasoning

WEIGHTS: dict[Cue, float] = {"rule": 5, "todo": 3.5, "decision": 3.5, "reversal": 3, "profile": 2.5, "limit": 2}
AGREED = 6.0
FIRST_HAND = 1.0  # the user's own words
LENT = 0.4
PASTED = 1_500  # characters; a longer message is mostly somebody else's words
FACTS_A_MESSAGE, ITEMS_A_NOTE = 3, 4
SHORT_ANSWER = 24  # characters

CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
LIST = re.compile(r"^([^\n]+:[ \r]*\n\r?\n?(?:[ \t]*(?:[-*•]|\d+[.)]) [^\n]+\n?)+)", re.MULTILINE)
QUOTATION = re.compile(r'["“「][^"“”「」]{20,}["”」]|^>.*')
NAME = re.compile(r"(?<=[^\W\dA-Z] )[A-ZÀ-ÞА-Я][^\W\d]{2,}(?![,!])\b")
NUMBER = re.compile(r"(?<![<\d])\d+")  # but not a heart, <3
CLAUSE_END = re.compile(r"[,;] ")
ASKS = re.compile(r"[?？؟]\W*$")


def said(message: Message) -> list[str]:
    text = without_reasoning(message.own_text) if message.role == "assistant" else message.own_text
    pieces = LIST.split(CODE_BLOCK.sub("\n", text)) if message.role == "user" else [CODE_BLOCK.sub("\n", text)]
    return [line for at, piece in enumerate(pieces) for line in (_listed(piece) if at % 2 else sentences(piece))]


def _listed(text: str) -> list[str]:
    """Without its heading, an item can mean the opposite: "Never do these: - delete the database"."""
    heading, *items = map(str.strip, filter(str.strip, text.splitlines()))
    *before, heading = sentences(heading)
    groups = (items[at : at + ITEMS_A_NOTE] for at in range(0, len(items), ITEMS_A_NOTE))
    return [*before, *(" ".join([heading, *(item[:LONGEST_SENTENCE] for item in group)]) for group in groups)]


def asks(sentence: str) -> bool:
    return bool(ASKS.search(sentence)) or has("question", sentence)


def users_notes(lines: list[str], at: int, reply: list[str]) -> Iterator[Note]:
    notes = [_weigh(line, at) for line in lines]
    best = max((note.score for note in notes), default=0.0)
    received = bool(reply) and has("receipt", reply[0])
    setting = 1.5 * received - mood(lines + reply) - 2 * (sum(map(len, lines)) > PASTED)
    facts: list[Note] = []
    for place, note in enumerate(notes):
        if note.binds and place and _leans_back(note.text) and not notes[place - 1].binds:
            before = notes[place - 1]
            note = replace(note, text=f"{before.text} {note.text}", score=note.score + max(before.score, 0) / 2)
            facts = [fact for fact in facts if fact.text != before.text]
        substance = len(terms(note.text))
        if not substance or (substance < 3 and (note.score <= 0 or has("approval", note.text))):
            continue
        # What stands beside an agreement often spells it out.
        note = replace(note, score=note.score + (best - note.score) * LENT + setting + FIRST_HAND)
        if note.binds:
            yield note
        else:
            facts.append(note)
    yield from sorted(facts, key=lambda note: -note.score)[:FACTS_A_MESSAGE]


def assistants_notes(lines: list[str], at: int, reply: list[str]) -> Iterator[Note]:
    """The assistant's words count when the user takes them up, and a little when they hold specifics."""
    if not lines:
        return
    answer = reply[0] if reply else ""
    proposals = [line for line in lines if has("proposal", line)]
    refused = has("refusal", answer)
    if not refused and (warmth := _acceptance(answer, bool(proposals))):
        text = " ".join(_proposed(lines, proposals))
        kind: Kind = "todo" if has("todo", answer) else "decision"
        score = warmth + _specifics(text) / 2 - 2 * mood([*lines, answer])
        quoted = answer if len(answer) <= 2 * SHORT_ANSWER else CLAUSE_END.split(answer)[0]
        yield Note(kind, text, "assistant", (at, at + 1), score, answer=quoted)
    elif ASKS.search(lines[-1]) and len(reply) == 1 and len(answer) <= SHORT_ANSWER and not asks(answer):
        score = 2 + _specifics(f"{lines[-1]} {answer}") - _noise(answer)
        yield Note("fact", lines[-1], "assistant", (at, at + 1), score, answer=answer)
    elif not refused:
        line = max(proposals or lines, key=_specifics)
        yield Note("fact", line, "assistant", (at,), min(_specifics(line), 2) * 0.7 + bool(proposals) - 2 * mood(lines))


def _acceptance(answer: str, was_proposal: bool) -> float:
    """How surely the answer says yes to what came before it."""
    opening = CLAUSE_END.split(answer)[0]
    if asks(opening):
        return 0
    if has("approval", answer):
        return AGREED
    if has("assent", answer) and len(terms(opening)) < 4:
        return AGREED - 2 if was_proposal else AGREED - 4
    return 0


def _proposed(lines: list[str], proposals: list[str]) -> list[str]:
    """The suggestion itself, with the sentence before it if it only points there."""
    chosen = proposals[:1] + proposals[1:][-1:] or lines[:2]
    place = lines.index(chosen[0])
    return lines[place - 1 : place] + chosen if place and _leans_back(chosen[0]) else chosen


def _weigh(sentence: str, at: int) -> Note:
    own = "" if has("supposition", sentence) else QUOTATION.sub("", sentence)
    cues = {cue for cue in WEIGHTS if has(cue, own)}
    if asks(own):
        cues -= {"rule", "decision", "reversal"}
    weights = sorted((WEIGHTS[cue] for cue in cues), reverse=True)
    score = sum(weight / (1 + 2 * rank) for rank, weight in enumerate(weights))
    score += _specifics(own) - _noise(own) - 2 * asks(own)
    rule = "rule" in cues
    kind: Kind = (
        "fact" if rule else "todo" if "todo" in cues else "decision" if cues & {"decision", "reversal"} else "fact"
    )
    return Note(kind, sentence, "user", (at,), score, rule)


def _leans_back(sentence: str) -> bool:
    return len(terms(sentence)) < 3 or has("backref", sentence)


def _specifics(text: str) -> float:
    figure = (0, 2, 2.5)[min(len(NUMBER.findall(text)), 2)] + has("detail", text)
    return figure + bool(identifiers(text)) + min(len(NAME.findall(text)), 2)


def _noise(text: str) -> float:
    return 2 * has("chatter", text) + text.endswith(("!", "！"))


def mood(lines: list[str]) -> float:
    """How much of an exchange is small talk."""
    return sum(map(_noise, lines)) / max(len(lines), 1)
