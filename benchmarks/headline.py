"""The README's figures: Windowseat beside bare Ollama, LangChain's `trim_messages`, and that with keyword search."""

import json
import math
import random
import re
import statistics
import time

import httpx2
import lab
import table
from keyword_search import KeywordSearch
from plot import draw_waits
from replays import agent, long_replies
from rivals import ANSWER_TOKENS, BARE, NAMES, OURS, SEARCH, TRIM, Model, seats
from stories import SYSTEM, TOPICS, chatter

from support.chats import assistant, user
from support.processes import eventually
from support.proxy import running_proxy
from support.real_ollama import MODEL

SMALL_WINDOW, TURNS = 2048, 25
ROUND = 4  # turns. Past the window, one in each round is a question.


def waits(server, stories, args):
    """Real replies. Only Windowseat has anything to do while the user types, so only it is given that time.

    The others do the same in every round past the window, so they stop after one. Windowseat's rounds differ.
    """
    model, rng = Model(server.url, MODEL, SMALL_WINDOW), random.Random(0)
    lines = [f"{chatter(rng, 9)} Write me a few lines on that." for _ in range(TURNS)]
    for turn, topic in enumerate(TOPICS[:3]):
        lines[turn * 2] += " " + topic["fact"].format("aunt", topic["values"].split()[0])
        lines[15 + turn * ROUND] = topic["questions"][0].format("aunt")

    def chat(http, prepare=list):
        """Each turn's wait, and the history's tokens."""
        history = [SYSTEM]
        for line in lines:
            history.append(user(line))
            began, first, text = time.perf_counter(), None, ""
            with http.stream("POST", "api/chat", json=model.body(prepare(history), 48)) as reply:
                for event in reply.raise_for_status().iter_lines():
                    text += json.loads(event)["message"]["content"]
                    first = first or time.perf_counter() - began
            yield first, model.tokens(history)
            history.append(assistant(text))

    model.http.post("api/chat", json=model.body([user("Hi")], 1)).raise_for_status()  # loads it
    with lab.folder() as folder, running_proxy(folder, server.url, window=SMALL_WINDOW) as proxy:
        eventually(lambda: "is ready" in proxy.log.read_text(), 300)
        rivals = {BARE: list, TRIM: model.trimmed, SEARCH: KeywordSearch(model).fit}
        runs = {name: for_one_round(chat(model.http, prepare)) for name, prepare in rivals.items()}
        runs[OURS] = []
        for turn in chat(httpx2.Client(base_url=f"{proxy.url}/u/me/", timeout=None)):
            runs[OURS].append(turn)
            lab.let_user_type()
    draw_waits(runs, SMALL_WINDOW, args.out / "first-token.svg")
    past = [past_the_window(runs[name]) for name in NAMES]
    yield "First token past the window, mean", *(f"{statistics.mean(seconds):.1f} s" for seconds in past)
    yield "First token past the window, worst", *(f"{max(seconds):.1f} s" for seconds in past)
    yield "Turns timed past the window", *(str(len(seconds)) for seconds in past)


def past_the_window(turns):
    return [seconds for seconds, tokens in turns if tokens > SMALL_WINDOW]


def for_one_round(chat):
    turns = []
    for turn in chat:
        turns.append(turn)
        if len(past_the_window(turns)) == ROUND:
            break
    return turns


def answers(server, stories, args):
    story, model = stories[0], Model(server.url, lab.smol(server, args.size), SMALL_WINDOW)
    questions = [question for question in story.questions if question.key][: args.questions]
    questions.sort(key=lambda question: model.tokens([user(question.text)]))  # a cut then moves, and costs, seldom
    # Ollama would fill the window to its end, and an answer that runs over it costs the next question the cache.
    *recent, _ = model.trimmed([*story.messages, user(questions[-1].text)], SMALL_WINDOW - ANSWER_TOKENS)
    search = KeywordSearch(model)
    with seats(model, [story]) as open_seat, open_seat(SMALL_WINDOW) as seat:
        prepare = {
            BARE: lambda asked: [*recent, asked],
            TRIM: lambda asked: model.trimmed([*story.messages, asked]),
            SEARCH: lambda asked: search.fit([*story.messages, asked]),
            OURS: lambda asked: seat.fit(model.name, [*story.messages, asked], user="0").messages,
        }
        right = [sum(is_right(q, model.answer(prepare[name](user(q.text)))) for q in questions) for name in NAMES]
    yield f"Right answers from SmolLM2-{args.size} (95% interval)", *(with_interval(n, len(questions)) for n in right)


def is_right(question, answer):
    return bool(re.search(rf"\b{re.escape(question.key)}\b", answer, re.IGNORECASE))


def with_interval(right, asked, z=1.96):
    """Wilson's."""
    middle = (right + z * z / 2) / (asked + z * z)
    half = z * math.sqrt(right * (asked - right) / asked + z * z / 4) / (asked + z * z)
    return f"{right} of {asked} ({max(middle - half, 0):.2f} to {middle + half:.2f})"


if __name__ == "__main__":
    table.main("headline", {"Waits": waits, "Answers": answers, "Long replies": long_replies, "An agent": agent})
