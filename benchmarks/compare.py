"""Bare Ollama, LangChain's `trim_messages` and Windowseat, side by side. It writes one table and one plot."""

import argparse
import json
import math
import os
import platform
import random
import re
import statistics
import time
from pathlib import Path

import httpx2
import lab
import psutil
from plot import draw_waits
from rivals import BARE, NAMES, OURS, TRIM, Model, seats
from stories import SYSTEM, TOPICS, chatter, exchange, generate, read_locomo

from support.chats import assistant, text_of, user
from support.processes import eventually
from support.prompter import Prompter, serving
from support.proxy import running_proxy
from support.real_ollama import MODEL
from support.stores import Backing

SMALL_WINDOW, WINDOWS, LENGTHS = 2048, (2048, 4096, 8192, 16384), (200, 2000, 20000)
TURNS, TYPING_SECONDS = 30, 10


def waits(server, stories, args):
    """Real replies. Only Windowseat has anything to do while the user types, so only it is given that time."""
    model, rng = Model(server.url, MODEL, SMALL_WINDOW), random.Random(0)
    lines = [f"{chatter(rng, 9)} Write me a few lines on that." for _ in range(TURNS)]
    for turn, topic in enumerate(TOPICS[:3]):
        lines[turn * 2] += " " + topic["fact"].format("aunt", topic["values"].split()[0])
        lines[16 + turn * 6] = topic["questions"][0].format("aunt")

    def chat(http, prepare=list, pause=0):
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
            time.sleep(pause)

    model.answer([user("Hi")])
    with lab.folder() as folder, running_proxy(folder, server.url, window=SMALL_WINDOW) as proxy:
        eventually(lambda: "is ready" in proxy.log.read_text(), 300)
        runs = {BARE: list(chat(model.http)), TRIM: list(chat(model.http, model.trimmed))}
        runs[OURS] = list(chat(httpx2.Client(base_url=f"{proxy.url}/u/me/", timeout=None), pause=TYPING_SECONDS))
    if not args.only:
        draw_waits(runs, SMALL_WINDOW, args.out / "first-token.svg")
    past = [[seconds for seconds, tokens in runs[name] if tokens > SMALL_WINDOW] for name in NAMES]
    yield "First token past the window, mean", *(f"{statistics.mean(seconds):.1f} s" for seconds in past)
    yield "First token past the window, worst", *(f"{max(seconds):.1f} s" for seconds in past)


def evidence(server, stories, args):
    """A cut does not depend on the question, so the other two are asked once for each story."""
    name = lab.smol(server, "135M", trained=max(WINDOWS))
    with seats(Model(server.url, name, SMALL_WINDOW), stories) as open_seat:
        for window in WINDOWS:
            model, shares = Model(server.url, name, window), {rival: [] for rival in NAMES}
            with open_seat(window) as seat:
                for number, story in enumerate(stories):
                    asked = [*story.messages, user(story.questions[0].text)]
                    prompts = {BARE: model.reads(model.overfull(asked)), TRIM: text_of(model.trimmed(asked))}
                    for question in story.questions:
                        fitted = seat.fit(name, [*story.messages, user(question.text)], user=str(number))
                        for rival, prompt in (prompts | {OURS: text_of(fitted.messages)}).items():
                            flat = " ".join(prompt.split())
                            shares[rival].append(
                                statistics.mean(" ".join(e.split()) in flat for e in question.evidence)
                            )
            label = f"Evidence in the prompt at {window:,}, {len(shares[OURS])} questions"
            yield label, *(f"{statistics.mean(shares[rival]):.2f}" for rival in NAMES)


def answers(server, stories, args):
    story, model = stories[0], Model(server.url, lab.smol(server, args.size), SMALL_WINDOW)
    questions = [question for question in story.questions if question.key][: args.questions]
    questions.sort(key=lambda question: model.tokens([user(question.text)]))  # a cut then moves, and costs, seldom
    recent = model.overfull(story.messages)
    with seats(model, [story]) as open_seat, open_seat(SMALL_WINDOW) as seat:
        prepare = {
            BARE: lambda asked: [*recent, asked],
            TRIM: lambda asked: model.trimmed([*story.messages, asked]),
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


def overhead(server, stories, args):
    """With scripted replies: a turn through the proxy, less the time that its fitted prompt takes by itself."""
    model, rng = Model(server.url, MODEL, 4096), random.Random(0)
    with serving(Prompter(server.url)) as prompter, httpx2.Client(base_url=prompter.url) as direct:
        for length in LENGTHS:
            chat = [SYSTEM, *(m for n in range(length // 2) for m in exchange(rng, f"{chatter(rng)} That makes {n}."))]
            with lab.folder() as folder, running_proxy(folder, prompter.url, window=model.window) as proxy:
                proxy.chat([*chat, user("Hm.")], "/u/me")
                store, ours, theirs = Backing(proxy.data), [], []
                eventually(lambda: store.sql("SELECT count(*) FROM vectors")[0][0] > length or time.sleep(1), 900)  # noqa: B023
                for turn in range(30):
                    chat += [user(chatter(rng) if turn % 3 else "What did my aunt say?"), assistant("Aye.")]
                    content = json.dumps({"model": MODEL, "messages": chat[:-1], "stream": False})
                    through = timed(proxy.http.post, "/u/me/api/chat", content=content)
                    time.sleep(0.25 + length / 20000)
                    ours.append(through - timed(direct.post, "/api/chat", json=prompter.chats[-1]))
                    theirs.append(timed(model.trimmed, chat[:-1]))
                megabytes = psutil.Process(proxy.process.pid).memory_info().rss / 1e6
            added = (f"{statistics.median(seconds) * 1000:.0f} ms" for seconds in (theirs, ours))
            yield f"Time added to a turn at {length:,} messages", "", *added
            yield f"The proxy's memory at {length:,} messages", "", "", f"{megabytes:.0f} MB"


def timed(function, *args, **kwargs):
    began = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - began


def main():
    parts = {part.__name__: part for part in (waits, evidence, answers, overhead)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="print the rows of this part, and write no file")
    parser.add_argument("--locomo", type=Path, help="a LoCoMo file, in place of the generated chat")
    parser.add_argument("--size", choices=["135M", "360M", "1.7B"], default="360M", help="of the model that answers")
    parser.add_argument("--questions", type=int, default=64, help="how many it is asked, at most")
    parser.add_argument("--out", type=Path, default=lab.ROOT / "docs", help="the folder for the table and the plot")
    args = parser.parse_args()
    stories = list(read_locomo(args.locomo)) if args.locomo else [generate(seed=1)]
    rows = {}
    with lab.ollama() as server:
        version = httpx2.get(f"{server.url}/api/version").json()["version"]
        for label, *cells in (row for name in args.only or parts for row in parts[name](server, stories, args)):
            rows[label] = " | ".join(cells)
            print(f"{label}: {rows[label]}", flush=True)
    if args.only:  # the heading tells of one run, so all the rows under it come from that run
        return
    data = "LoCoMo" if args.locomo else "generated chats"
    lines = [
        "# Results\n",
        f"Written by `make bench-compare`: Ollama {version}, {os.cpu_count()} cores of {platform.machine()}, {data}.",
        "[Benchmarks](benchmarks.md) has the method.\n",
        f"| | {' | '.join(NAMES)} |",
        "|---|---:|---:|---:|",
        *(f"| {label} | {cells} |" for label, cells in rows.items()),
        "\n![Time to the first token](first-token.svg)\n",
    ]
    (args.out / "results.md").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
