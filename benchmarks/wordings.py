"""How the wording and the place of remembered text change a small model's answers. The text itself stays the same."""

import argparse
from dataclasses import replace

import lab
from headline import SMALL_WINDOW, is_right, with_interval
from rivals import Model, seats
from stories import generate

from support.chats import user
from windowseat.fitting.memories import Passage, recall_lines
from windowseat.fitting.notes_block import notes_block
from windowseat.notes import Note

QUESTIONS, PASSAGES = 32, 10


def passages(report):
    """Best first."""
    return [
        Passage(p["id"], p["sources"][0], p["speaker"], p["text"], p["date"], None, p["outdated"], p["score"])
        for p in report["recalled"][:PASSAGES]
    ]


def block(found, with_lead=False):
    return "".join(recall_lines(found, with_lead))


def as_given(found):
    """Passages that are numbered as neighbours keep their order."""
    return [replace(passage, order=order) for order, passage in enumerate(found)]


def notes(facts):
    return notes_block([Note("fact", fact, "user", (at,), 0) for at, fact in enumerate(facts)])


# Each gives the end of the system prompt, and the user's message.
RECALL = {
    "in the chat's order": lambda found, asked: ("", block(as_given(sorted(found, key=lambda p: p.order))) + asked),
    "best first": lambda found, asked: ("", block(as_given(found)) + asked),
    "best last": lambda found, asked: ("", block(as_given(found[::-1])) + asked),
    "best last, after the message": lambda found, asked: ("", f"{asked}\n\n{block(as_given(found[::-1]))}"),
    "as in use": lambda found, asked: ("", block(found, with_lead=True) + asked),
}
NOTES = {
    "labelled and quoted (in use)": lambda facts, asked: (notes(facts), asked),
    "as reported speech": lambda facts, asked: (notes(facts).replace("fact, user", "The user said"), asked),
    "as a bare list": lambda facts, asked: ("\n- ".join(["What the user told you:", *facts]), asked),
    "labelled and quoted, before the message": lambda facts, asked: ("", f"{notes(facts)}\n\n{asked}"),
}


def compare(title, wordings, texts):
    system, *turns = story.messages[0], *story.messages[-4:]
    for name, wording in wordings.items():
        if args.only and name not in args.only:
            continue
        right = 0
        for question, text in zip(questions, texts, strict=True):
            more, said = wording(text, question.text) if text else ("", question.text)
            first = system | {"content": f"{system['content']}\n\n{more}".strip()}
            right += is_right(question, model.answer([first, *turns, user(said)]))
        print(f"{title} {name}: {with_interval(right, len(questions))}", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--size", choices=["135M", "360M", "1.7B"], default="360M", help="of the model that answers")
parser.add_argument("--seed", type=int, default=2, help="of the generated chat")
parser.add_argument("--only", choices=[*RECALL, *NOTES], action="append", help="try this wording")
args = parser.parse_args()

with lab.ollama() as server:
    model, story = Model(server.url, lab.smol(server, args.size), SMALL_WINDOW), generate(args.seed)
    questions = [question for question in story.questions if question.key][:QUESTIONS]
    with seats(model, [story]) as open_seat, open_seat(SMALL_WINDOW) as seat:
        reports = [seat.fit(model.name, [*story.messages, user(q.text)], user="0").report for q in questions]
    found = list(map(passages, reports))
    answerable = sum(q.evidence[0] in block(some) for q, some in zip(questions, found, strict=True))
    print(f"The passages hold the answer to {answerable} of {QUESTIONS}", flush=True)
    compare("Passages", RECALL, found)
    halves = [sorted(question.evidence[0] for question in questions[at : at + 16]) for at in (0, 16)]
    compare("Notes", NOTES, [halves[at // 16] for at in range(QUESTIONS)])
