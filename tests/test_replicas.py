"""Several proxies on one PostgreSQL."""

import asyncio
import json
import subprocess
from itertools import cycle

from support import command
from support.chats import PERSONA, assistant, small_talk, step, user
from support.processes import eventually
from support.real_ollama import MODEL
from support.stores import Backing
from windowseat import AsyncWindowseat

ANA = "/u/ana"
TOLD = {2: "I live in Busan.", 5: "Never moor at pier 9.", 7: "The spare key is brass.", 20: "I love tea."}
ASKED = {26: "What is the spare key made of?", 33: "Which pier is out of bounds?"}


def chat_through(replicas, prompter):
    chat, prompter.script = [PERSONA], ["The gulls are out, and the tide is on the turn. " * 6]
    for turn, replica in zip(range(36), replicas, strict=False):
        chat.append(user((TOLD | ASKED).get(turn, f"Day {turn} has come.")))
        chat += step("a line of the log\n" * 600, f"c{turn}") * (turn == 15)
        assert replica.chat(chat, ANA).is_success
        chat.append(assistant(prompter.script[0]))
    return [body["messages"] for body in prompter.chats]


def test_two_replicas_send_the_same_prompts_as_one_and_a_kill_loses_nothing(
    prompter, start_proxy, postgres, data, monkeypatch
):
    def start(store):
        return start_proxy(prompter.url, window=2048, warm_up=False, **store.settings)

    def turns(first, second):
        yield from [first, second] * 12
        second.process.kill()
        yield from cycle([first])

    alone, shared = Backing(data, postgres.new_database()), Backing(data, postgres.new_database())
    expected = chat_through(cycle([start(alone)]), prompter)
    prompter.reset()
    first = start(shared)
    monkeypatch.setattr(command, "Process", subprocess.Popen)  # a fork would order its sets as the first does
    assert chat_through(turns(first, start(shared)), prompter) == expected
    assert all(tag in json.dumps(expected) for tag in ("<memory>", "<notes>", "<recalled>", "lines left out"))
    for query in ("SELECT link, text FROM messages ORDER BY id", "SELECT text FROM items ORDER BY number"):
        assert shared.sql(query) == alone.sql(query)


def test_each_background_job_runs_once(prompter, postgres, data):
    store = Backing(data, postgres.new_database())

    async def both():
        settings = store.settings | {"window": 2048, "embedder": "Xenova/all-MiniLM-L6-v2"}
        async with AsyncWindowseat(prompter.url, **settings) as one, AsyncWindowseat(prompter.url, **settings) as two:
            await asyncio.gather(*(seat.chat(MODEL, [*small_talk(3), user("Hm.")], user="ana") for seat in (one, two)))
            counts = "SELECT (SELECT count(*) FROM vectors), count(*) FROM leases"
            await asyncio.to_thread(eventually, lambda: store.sql(counts) == [(8, 0)], 120)

    asyncio.run(both())
    assert store.sql("SELECT max(id) FROM vectors") == [(8,)]  # a second run would have replaced the rows
