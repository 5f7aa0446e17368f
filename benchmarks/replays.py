"""Long chats and an agent's run, replayed with scripted replies. What does each prompt hold, and cost?"""

import json
import random
import statistics
import time
from contextlib import contextmanager
from itertools import takewhile

import lab
from rivals import BARE, NAMES, OURS, TRIM, Model
from stories import generate

from support.chats import system, tool, user
from support.processes import eventually
from support.prompter import Prompter, serving
from support.proxy import running_proxy
from support.real_ollama import MODEL

TYPING_SECONDS = 0.5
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


@contextmanager
def rivals(server, window, tools=None):
    """Gives a function that sends a turn all three ways, and returns each one's prompt and its fresh tokens."""
    model = Model(server.url, MODEL, window, tools)
    caches = {name: Cache(model) for name in NAMES}
    with (
        serving(Prompter(server.url)) as prompter,
        lab.folder() as folder,
        running_proxy(folder, prompter.url, window=window) as proxy,
    ):
        eventually(lambda: "is ready" in proxy.log.read_text(), 900)

        def send(messages, reply, pause=0):
            prompter.script = [{"message": reply}]
            proxy.chat(messages, "/u/me", tools=tools).raise_for_status()
            prompts = {BARE: model.reads(model.overfull(messages)), TRIM: model.reads(model.trimmed(messages))}
            prompts[OURS] = prompter.rendered(prompter.chats[-1])
            turn = {name: (prompt, caches[name].read(prompt, reply["content"])) for name, prompt in prompts.items()}
            time.sleep(pause)
            while prompter.warm_ups:
                caches[OURS].read(prompter.rendered(prompter.warm_ups.pop(0)))
            return turn, model.tokens(messages) > window

        yield send, proxy


def means(turns, figure, form):
    return (format(statistics.mean(figure(*turn[name], needs) for turn, needs in turns), form) for name in NAMES)


def fresh_tokens(prompt, fresh, needs):
    return fresh


def long_replies(server, stories, args):
    story, turns, asked = generate(seed=3, exchanges=90, long_replies=True), [], []
    with rivals(server, 4096) as (send, proxy):
        for end in range(2, len(story.messages), 2):
            turn, is_past = send(story.messages[:end], story.messages[end], TYPING_SECONDS)
            turns += [(turn, ())] * is_past
        lab.await_vectors(proxy.data)
        for question in (question for question in story.questions if question.key):
            turn, _ = send([*story.messages, user(question.text)], story.messages[-1] | {"content": "Aye."})
            asked.append((turn, question.evidence))
    yield "Long replies: tokens that a turn waits for", *means(turns, fresh_tokens, ",.0f")
    yield f"Long replies: evidence in the prompt, {len(asked)} questions", *means(asked, has_all, ".2f")


def agent(server, stories, args):
    messages, steps = [system("You are a careful programmer."), user(TASK)], []
    with rivals(server, 8192, TOOLS) as (send, _):
        for name, arguments, result, needs in coding_run(random.Random(0)):
            call = {
                "role": "assistant",
                "content": "",
                "tool_calls": [{"function": {"name": name, "arguments": arguments}}],
            }
            turn, is_past = send(messages, call)
            steps += [(turn, needs)] * is_past
            messages += [call, {"role": "tool", "tool_name": name, "content": result}]
    yield "An agent: steps that have the task", *means(steps, lambda prompt, *_: TASK in prompt, ".2f")
    yield f"An agent: steps that have the paths and lines they need, of {len(steps)}", *means(steps, has_all, ".2f")
    yield "An agent: tokens that a step waits for", *means(steps, fresh_tokens, ",.0f")


def has_all(prompt, fresh, needs):
    return all(text in prompt or json.dumps(text)[1:-1] in prompt for text in needs)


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
