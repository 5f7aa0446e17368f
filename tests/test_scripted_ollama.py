"""Most tests stand on the scripted Ollama. Here it gets the same requests as the real one."""

import json

import httpx2
import pytest

from support.chats import PERSONA, assistant, system, tool, user
from support.prompter import Prompter, serving
from support.real_ollama import MODEL
from support.vocabularies import SAMPLES

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
SAIL = tool("sail", "<출항> & back", to={"enum": ["sea"], "title": "To", "type": "string"}, crew={"type": "array"})
SAIL["function"]["parameters"]["required"] = ["to"]
CALL = {"function": {"name": "sail", "arguments": {"to": "<바다>\n", "crew": [1, {"z": 2, "a": None}]}}}
STEP = [assistant("") | {"tool_calls": [CALL] * 2, "thinking": "Hm."}, *[{"role": "tool", "content": "Gone."}] * 2]
TOUCHING = [PERSONA, system("Be brief."), user(" a\ud83d"), user("b") | {"images": [PIXEL]}, *[assistant("c")] * 2]
RENDER = {"model": MODEL, "stream": False, "_debug_render_only": True, "options": {"num_ctx": 2048}}
LIVE = {"model": MODEL, "stream": False, "options": {"num_ctx": 2048, "num_predict": 1}}


@pytest.fixture(scope="module")
def ask_both(server):
    def ask(url, route, body):
        answer = httpx2.request("POST" if body else "GET", url + route, content=body and json.dumps(body), timeout=60)
        return answer.json() | {"status": answer.status_code}

    with serving(Prompter()) as prompter:
        prompter.script = None
        yield lambda route, body=None: (ask(prompter.url, route, body), ask(server.url, route, body))


def assert_within(scripted, real, but=("modified_at", "size")):
    """The scripted answer may leave fields out."""
    for key in scripted.keys() - set(but):
        if isinstance(scripted[key], dict):
            assert_within(scripted[key], real[key])
        else:
            assert scripted[key] == real[key], key


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/api/version", None),
        ("/api/show", {"model": MODEL}),
        ("/api/show", {"model": f"{MODEL}:latest", "verbose": True}),
        ("/api/show", {"model": "absent"}),
        ("/api/chat", {"model": "absent"}),
        ("/api/chat", RENDER | {"messages": [user("Hi")], "think": True}),
        ("/api/chat", RENDER | {"messages": TOUCHING}),
        (
            "/api/chat",
            RENDER
            | {"messages": [user("Go."), *STEP], "tools": [SAIL, {"type": "function", "function": {"name": "f"}}]},
        ),
    ],
)
def test_it_answers_as_ollama_does(ask_both, route, body):
    assert_within(*ask_both(route, body))


def test_it_counts_a_prompt_as_ollama_does(ask_both):
    scripted, real = ask_both(
        "/api/chat", LIVE | {"messages": [user("\n".join(text[:24] for text in SAMPLES.values()))]}
    )
    assert scripted["prompt_eval_count"] == real["prompt_eval_count"]


@pytest.mark.parametrize(("route", "field"), [("/api/tags", "models"), ("/api/ps", "models"), ("/v1/models", "data")])
def test_it_loads_and_lists_the_model_as_ollama_does(ask_both, route, field):
    assert_within(*ask_both("/api/chat", {"model": MODEL}))
    (scripted,), real = (answer[field] for answer in ask_both(route))
    (same,) = [entry for entry in real if f"{MODEL}:latest" in entry.values()]
    assert_within(scripted, same)
