import json
import socket
from contextlib import ExitStack

import pytest

from support.chats import small_talk, tool, user
from support.processes import eventually
from support.prompter import HANG, serving
from support.proxy import running_proxy
from support.stand_ins import StandIn

LIMITS = {"body_mb": 2, "json_values": 2000, "nesting": 12, "request_messages": 100, "tools": 5, "name_length": 20}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    settings = {f"max_{name}": most for name, most in (LIMITS | {"waiting": 3}).items()}
    with (
        serving(StandIn()) as model,
        running_proxy(tmp_path_factory.mktemp("strict"), model.url, window=4096, **settings) as proxy,
    ):
        proxy.model = model
        yield proxy


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("setting", "within", "past"),
    [
        ("max_body_mb", {"padding": "x" * 2_000_000}, {"padding": "x" * 2_100_000}),
        ("max_json_values", {"padding": [0] * 1900 + [',"\\' * 3000]}, {"padding": [0] * 2001}),
        ("max_nesting", {"padding": nested(11)}, {"padding": nested(12)}),
        ("max_request_messages", {"messages": small_talk(50)}, {"messages": [*small_talk(50), user("Hi")]}),
        ("max_tools", {"tools": [tool("t")] * 5}, {"tools": [tool("t")] * 6}),
    ],
)
def test_a_request_past_a_limit_is_refused_by_the_settings_name(strict, setting, within, past):
    assert strict.chat(**{"messages": [user("Hi")]} | within).is_success
    for route in ("/api/chat", "/v1/messages", "/api/embed", "/u/ana/windowseat/memory/pins"):
        response = strict.http.post(route, json={"model": "big", "messages": [user("Hi")]} | past)
        assert response.status_code == 413 and setting in response.text


def test_a_body_of_no_stated_length_is_stopped_at_the_limit(strict):
    assert strict.http.post("/api/chat", content=iter([b" " * 2**20] * 3)).status_code == 413


def test_a_body_that_is_announced_too_large_is_refused_unread(strict):
    with socket.create_connection(("127.0.0.1", strict.http.base_url.port)) as line:
        line.sendall(b"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
        assert line.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    "given", [{"base": "/u/{}"}, {"base": "/u/ana/a/{}"}, {"model": "{}"}, {"X-Windowseat-Conversation": "{}"}]
)
def test_names_have_a_length(strict, given):
    ((key, form),) = given.items()
    for length, status in ((20, 200), (21, 400)):
        named = {key: form.format("n" * length)}
        assert strict.chat([user("Hi")], **({"headers": named} if "-" in key else named)).status_code == status


def test_too_many_waiting_requests_get_429_until_one_ends(strict):
    strict.model.script, body = ["Well", HANG], {"model": "big", "messages": [user("Hi")]}
    with ExitStack() as streams:
        for _ in range(3):
            streams.enter_context(strict.http.stream("POST", "/api/chat", json=body))
        strict.model.script = ["Aye."]
        refused = strict.chat([user("Hi")])
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert strict.http.get("/windowseat/health").is_success
    eventually(lambda: strict.chat([user("Hi")]).is_success)
