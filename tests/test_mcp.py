"""The MCP server, through the official client."""

import json
import os
import re
import sys
from contextlib import contextmanager

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from starlette.testclient import TestClient
from typer.testing import CliRunner

from support.chats import step, tool, user
from support.command import run
from support.processes import WINDOWSEAT
from support.proxy import running_proxy
from support.real_ollama import MODEL
from windowseat.cli import app
from windowseat.conversation import Message
from windowseat.engine import Engine
from windowseat.server import create_app
from windowseat.settings import load_settings
from windowseat.store import Store
from windowseat.store.keys import create_key

LOG = "\n".join(f"berth {n} holds a {'kraken' if n == 150 else 'dinghy'}" for n in range(1, 301))
LOG_ID = Message.of("tool", LOG).digest.hex()[:12]
LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture(scope="module")
def keyed(_prompter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    roles = dict.fromkeys(("ana", "bo", "cy", "di"), "user") | {"desk": "front-end"}
    keys = {name: create_key(Store(folder / "data" / "memory.sqlite"), name, role) for name, role in roles.items()}
    with running_proxy(folder, _prompter.url, window=2048, max_nesting=20) as proxy:
        proxy.key = {name: {"Authorization": f"Bearer {secret}"} for name, secret in keys.items()}
        yield proxy


@contextmanager
def connected(server, **options):
    """Gives a function that calls a tool. An error's text starts with "Error"."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **options)) as client:

        def call(name, **arguments):
            result = portal.call(client.call_tool, name, arguments)
            assert result.is_error == result.content[0].text.startswith("Error")
            return result.content[0].text

        call.tools = {offered.name for offered in portal.call(client.list_tools).tools}
        yield call


def over_http(proxy, who, base="", **options):
    http = httpx2.AsyncClient(headers=proxy.key[who], timeout=60)
    return connected(streamable_http_client(f"{proxy.url}{base}/windowseat/mcp", http_client=http), **options)


def say(proxy, who, *messages, **more):
    body = {"model": MODEL, "messages": messages} | more
    assert proxy.http.post("/v1/chat/completions", json=body, headers=proxy.key[who]).is_success


def found(text):
    return list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize(("who", "transport"), [("ana", "http"), ("bo", "stdio")])
def test_every_tool_works_on_the_memory_that_chats_use(keyed, prompter, who, transport):
    say(keyed, who, user("I live in Busan."))
    say(keyed, who, user("Check the berths."), *step(LOG))
    assert "berth 77 " not in prompter.prompt
    arguments = ["mcp", "--user", who, "--data-dir", str(keyed.data)]
    stdio = StdioServerParameters(command=WINDOWSEAT, args=arguments, env=dict(os.environ))
    with over_http(keyed, who) if transport == "http" else connected(stdio) as call:
        assert call.tools == {"search_memory", "pin_memory", "set_aside_memory", "read_result"}
        assert call("read_result", id=LOG_ID) == LOG
        assert call("read_result", id=LOG_ID, first_line=77, last_line=78) == "\n".join(LOG.splitlines()[76:78])
        assert "lines 1 to 300" in call("read_result", id=LOG_ID, first_line=301)
        call("pin_memory", text="Answer in Danish.")
        assert "1 to 2000 characters" in call("pin_memory", text=" ")
        (fact, *_) = found(call("search_memory", query="Busan"))
        assert (fact["kind"], fact["text"]) == ("fact", "I live in Busan.")
        call("set_aside_memory", id=fact["id"])
        assert "Busan" not in call("search_memory", query="Busan")
    say(keyed, who, user("Do I live in a big town?"))
    assert "Answer in Danish." in prompter.prompt and "Busan" not in prompter.prompt
    assert keyed.http.post(f"/windowseat/memory/{fact['id']}/restore", headers=keyed.key[who]).is_success
    say(keyed, who, user("Hello"))
    assert "Busan" in prompter.prompt


@pytest.mark.parametrize(
    "lines",
    [
        [f"12:{n % 60:02} berth {n} holds a dinghy{', and so on' * 40 * (n == 3)}" for n in range(400)],
        ["<file>", *(f"{n + 500}: {'    ' * (n % 4 > 0)}berth_{n} = ({n}," for n in range(400)), "</file>"],
    ],
    ids=["a log", "a part of a file"],
)
def test_the_lines_that_a_mark_names_are_those_that_it_stands_for(keyed, prompter, lines):
    say(keyed, "di", user("Look."), *step("\n".join(lines)), tools=[tool("seat_read_result")])
    shown = prompter.chats[-1]["messages"][-1]["content"]
    with over_http(keyed, "di") as call:

        def read(mark):
            return call("read_result", id=id, first_line=int(mark[1]), last_line=int(mark[2]))

        (id, *_) = re.findall(r"as ([0-9a-f]{12})]", shown)
        filled = re.sub(r"\[lines (\d+)-(\d+) left out.*]", read, shown)
    assert set(lines) <= set(filled.splitlines()) and len(filled.splitlines()) < len(lines) + 5


def test_no_tool_reaches_another_users_memory(keyed, prompter):
    say(keyed, "cy", user("I live in Tromso."), *step(secret := "The safe opens with 7719."))
    result = Message.of("tool", secret).digest.hex()[:12]
    with over_http(keyed, "cy", mode="legacy") as call:
        (fact, *_) = found(call("search_memory", query="Tromso"))
        assert call("read_result", id=result) == secret
    for who, base in (("bo", ""), ("desk", "/u/bo"), ("cy", "/u/cy/a/clerk")):
        with over_http(keyed, who, base) as call:
            assert call("search_memory", query="Tromso safe") == "Nothing was found."
            assert "No result" in call("read_result", id=result)
            assert "No memory" in call("set_aside_memory", id=fact["id"])


def test_what_was_forgotten_stays_out_of_a_result_and_a_result_never_becomes_a_fact(keyed, prompter):
    say(keyed, "di", user("Check the berths."), *step(LOG))
    say(keyed, "di", user("Was the regatta at Skagen called off?"))
    with over_http(keyed, "di") as call:
        (asked, *_) = found(call("search_memory", query="regatta Skagen"))
        assert found(call("set_aside_memory", id=asked["id"]))[0]["text"] == asked["text"]
        assert "Skagen" not in call("search_memory", query="regatta Skagen")
        (stretch, *_) = found(call("search_memory", query="kraken"))
        assert "the user's own words" in call("set_aside_memory", id=stretch["id"])
        keyed.http.delete(f"/windowseat/memory/{stretch['id']}", headers=keyed.key["di"])
        assert "berth 1 " in (left := call("read_result", id=LOG_ID)) and "kraken" not in left
        keyed.http.delete(f"/windowseat/memory/{stretch['id'].split('-')[0]}", headers=keyed.key["di"])
        assert "No result" in call("read_result", id=LOG_ID)


@pytest.mark.parametrize(
    ("who", "request_", "headers", "status"),
    [
        ("ana", "POST ", {}, 200),
        (None, "POST ", {}, 401),
        ("bo", "POST /u/ana", {}, 403),
        ("bo", "POST ", {"X-Windowseat-User": "ana"}, 403),
        ("ana", "POST ", {"Host": "elsewhere.example"}, 403),
        ("ana", "POST ", {"Origin": "http://localhost:3000"}, 403),
        ("desk", "POST ", {}, 400),  # with no user there is no memory, so the model is not offered the tools
        ("ana", "GET ", {}, 405),
    ],
)
def test_the_route_keeps_the_proxys_checks(keyed, who, request_, headers, status):
    method, base = request_.split(" ")
    headers = headers | keyed.key.get(who, {}) | {"Accept": "application/json, text/event-stream"}
    assert keyed.http.request(method, f"{base}/windowseat/mcp", json=LIST_TOOLS, headers=headers).status_code == status


def test_the_route_keeps_the_proxys_limits(keyed):
    deep = LIST_TOOLS | {"params": json.loads("[" * 30 + "]" * 30)}
    assert "max_nesting" in keyed.http.post("/windowseat/mcp", json=deep, headers=keyed.key["ana"]).text


def test_without_the_extra_the_route_and_the_command_say_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    monkeypatch.delitem(sys.modules, "windowseat.server.mcp_tools", raising=False)
    with TestClient(create_app(Engine.of(load_settings())), "http://localhost") as http:
        answer = http.post("/u/ana/windowseat/mcp", json=LIST_TOOLS)
    ran = CliRunner().invoke(app, ["mcp", "--user", "ana"])
    assert (answer.status_code, ran.exit_code) == (501, 1)
    assert all('pip install "mcp>=2.4,<3"' in text for text in (answer.json()["error"], ran.output))


def test_a_related_hit_is_set_apart_from_a_match_here_and_on_the_command_line(keyed):
    for text in ("My boat is red.", "My van is red."):
        assert run("memory", "add", text, "--user", "eve", "--data-dir", keyed.data)[0] == 0
    with over_http(keyed, "desk", "/u/eve") as call:
        hits = [(hit["text"], hit.get("related")) for hit in found(call("search_memory", query="red boat"))]
    assert hits == [("My boat is red.", None), ("My van is red.", True)]
    printed = run("memory", "search", "red boat", "--user", "eve", "--data-dir", keyed.data)[1]
    assert printed.index("My boat") < printed.index("Related") < printed.index("My van")
