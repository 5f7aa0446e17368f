"""Valid input with a few random changes gets an answer or a refusal, and never a crash."""

import json
import random
import re
from copy import deepcopy

import pytest

from support.chats import assistant, step, system, tool, user
from support.command import run
from support.exports import as_lines, chatgpt, claude, open_webui, plain, sharegpt, sillytavern
from support.prompter import Prompter, serving
from support.proxy import running_proxy
from support.real_ollama import MODEL
from support.stand_ins import StandIn
from windowseat.wire.think import ThinkFilter

ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    float("nan"),
    "",
    " ",
    "x",
    "\0",
    "\ud83d",
    "data:,",
    [],
    [[]],
    [None],
    ["x"],
    {},
]
ODD += [[{}], {"x": None}, {"type": "text"}, {"type": []}, {"name": 1}, "system", "tool", "assistant", "text"]
IMAGE = "data:image/png;base64,iVBORw0KGgo="
SCHEMA = tool("f")["function"]["parameters"]
CHAT = [system("Be brief."), user("I love tea. Where?"), *step("4 m"), assistant("Aye.") | {"thinking": "Hm."}]
PARTS = [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": IMAGE}}]
BODIES = {
    "/api/chat": {
        "messages": [*CHAT, user("Look.") | {"images": [IMAGE[22:]], "name": "ana"}],
        "tools": [tool("lookup")],
        "options": {"num_ctx": 4096, "num_predict": 9, "stop": ["x"], "temperature": 0.5},
        "format": SCHEMA,
        "think": False,
        "keep_alive": "5m",
    },
    "/v1/chat/completions": {
        "messages": [*CHAT, user(PARTS)],
        "tools": [tool("lookup")],
        "tool_choice": {"type": "function", "function": {"name": "lookup"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": SCHEMA}},
        "stream_options": {"include_usage": True},
        "chat_template_kwargs": {"x": 1},
        "reasoning_effort": "none",
        "max_tokens": 9,
        "stop": "x",
    },
    "/v1/messages": {
        "system": [PARTS[0]],
        "messages": [
            user([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE[22:]}}]),
            assistant(
                [
                    {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                    {"type": "tool_use", "id": "c", "name": "f", "input": {}},
                ]
            ),
            user([{"type": "tool_result", "tool_use_id": "c", "content": [PARTS[0]], "is_error": True}]),
            assistant("Aye, "),
        ],
        "tools": [{"name": "f", "description": "Finds.", "input_schema": SCHEMA}],
        "tool_choice": {"type": "tool", "name": "f"},
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "max_tokens": 2000,
    },
    "/v1/responses": {
        "instructions": "Be brief.",
        "input": [
            user([{"type": "input_text", "text": "Look."}, {"type": "input_image", "image_url": IMAGE}]),
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "4 m"},
        ],
        "tools": [{"type": "function"} | tool("f")["function"]],
        "text": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "reasoning": {"effort": "none"},
    },
    "/api/generate": {"system": "Be brief.", "prompt": "Hi", "raw": False, "suffix": "", "context": [], "images": []},
    "/v1/completions": {"prompt": ["Hi"], "suffix": "x", "max_tokens": 9},
    "/v1/messages/count_tokens": {"system": "Be brief.", "messages": [user("Hi")]},
    "/api/show": {"name": "x"},
    "/windowseat/memory/pins": {"text": "Gate code 4471."},
}
EXPORTS = {"ChatGPT": [chatgpt()], "Open WebUI": [open_webui()], "SillyTavern": sillytavern(), "messages": plain()}
EXPORTS |= {"Claude": [claude()], "ShareGPT": [sharegpt()]}


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mutated(value, rng):
    value = json.loads(json.dumps(value))
    for _ in range(rng.choice([1, 1, 2, 3])):
        if spots := list(places(value)):
            (holder, key), (other, its_key) = rng.choice(spots), rng.choice(spots)
            if rng.random() < 0.15:
                del holder[key]
            else:
                holder[key] = deepcopy(other[its_key] if rng.random() < 0.15 else rng.choice(ODD))
    return value


def garbled(text, rng):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(["", '"', "\\", "[", "}", ",", "\n"]) + text[at + rng.choice([0, 1, 9, 10**6]) :]


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    with serving(StandIn()) as local, serving(StandIn("anthropic")) as hosted, serving(Prompter()) as ollama:
        ollama.can_render = ollama.has_vocabulary = False
        upstreams = {
            "claude": {"url": hosted.url, "kind": "anthropic"},
            "ollama": {"url": ollama.url, "models": [MODEL]},
        }
        with running_proxy(tmp_path_factory.mktemp("fuzz"), local.url, window=4096, upstreams=upstreams) as proxy:
            yield proxy


@pytest.mark.parametrize("route", BODIES)
def test_every_wire_parser(target, route, rounds):
    rng, statuses = random.Random(route), []
    for _ in range(max(rounds * len(list(places(BODIES[route]))) // 25, rounds // 2)):
        body = {"model": rng.choice(["big", "claude/big", MODEL]), "stream": rng.random() < 0.5} | BODIES[route]
        content = json.dumps(mutated(body, rng)) if rng.random() < 0.95 else garbled(json.dumps(body), rng)
        response = target.http.post(f"/u/fuzz{route}", content=content, timeout=30)
        assert response.status_code != 500, content
        statuses.append(response.status_code)
    assert statuses.count(200) >= len(statuses) / 20 and 400 in statuses, "the changes were too wild, or too tame"


def test_half_an_emoji_in_the_system_prompt_leaves_memory_working(seat):
    seat.chat(MODEL, [{"role": "system", "content": "Be kind \ud83d."}, user("I live in Busan.")], user="ana")
    assert [fact["text"] for fact in seat.memory("ana").facts()] == ["I live in Busan."]


@pytest.fixture
def import_(tmp_path, data):
    def import_(text):
        (file := tmp_path / "chats.json").write_text(text, "utf-8", "backslashreplace")
        status, out, err = run("import", file, "--user", "ana", "--data-dir", data)
        assert status in (0, 2), err
        return {name: int(number) for name, number in re.findall(r"(\w+): (\d+)", out)}

    return import_


@pytest.mark.parametrize("producer", [*EXPORTS, "Windowseat"])
def test_every_importer(import_, data, producer, rounds):
    def export():
        return json.loads(run("memory", "export", "--user", "ana", "--data-dir", data)[1])

    rng = random.Random(producer)
    assert import_(json.dumps(plain()))["messages"] == 2
    sample = EXPORTS.get(producer) or [export()]
    mutants = [mutated(sample, rng) for _ in range(rounds * 3)]
    stoppers = [mutant for mutant in mutants if "'agent': '" in str(mutant)]  # a bad name is refused with all its file
    mutants = [mutant for mutant in mutants if mutant not in stoppers]
    lists, lines = "\n".join(map(json.dumps, mutants[::2])), [as_lines(mutant) + " " for mutant in mutants[1::2]]
    for text in (lists, "\n".join(garbled(line, rng) if rng.random() < 0.2 else line for line in lines)):
        tally = import_(text)
        assert tally["read"] and tally["skipped"]
    for mutant in stoppers:
        import_(json.dumps(mutant))
    for mutant in mutants[: rounds // 16]:  # nothing can be read past a broken list
        import_(garbled(json.dumps(mutant), rng))
    assert export()["scopes"]


def test_the_think_filter(rounds):
    rng, split = random.Random(0), 0
    pieces = ["<think>", "</think>", "<thi", "nk>", "<", "/", "`", "```", "~~~", "\n", " ", "a", "가", "\ud83d"]
    for _ in range(rounds * 40):
        chunks, is_open = rng.choices(pieces, k=rng.randrange(30)), rng.random() < 0.5
        outputs = []
        for fed in (chunks, ["".join(chunks)]):
            splitter = ThinkFilter(is_open)
            deltas = [*map(splitter.feed, fed), splitter.finish()]
            outputs.append(("".join(d.text for d in deltas), "".join(d.reasoning for d in deltas)))
        assert outputs[0] == outputs[1], chunks
        split += all(outputs[0])
    assert split > rounds
