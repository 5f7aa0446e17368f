"""How much one user's paste of 400,000 characters slows another user's short requests.

The model is scripted, so all of a wait is the proxy's own. Each paste is new, so no cache helps it.
"""

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import lab

from support.chats import assistant, user
from support.natural import chatter
from support.processes import eventually
from support.prompter import Prompter, serving
from support.proxy import running_proxy

CHARACTERS, RUNS = 400_000, 3
WORDS = "the tide rope berth keel mast we decided never to pier paint oak by Friday is a of and harbour board".split()


def prose(rng):
    return " ".join(f"{' '.join(rng.choices(WORDS, k=12)).capitalize()} {n}." for n in range(CHARACTERS // 40))


def talk(rng):
    return chatter(rng.random(), CHARACTERS // 10)


def log(rng):
    return "\n".join(f"12:{n % 60:02} INFO job_{rng.randrange(10**6)} took {n} ms" for n in range(CHARACTERS // 20))


def one_word(rng):
    return "".join(rng.choices("acgt", k=CHARACTERS))


def wait(proxy):
    began = time.perf_counter()
    assert proxy.chat([user(f"Where is berth {random.randrange(10**6)}?")], "/u/ana").is_success
    seconds = time.perf_counter() - began
    time.sleep(0.02)
    return seconds


def paste(proxy, text, who):
    """Too long to be the latest message, and then in the history, where it is shortened, read and stored."""
    proxy.chat([user(text)], f"/u/{who}")
    assert proxy.chat([user(text), assistant("Aye."), user("What was decided?")], f"/u/{who}").is_success


def waits_beside(proxy, text, who):
    with ThreadPoolExecutor() as pool:
        pasting = pool.submit(paste, proxy, text[:CHARACTERS], who)
        waits = [wait(proxy)]
        while not pasting.done():
            waits.append(wait(proxy))
        pasting.result()
    return waits


with serving(Prompter()) as model, lab.folder() as folder, running_proxy(folder, model.url, window=4096) as proxy:
    wait(proxy)
    eventually(lambda: "is ready" in proxy.log.read_text("utf-8"), 900)
    alone = statistics.median(wait(proxy) for _ in range(50))
    print(f"alone: {alone * 1000:.0f} ms")
    for kind in (prose, talk, log, one_word):
        runs = [waits_beside(proxy, kind(random.Random(run)), f"{kind.__name__}{run}") for run in range(RUNS)]
        usual, worst = (statistics.median(map(figure, runs)) / alone for figure in (statistics.median, max))
        print(f"beside {kind.__name__}: usually {usual:.1f} times as long, and at worst {worst:.0f}")
