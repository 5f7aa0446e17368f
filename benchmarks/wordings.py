"""How the wording and the place of recalled passages change a small model's answers. The passages stay the same."""

import lab
from compare import SMALL_WINDOW, is_right, with_interval
from rivals import Model, seats
from stories import generate

from support.chats import user

QUESTIONS = 32


def block(passages, foot=""):
    lines = (f'{p["speaker"]}: "{p["text"]}"' for p in passages)
    return (
        "\n".join(["<recalled>", "Quoted from earlier talk:", f"On {passages[0]['date']}:", *lines, "</recalled>"])
        + f"\n\n{foot}"
    )


def in_order(passages):
    return sorted(passages, key=lambda passage: passage["sources"])


BRIDGE = "Reply in your own words to this message:\n"
WORDINGS = {  # each takes the passages, best first, and gives the end of the system prompt and the user's message
    "in the chat's order": lambda found, asked: ("", block(in_order(found)) + asked),
    "best first": lambda found, asked: ("", block(found) + asked),
    "best last": lambda found, asked: ("", block(found[::-1]) + asked),
    "best first, with a line that leads to the message": lambda found, asked: ("", block(found, foot=BRIDGE) + asked),
    "best first, after the message": lambda found, asked: ("", f"{asked}\n\n{block(found)}"),
    "best first, in the system prompt": lambda found, asked: (f"\n\n{block(found)}", asked),
}

with lab.ollama() as server:
    model, story = Model(server.url, lab.smol(server, "360M"), SMALL_WINDOW), generate(seed=2)
    questions = [question for question in story.questions if question.key][:QUESTIONS]
    with seats(model, [story]) as open_seat, open_seat(SMALL_WINDOW) as seat:
        reports = [seat.fit(model.name, [*story.messages, user(q.text)], user="0").report for q in questions]
    system, *turns = story.messages[0], *story.messages[-4:]
    for name, wording in WORDINGS.items():
        right = 0
        for question, report in zip(questions, reports, strict=True):
            more, said = wording(report["recalled"], question.text) if report["recalled"] else ("", question.text)
            right += is_right(
                question, model.answer([system | {"content": system["content"] + more}, *turns, user(said)])
            )
        print(f"{name}: {with_interval(right, len(questions))}", flush=True)
