"""Current hosted models, each as a stand-in that enforces their rules."""

from contextlib import ExitStack

import pytest

from support.chats import assistant, step, tool, user
from support.clients import LOOKUP, by_anthropic, by_chat_completions, by_responses, every_client
from support.hosted import Claude, Gemini, Gpt
from support.processes import free_port
from support.prompter import serving
from support.proxy import running_proxy
from support.stand_ins import StandIn
from windowseat import Windowseat, WindowseatError

TIDE = ("lookup", {"query": "tide"})
CLAUDES_TOOLS = [{"name": "lookup", "input_schema": LOOKUP["parameters"]}]
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    with ExitStack() as stack:
        servers = {kind.__name__.lower(): stack.enter_context(serving(kind())) for kind in (Claude, Gpt, Gemini)}
        upstreams = {
            name: {"url": server.url, "hosted": True, "kind": "anthropic" if name == "claude" else "openai"}
            for name, server in servers.items()
        }
        proxy = stack.enter_context(
            running_proxy(tmp_path_factory.mktemp("hosted"), servers["gpt"].url, upstreams=upstreams)
        )
        vars(proxy).update(servers)
        yield proxy


@pytest.fixture
def model(request):
    """A name that the proxy has learned nothing about."""
    return "".join(filter(str.isalnum, request.node.name))


def claudes_turn(door, model, history, base="", **fields):
    ask = {"model": f"claude/{model}", "messages": history, "max_tokens": 99, "tools": CLAUDES_TOOLS} | fields
    response = door.http.post(f"{base}/v1/messages", json=ask)
    assert response.is_success, response.text
    blocks = response.json()["content"]
    results = [{"type": "tool_result", "tool_use_id": b["id"], "content": "High."} for b in blocks if "id" in b]
    history += [assistant(blocks), user(results)]
    return response


@both_ways
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_claudes_blocks_go_both_ways_unchanged_and_in_order(door, model, stream):
    history, refused = [user("Tide?")], len(door.claude.refused)
    assert by_anthropic(door, f"claude/{model}", history, stream, True) == ("Part 1.Part 5.", [TIDE])
    reply = door.claude.reply
    by_anthropic(door, f"claude/{model}", history, stream, True)
    assert door.claude.accepted[-1]["messages"][1]["content"] == reply and len(door.claude.refused) == refused


@pytest.mark.parametrize("thinking", [{}, {"thinking": {"type": "adaptive"}}, {"thinking": {"type": "disabled"}}])
def test_claude_goes_on_after_a_pin_has_changed_what_came_before_a_thought(door, model, thinking):
    history, base, refused = [user("Tide?")], f"/u/{model[-40:]}", len(door.claude.refused)
    claudes_turn(door, model, history, base)
    claudes_turn(door, "other", [user("Remember that I moor at pier 4.")], base)
    for _ in range(2):
        claudes_turn(door, model, history, base, **thinking)
    assert "pier 4" in str(door.claude.accepted[-1]["system"]) and len(door.claude.refused) == refused + 1


@pytest.mark.parametrize("route", ["/v1/messages", "/v1/chat/completions"])
def test_a_setting_that_a_model_refuses_is_dropped_with_a_warning(door, model, route):
    ask = {"model": f"claude/{model}", "messages": [user("Hi")], "temperature": 0.7, "top_p": 0.9, "top_k": 40}
    refused = len(door.claude.refused)
    for _ in range(2):
        assert "temperature, top_k, top_p" in str(door.report(door.http.post(route, json=ask))["warnings"])
    assert len(door.claude.refused) == refused + 3


def test_a_refusal_teaches_only_what_has_proved_to_help(tmp_path):
    with serving(StandIn()) as server, Windowseat(server.url, window=4096, data_dir=tmp_path) as seat:
        server.refuses = lambda body: body.get("temperature", 0) > 2 and "Invalid 'temperature': above maximum."
        for temperature, sent in ((5, None), (0.5, 0.5)):
            seat.chat("big", [user("Hi")], options={"temperature": temperature})
            assert server.chats[-1].get("temperature") == sent

        server.refuses = lambda body: "Your seed money has run out."
        with pytest.raises(WindowseatError, match="run out"):
            seat.chat("big", [user("Hi")], options={"seed": 7})
        server.refuses = lambda body: None
        seat.chat("big", [user("Hi")], options={"seed": 7})
        assert server.chats[-1]["seed"] == 7


def test_warming_claudes_cache_asks_for_no_reply(door, model):
    reply = claudes_turn(door, model, [user("Warming up.")], "/u/warm", max_tokens=0).json()
    assert (reply["content"], reply["usage"]["cache_creation_input_tokens"]) == ([], 50)
    assert "Warming" not in door.http.get("/u/warm/windowseat/memory/export").text


def test_cached_tokens_are_told_in_each_protocol(door, model):
    usage = claudes_turn(door, model, [user("Hi")]).json()["usage"]
    assert [usage[f"{kind}input_tokens"] for kind in ("", "cache_read_", "cache_creation_")] == [2, 30, 10]
    usage = door.openai.chat.completions.create(model=f"claude/{model}", messages=[user("Hi")]).usage
    assert (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens) == (42, 30)
    usage = door.openai.responses.create(model=f"gpt/{model}", input="Hi", tools=[{"type": "function"} | LOOKUP]).usage
    assert (usage.input_tokens, usage.input_tokens_details.cached_tokens) == (40, 30)


@every_client
def test_tools_reach_a_model_that_takes_them_only_in_responses(door, model, ask, stream):
    history, refused = [user("Tide?")], len(door.gpt.refused)
    for _ in range(2):
        assert ask(door, f"gpt/{model}", history, stream, True) == ("One moment.", [TIDE])
    sent = door.gpt.accepted[-1]
    assert (sent["input"][-1]["output"], sent["store"], len(door.gpt.refused)) == ("High.", False, refused + 1)


@both_ways
def test_codex_sends_sealed_items_back_as_they_came(door, model, stream):
    history = [user("Tide?")]
    by_responses(door, f"gpt/{model}", history, stream, True)
    reply = door.gpt.reply
    by_responses(door, f"gpt/{model}", history, stream, True)
    sent = door.gpt.accepted[-1]["input"][1:-1]
    assert [{key: item[key] for key in given} for item, given in zip(sent, reply, strict=True)] == reply


def test_codex_keeps_its_namespaces_and_settings_but_not_another_models_reasoning(door, model):
    tools = [{"type": "namespace", "name": "charts", "tools": [{"type": "function"} | LOOKUP]}]
    thought = {"type": "reasoning", "id": "rs_0", "summary": [{"type": "summary_text", "text": "Hm."}]}
    history = [user("Hi"), thought, assistant("Aye."), user("Tide?")]
    own = {"reasoning": {"effort": "xhigh", "summary": "auto"}, "text": {"verbosity": "low"}, "prompt_cache_key": "k"}
    response = door.openai.responses.create(model=f"gpt/{model}", input=history, tools=tools, temperature=0.2, **own)
    assert response.output[-1].namespace == "charts" and own.items() <= door.gpt.accepted[-1].items()


def test_the_effort_none_keeps_tools_in_chat_completions(door, model):
    tools = [{"type": "function"} | LOOKUP]
    response = door.openai.responses.create(model=f"gpt/{model}", input="Hi", tools=tools, reasoning={"effort": "none"})
    assert response.output_text == "Aye."


@both_ways
@pytest.mark.parametrize("ask", [by_chat_completions, by_responses, by_anthropic])
def test_gemini_gets_its_signatures_back(door, model, ask, stream):
    history = [user("Tide?")]
    for _ in range(2):
        assert ask(door, f"gemini/{model}", history, stream, True) == ("One moment.", [TIDE])


def test_unknown_fields_of_a_reply_survive_a_restart_with_the_client(door, model):
    ask = {"messages": [user("Tide?")], "tools": [tool("lookup")]}
    reply = door.http.post("/v1/chat/completions", json=ask | {"model": f"gemini/{model}"}).json()
    ask["messages"] += [reply["choices"][0]["message"], step("High.", "call-0")[1]]
    assert door.http.post("/v1/chat/completions", json=ask | {"model": "gemini/unknown-to-us"}).is_success
    assert door.gemini.accepted[-1]["messages"][1]["seals"] == [1, 2]


def test_an_error_in_a_list_is_told(door, model):
    chat = [user("Tide?"), *step("High.")]
    response = door.http.post("/v1/chat/completions", json={"model": f"gemini/{model}", "messages": chat})
    assert response.status_code == 400 and "missing a thought_signature" in response.text


def test_a_socks_proxy_in_the_environment_is_used(monkeypatch, tmp_path):
    with serving(StandIn()) as server:
        for name in ("ALL_PROXY", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, f"socks5://127.0.0.1:{free_port()}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "elsewhere.example")
        upstreams = {"cloud": {"url": server.url, "kind": "openai", "hosted": True}}
        with Windowseat(upstreams=upstreams, data_dir=tmp_path) as seat, pytest.raises(WindowseatError, match="reach"):
            seat.chat("cloud/big", [user("Hi")])
