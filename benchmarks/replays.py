"""Long chats and an agent's run, replayed with scripted replies. What does each prompt hold, and cost?"""

import json
import random
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from statistics import mean

import lab
from keyword_search import KeywordSearch
from rivals import BARE, NAMES, OURS, SEARCH, TRIM, Model
from stories import generate

from support.chats import assistant, system, tool, user
from support.processes import eventually
from support.prompter import Prompter, serving
from support.proxy import running_proxy
from support.real_ollama import MODEL

TOOLS = [tool(name) for name in ("read", "edit", "run", "plan")]
TASK = "Each failing test names a function with a wrong rate. Mend them all, then list the files that you changed."


class Cache:
    """A server's one slot. It holds the last prompt with its reply."""

    def __init__(self, model):
        self._model, self._held = model, []

    def read(self, prompt, reply=""):
        """Returns the tokens that it had to read afresh."""
        ids = self._model.ids(prompt)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(ids, self._held, strict=False))))
        self._held = ids + self._model.ids(reply)
        return len(ids) - shared


@dataclass
class Turn:
    """One request, as each rival sent it."""

    prompts: dict[str, str]
    fresh: dict[str, int]  # the tokens that its reply waited for
    needs: list[str]  # from the history
    recalled: int  # tokens, by Windowseat
    in_background: int  # the tokens that Windowseat had the server read after it

    def has_its_needs(self, name):
        prompt = self.prompts[name]
        return all(text in prompt or json.dumps(text)[1:-1] in prompt for text in self.needs)


class Replay:
    """One chat, sent through the proxy and by each of the named rivals."""

    def __init__(self, model, prompter, proxy, names):
        self.model, self._prompter, self.proxy = model, prompter, proxy
        self._caches = {name: Cache(model) for name in names}
        self._rivals = {BARE: model.overfull, TRIM: model.trimmed, SEARCH: KeywordSearch(model).fit}

    def send(self, messages, reply, needs=(), pause=False):
        prompter = self._prompter
        prompter.script = [{"message": reply}]
        report = self.proxy.report(self.proxy.chat(messages, "/u/me", tools=self.model.tools), "/u/me")
        if pause:
            lab.let_user_type()
        prompts = {name: self._prompt(name, messages) for name in self._caches}
        fresh = {name: cache.read(prompts[name], reply["content"]) for name, cache in self._caches.items()}
        in_background = 0
        while prompter.warm_ups:
            in_background += self._caches[OURS].read(prompter.rendered(prompter.warm_ups.pop(0)))
        return Turn(prompts, fresh, needs, report["tokens"]["recall"], in_background)

    def play(self, messages):
        """Returns the turns past the window."""
        ends = range(2, len(messages), 2)
        turns = {end: self.send(messages[:end], messages[end], pause=True) for end in ends}
        return [turn for end, turn in turns.items() if self.is_past_window(messages[:end])]

    def ask(self, story):
        """Each question about a single fact, as the next turn of the whole story."""
        questions = (question for question in story.questions if question.key)
        return [self.send([*story.messages, user(q.text)], assistant("Aye."), q.evidence) for q in questions]

    def is_past_window(self, messages):
        return self.model.tokens(messages) > self.model.window

    def _prompt(self, name, messages):
        if name == OURS:
            return self._prompter.rendered(self._prompter.chats[-1])
        return self.model.reads(self._rivals[name](messages))


@contextmanager
def replay(server, window, tools=None, names=NAMES):
    with (
        serving(Prompter(server.url)) as prompter,
        lab.folder() as folder,
        running_proxy(folder, prompter.url, window=window) as proxy,
    ):
        eventually(lambda: "is ready" in proxy.log.read_text(), 900)
        yield Replay(Model(server.url, MODEL, window, tools), prompter, proxy, names)


def waited_for(turns):
    return (f"{mean(turn.fresh[name] for turn in turns):,.0f}" for name in NAMES)


def share(turns, is_met):
    return (f"{mean(is_met(turn, name) for turn in turns):.2f}" for name in NAMES)


def long_replies(server, stories, args):
    story = generate(seed=3, exchanges=90, points=16)
    with replay(server, 4096) as chat:
        turns = chat.play(story.messages)
        lab.await_vectors(chat.proxy.data)
        asked = chat.ask(story)
    yield "Tokens that a turn waits for", *waited_for(turns)
    yield f"Evidence in the prompt, {len(asked)} questions", *share(asked, Turn.has_its_needs)


def agent(server, stories, args):
    messages, steps = [system("You are a careful programmer."), user(TASK)], []
    with replay(server, 8192, TOOLS) as run:
        for name, arguments, result, needs in coding_run(random.Random(0)):
            call = assistant("") | {"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}
            step = run.send(messages, call, needs)
            if run.is_past_window(messages):
                steps.append(step)
            messages += [call, {"role": "tool", "tool_name": name, "content": result}]
    yield "Steps that have the task", *share(steps, lambda step, name: TASK in step.prompts[name])
    yield f"Steps that have the paths and lines they need, of {len(steps)}", *share(steps, Turn.has_its_needs)
    yield "Tokens that a step waits for", *waited_for(steps)


def coding_run(rng, files=8):
    """Each step's call and result, and what it takes from the history besides the task."""
    cargoes, ports = "amber cedar flax glass hemp iron jute salt".split(), "bergen cadiz genoa malmo oslo riga".split()
    todos = [{"content": f"Mend the toll on {cargo}", "status": "pending"} for cargo in cargoes[:files]]
    changed = []
    yield "plan", {"todos": todos}, "Saved.", []
    for cargo, todo in zip(cargoes, todos, strict=False):
        path, names = (
            f"tolls/zone_{rng.randrange(999)}/{cargo}.py",
            [f"{cargo}_{port}_{n}" for port in ports for n in range(5)],
        )
        rates = {name: f"    return weight * {rng.randrange(10_000)} + harbour_fee(ship)" for name in names}
        source = "\n\n".join(
            f'def {name}(ship, weight):\n    """In cents."""\n{rate}\n' for name, rate in rates.items()
        )
        wrong = rng.choice(names)
        failure = f"E   AssertionError: {wrong} in {path} is {rng.randrange(999)} too high"
        passed = [f"tests/test_tolls.py::test_{name} PASSED" for name in names if name != wrong]
        yield (
            "run",
            {"command": f"pytest -v -k {cargo}"},
            "\n".join([*passed, failure, "1 failed, 29 passed"]),
            [todo["content"]],
        )
        yield "read", {"path": path}, source, [failure]
        yield (
            "run",
            {"command": f"git log {path}"},
            "\n".join(f"{rng.getrandbits(28):07x} Adjust a toll" for _ in range(40)),
            [path],
        )
        yield (
            "edit",
            {"path": path, "old": rates[wrong], "new": f"{rates[wrong]} - 1"},
            "Done.",
            [rates[wrong], failure],
        )
        changed.append(path)
    yield "run", {"command": "git diff --stat"}, "", changed
