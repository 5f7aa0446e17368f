"""How the wording and the place of remembered text change a small model's answers. The text itself stays the same."""

from itertools import groupby

import lab
from compare import SMALL_WINDOW, is_right, with_interval
from rivals import Model, seats
from stories import generate

from support.chats import user

QUESTIONS, PASSAGES = 32, 10
OWN_WORDS, RESPOND = "Reply in your own words to this message:", "Now respond to this message:"


def recalled(passages):
    lines = (f'{passage["speaker"]}: "{passage["text"]}"' for passage in passages)
    return "\n".join(["<recalled>", "Quoted from earlier talk:", f"On {passages[0]['date']}:", *lines, "</recalled>"])


def in_order(passages):
    return sorted(passages, key=lambda passage: passage["sources"])


def in_runs(passages):
    """Neighbours in the chat stay together and in order. The run with the best passage comes first."""
    runs = groupby(enumerate(in_order(passages)), key=lambda entry: entry[1]["sources"][0] - entry[0])
    ranked = sorted(([passage for _, passage in run] for _, run in runs), key=lambda run: min(map(passages.index, run)))
    return [passage for run in ranked for passage in run]


def led(block, asked, line):
    return "", f"{block}\n\n{line}\n{asked}"


def notes(
    facts, line='- fact, user: "{}"', head="<notes>\nQuoted from earlier in this chat, oldest first:", foot="</notes>"
):
    return "\n".join([head, *map(line.format, facts), foot])


# Each gives the end of the system prompt, and the user's message. Passages come best first.
RECALL = {
    "in the chat's order": lambda found, asked: ("", f"{recalled(in_order(found))}\n\n{asked}"),
    "best first": lambda found, asked: ("", f"{recalled(found)}\n\n{asked}"),
    "best last": lambda found, asked: ("", f"{recalled(found[::-1])}\n\n{asked}"),
    "best first, then OWN_WORDS": lambda found, asked: led(recalled(found), asked, OWN_WORDS),
    "best first, then RESPOND": lambda found, asked: led(recalled(found), asked, RESPOND),
    "best run first, then RESPOND": lambda found, asked: led(recalled(in_runs(found)), asked, RESPOND),
    "best run first, then OWN_WORDS": lambda found, asked: led(recalled(in_runs(found)), asked, OWN_WORDS),
    "best first, after the message": lambda found, asked: ("", f"{asked}\n\n{recalled(found)}"),
}
NOTES = {
    "labelled and quoted": lambda facts, asked: (notes(facts), asked),
    "as reported speech": lambda facts, asked: (notes(facts, '- The user said: "{}"'), asked),
    "as a bare list": lambda facts, asked: (notes(facts, "- {}", "What the user told you:", ""), asked),
    "labelled and quoted, before the message": lambda facts, asked: ("", f"{notes(facts)}\n\n{asked}"),
}


def compare(title, wordings, texts):
    system, *turns = story.messages[0], *story.messages[-4:]
    for name, wording in wordings.items():
        right = 0
        for question, text in zip(questions, texts, strict=True):
            more, said = wording(text, question.text) if text else ("", question.text)
            first = system | {"content": f"{system['content']}\n\n{more}".strip()}
            right += is_right(question, model.answer([first, *turns, user(said)]))
        print(f"{title} {name}: {with_interval(right, len(questions))}", flush=True)


with lab.ollama() as server:
    model, story = Model(server.url, lab.smol(server, "360M"), SMALL_WINDOW), generate(seed=2)
    questions = [question for question in story.questions if question.key][:QUESTIONS]
    with seats(model, [story]) as open_seat, open_seat(SMALL_WINDOW) as seat:
        reports = [seat.fit(model.name, [*story.messages, user(q.text)], user="0").report for q in questions]
    compare("Passages", RECALL, [report["recalled"][:PASSAGES] for report in reports])
    halves = [sorted(question.evidence[0] for question in questions[at : at + 16]) for at in (0, 16)]
    compare("Notes", NOTES, [halves[at // 16] for at in range(QUESTIONS)])
