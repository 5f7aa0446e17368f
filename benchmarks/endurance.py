"""The proxy under kills, crowds and huge requests, before a fast stand-in for the model. Linux only.

Usage: endurance.py [--short] [PART ...]. It fails if anything is lost, leaked or left unanswered.
--short cuts the kills and the streams to a tenth.
"""

import asyncio
import json
import random
import re
import statistics
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count, pairwise

import httpx2
import lab
import psutil
from stories import chatter, exchange

from support.chats import assistant, step, tool, user
from support.prompter import serving
from support.proxy import running_proxy
from support.real_postgres import real_postgres
from support.stand_ins import StandIn
from support.stores import Backing

SECRET = re.compile(r"zq(\d+)x\d+")
REPLY_MARK = re.compile(r"reply\d+end")
SCALE = 10 if "--short" in sys.argv else 1
OUTAGE, RECOVERY = 3, 15  # seconds that PostgreSQL is down, and that the proxy then has to store what it owes


class Echo(StandIn):
    """Says back every secret in its prompt, so that a caller sees what the model read. Each reply has its own mark."""

    serial = count()

    async def handle(self, request):
        self.headers.clear()
        self.warm_ups.clear()
        return await super().handle(request)

    def words_for(self, body):
        secrets = " ".join(dict.fromkeys(found[0] for found in SECRET.finditer(str(body))))
        return [*self.script, f"{secrets[-120:]} reply{next(self.serial)}end"]


@dataclass
class FinishedTurn:
    """An exchange whose last event the client has seen."""

    who: int
    said: str
    reply: str
    report: str
    is_warned: bool = False  # its report says that it may not be stored


@contextmanager
def proxy_before(model, folder, **settings):
    with running_proxy(folder, model.url, **{"window": 4096, "embedder": "none"} | settings) as proxy:
        proxy.megabytes = lambda: psutil.Process(proxy.process.pid).memory_info().rss / 1e6
        yield proxy


def client(proxy):
    return httpx2.AsyncClient(base_url=proxy.url, timeout=120, limits=httpx2.Limits(max_connections=None))


async def say(http, who, chat):
    """Adds the reply to the chat, as soon as its last event has come."""
    text = ""
    async with http.stream("POST", f"/u/{who}/api/chat", json={"model": "big", "messages": chat}) as reply:
        async for line in reply.raise_for_status().aiter_lines():
            text += (event := json.loads(line))["message"]["content"]
            if event["done"]:
                chat.append(assistant(text))
                return FinishedTurn(who, chat[-2]["content"], text, reply.headers["X-Windowseat-Report"])
    raise AssertionError("The stream ended early.")


async def read_warnings(http, finished):
    for turn in finished:
        report = (await http.get(f"/u/{turn.who}/windowseat/reports/{turn.report}")).raise_for_status().json()
        turn.is_warned = any("stored" in warning for warning in report["warnings"])


async def restart(postgres, meanwhile=lambda: None):
    await asyncio.to_thread(postgres.stop)
    await asyncio.sleep(OUTAGE / 2)
    meanwhile()
    await asyncio.sleep(OUTAGE / 2)
    await asyncio.to_thread(postgres.start)


def check_stored(finished, model, folder, **settings):
    """A new proxy has only the store to go by, where the old one would also export what it holds in RAM."""
    with proxy_before(model, folder, **settings) as proxy:
        users = {turn.who for turn in finished}
        exports = {who: proxy.http.get(f"/u/{who}/windowseat/memory/export").raise_for_status().text for who in users}
    marks = {who: set(REPLY_MARK.findall(export)) for who, export in exports.items()}
    lost = Counter(
        turn.is_warned
        for turn in finished
        if turn.said not in exports[turn.who] or REPLY_MARK.search(turn.reply)[0] not in marks[turn.who]
    )
    warned = sum(turn.is_warned for turn in finished)
    print(f"  lost: {lost[False]} of {len(finished) - warned} exchanges that ended without a warning", end="")
    print(f", {lost[True]} of {warned} that ended with one" if warned else "")
    assert finished and not lost
    assert warned or not settings, "No exchange ended while PostgreSQL was down."


async def kills(model, folder, postgres=None):
    rng, finished, serial, rounds, leavers = random.Random(0), [], count(), 50 // SCALE, set()
    settings = {"database": postgres.new_database()} if postgres else {}

    async def talk(http, who, has_outage):
        chat = []
        with suppress(httpx2.TransportError):
            while True:
                is_last = has_outage and who in leavers
                chat.append(user(f"I love zq{who}x{next(serial)} tea."))
                finished.append(await say(http, who, chat))
                if has_outage:
                    await asyncio.sleep(0.2)  # the proxy holds only its latest reports
                if is_last:
                    return

    for number in range(rounds):
        has_outage, earlier = postgres is not None and number == rounds // 2, len(finished)
        with proxy_before(model, folder, **settings) as proxy:
            assert proxy.http.get("/windowseat/health").json()["store"]
            async with client(proxy) as http:
                talks = asyncio.gather(*(talk(http, who, has_outage) for who in range(8)))
                await asyncio.sleep(rng.uniform(0.2, 1.2))
                if has_outage:  # half of the users leave in it, so no later exchange of theirs makes up for it
                    await restart(postgres, lambda: leavers.update(range(4)))
                    await read_warnings(http, finished[earlier:])
                    await asyncio.sleep(RECOVERY)
                proxy.process.kill()
                await talks
    print(f"{rounds} kills{', and a restart of PostgreSQL' * bool(postgres)}")
    check_stored(finished, model, folder, **settings)
    assert postgres or Backing(folder / "data").sql("PRAGMA integrity_check") == [("ok",)]


async def streams(model, folder, postgres=None):
    model.script, seen, finished, crowd = ["Aye ", 1.0] * 5, Counter(), [], 200 // SCALE
    settings = {"database": postgres.new_database()} if postgres else {}
    is_under_way = asyncio.Event()

    async def talk(http, number):
        who, chat = number % (crowd // 4), []
        for line in (f"I love zq{who}x{number} tea.", "Which tea do I love?", "Which else?"):
            chat = [user(line)] if "Which tea" in line else [*chat, user(line)]
            finished.append(turn := await say(http, who, chat))
            if len(finished) > crowd:
                is_under_way.set()
            seen.update("own" if int(owner) == who else "foreign" for owner in SECRET.findall(turn.reply))

    async def interrupt():
        """As the second replies begin to end."""
        await is_under_way.wait()
        await restart(postgres)
        await asyncio.sleep(RECOVERY)

    with proxy_before(model, folder, **settings) as proxy:
        async with client(proxy) as http:
            talks = asyncio.gather(*(talk(http, number) for number in range(crowd)), *[interrupt()] if postgres else ())
            most = 0
            while not talks.done():
                metrics = (await http.get("/windowseat/metrics")).text
                most = max(most, int(re.search(r"^windowseat_requests_in_progress (\d+)", metrics, re.M)[1]) - 1)
                await asyncio.sleep(0.5)
            await talks
            await read_warnings(http, finished)
        proxy.process.kill()
    print(f"{len(finished)} streams of {crowd // 4} users, {most} at once", end="")
    print(f"{', and a restart of PostgreSQL' * bool(postgres)}: no error, secrets seen: {dict(seen)}")
    assert seen["own"] and not seen["foreign"]
    check_stored(finished, model, folder, **settings)


async def postgres_kills(model, folder):
    with real_postgres() as postgres:
        await kills(model, folder, postgres)


async def postgres_streams(model, folder):
    with real_postgres() as postgres:
        await streams(model, folder, postgres)


async def turns(model, folder):
    """People come and go, so the 20,000 turns overfill a cache that is set small."""
    numbers, samples = iter(range(400)), []

    async def talk(http):
        for who in numbers:
            rng, chat = random.Random(who), []
            for turn in range(50):
                chat.append(user(f"{chatter(rng)} That makes {who * 50 + turn}."))
                await say(http, who, chat)
            samples.append(proxy.megabytes())

    with proxy_before(model, folder, cache_mb=16) as proxy:
        async with client(proxy) as http:
            await asyncio.gather(*(talk(http) for _ in range(4)))
    print("MB after each 4,000 turns:", *(f"{megabytes:.0f}" for megabytes in samples[79::80]))
    assert samples[-1] < 1.1 * samples[len(samples) // 2]


async def limits(model, folder):
    def body(**fields):
        return json.dumps({"model": "big", "messages": [user("Hi")]} | fields).encode()

    past = {
        "size": body(padding="x" * 2**26),
        "values": body()[:-1] + b', "padding": [' + b"[]," * 20_000_000 + b"[]]}",
        "messages": body(messages=[user("Hi")] * 50_001),
        "tools": body(tools=[tool("t")] * 1001),
        "nesting": b"[" * 500_000,
        "name": body(model="n" * 2**25),
    }
    with proxy_before(model, folder) as proxy:
        proxy.chat([user("Hi")])
        process = psutil.Process(proxy.process.pid)
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 2**29,) * 2)
        for name, content in past.items():
            began, status = time.perf_counter(), proxy.http.post("/api/chat", content=content).status_code
            print(f"past the limit on {name}: {status} in {(seconds := time.perf_counter() - began):.2f} s")
            assert status in (400, 413) and seconds < 2  # most of which goes to sending 60 MB


def shapes(size, rng):
    log = "\n".join(f"{n} {chatter(rng, 1)}" for n in range(size * 4))
    yield "messages", {"messages": [*(m for _ in range(size // 2) for m in exchange(rng, chatter(rng))), user("Hm?")]}
    yield "a tool result", {"messages": [user("Read it."), *step(log)]}
    yield "an old message", {"messages": [user(log), assistant("Aye."), user("Hm?")]}
    yield "tools", {"messages": [user("Hm?")], "tools": [tool(f"t{n}", chatter(rng, 9)) for n in range(size // 20)]}


async def sizes(model, folder):
    rng, seconds = random.Random(0), {}
    with proxy_before(model, folder) as proxy:
        proxy.chat([user("Hi")], "/u/first")
        for size in (1000, 10_000):
            for name, fields in shapes(size, rng):
                began = time.perf_counter()
                proxy.chat(base=f"/u/{name}{size}", **fields).raise_for_status()
                seconds.setdefault(name, []).append(time.perf_counter() - began)
    for name, (small, large) in seconds.items():
        print(f"ten times as much of {name}: {small:.2f} s, then {large:.2f} s, ratio {large / small:.1f}")
    assert all(large / small < 20 for small, large in seconds.values())


async def stalls(model, folder):
    rng = random.Random(0)
    log = "".join(f"{n} {chatter(rng, 1)}\n" for n in range(1000)) * 1200
    huge = json.dumps({"model": "big", "messages": [user("Read it."), *step(log)], "stream": False}).encode()
    with proxy_before(model, folder) as proxy:
        async with client(proxy) as http:
            model.script, times = ["Aye ", 0.02] * 50_000, []
            async with http.stream("POST", "/u/ana/api/chat", json={"model": "big", "messages": [user("Hi")]}) as reply:
                model.script, began = ["Aye."], time.perf_counter()
                other = asyncio.create_task(asyncio.to_thread(proxy.http.post, "/u/bo/api/chat", content=huge))
                async for _ in reply.aiter_lines():
                    times.append(time.perf_counter())
                    if other.done():
                        break
    gaps = [later - earlier for earlier, later in pairwise(times)]
    print(
        f"{len(huge) / 2**20:.0f} MB answered with {other.result().status_code} in {times[-1] - began:.0f} s.", end=" "
    )
    print(f"Another stream's gaps of 20 ms became {statistics.mean(gaps) * 1000:.0f} ms, at worst {max(gaps):.2f} s")
    assert other.result().is_success


PARTS = {
    part.__name__: part for part in (kills, streams, postgres_kills, postgres_streams, turns, limits, sizes, stalls)
}
for name in [word for word in sys.argv[1:] if word != "--short"] or PARTS:
    with serving(Echo()) as model, lab.folder() as folder:
        asyncio.run(PARTS[name](model, folder))
