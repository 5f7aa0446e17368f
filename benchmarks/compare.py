"""Windowseat and its rivals, by the window and by the length of the chat."""

import json
import random
import statistics
import time

import httpx2
import lab
import psutil
import table
from keyword_search import KeywordSearch
from rivals import BARE, NAMES, OURS, SEARCH, TRIM, Model, seats
from stories import SYSTEM, chatter, exchange

from support.chats import assistant, text_of, user
from support.processes import eventually
from support.prompter import Prompter, serving
from support.proxy import running_proxy
from support.real_ollama import MODEL
from support.stores import Backing

WINDOWS, LENGTHS = (2048, 4096, 8192, 16384), (200, 2000, 20000)


def evidence(server, stories, args):
    """A cut does not depend on the question, so the two that only cut are asked once for each story."""
    name = lab.smol(server, "135M", trained=max(WINDOWS))
    with seats(Model(server.url, name, min(WINDOWS)), stories) as open_seat:
        for window in WINDOWS:
            model, shares = Model(server.url, name, window), {rival: [] for rival in NAMES}
            with open_seat(window) as seat:
                for number, story in enumerate(stories):
                    asked = [*story.messages, user(story.questions[0].text)]
                    prompts = {BARE: model.reads(model.overfull(asked)), TRIM: text_of(model.trimmed(asked))}
                    search = KeywordSearch(model)
                    for question in story.questions:
                        asked = [*story.messages, user(question.text)]
                        prompts[SEARCH] = text_of(search.fit(asked))
                        prompts[OURS] = text_of(seat.fit(name, asked, user=str(number)).messages)
                        for rival, prompt in prompts.items():
                            flat = " ".join(prompt.split())
                            shares[rival].append(
                                statistics.mean(" ".join(e.split()) in flat for e in question.evidence)
                            )
            label = f"Evidence in the prompt at {window:,}, {len(shares[OURS])} questions"
            yield label, *(f"{statistics.mean(shares[rival]):.2f}" for rival in NAMES)


def overhead(server, stories, args):
    """With scripted replies: a turn through the proxy, less the time that its fitted prompt takes by itself."""
    model, rng = Model(server.url, MODEL, 4096), random.Random(0)
    with serving(Prompter(server.url)) as prompter, httpx2.Client(base_url=prompter.url) as direct:
        for length in LENGTHS:
            chat = [SYSTEM, *(m for n in range(length // 2) for m in exchange(rng, f"{chatter(rng)} That makes {n}."))]
            with lab.folder() as folder, running_proxy(folder, prompter.url, window=model.window) as proxy:
                proxy.chat([*chat, user("Hm.")], "/u/me")
                proxy.http.get("/u/me/windowseat/memory").raise_for_status()  # waits until the history is stored
                store, search = Backing(proxy.data), KeywordSearch(model)
                search.fit([*chat, user("Hm.")])
                added = {TRIM: [], SEARCH: [], OURS: []}
                eventually(lambda: store.sql("SELECT count(*) FROM vectors")[0][0] > length or time.sleep(1), 900)  # noqa: B023
                for turn in range(30):
                    chat += [user(chatter(rng) if turn % 3 else "What did my aunt say?"), assistant("Aye.")]
                    content = json.dumps({"model": MODEL, "messages": chat[:-1], "stream": False})
                    through = timed(proxy.http.post, "/u/me/api/chat", content=content)
                    time.sleep(0.25 + length / 20000)
                    added[OURS].append(through - timed(direct.post, "/api/chat", json=prompter.chats[-1]))
                    added[TRIM].append(timed(model.trimmed, chat[:-1]))
                    added[SEARCH].append(timed(search.fit, chat[:-1]))
                megabytes = psutil.Process(proxy.process.pid).memory_info().rss / 1e6
            medians = (f"{statistics.median(seconds) * 1000:.0f} ms" for seconds in added.values())
            yield f"Time added to a turn at {length:,} messages", "", *medians
            yield f"The proxy's memory at {length:,} messages", "", "", "", f"{megabytes:.0f} MB"


def timed(function, *args, **kwargs):
    began = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - began


if __name__ == "__main__":
    table.main("compare", {"Evidence by window": evidence, "Overhead by the length of the chat": overhead})
