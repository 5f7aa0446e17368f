"""Kills, hangs, full disks and lost databases. benchmarks/endurance.py does the same under load."""

import json
import sys

import psutil
import pytest

from support.chats import assistant, small_talk, texts, user
from support.processes import eventually
from support.prompter import BREAK_OFF, HANG
from support.real_ollama import MODEL
from support.stores import Backing

ANA = "/u/ana"
posix = pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's signals and limits.")


def stored(proxy):
    return [
        text
        for scope in proxy.http.get(f"{ANA}/windowseat/memory/export").json()["scopes"]
        for text in texts(scope["messages"])
    ]


def test_a_finished_exchange_outlives_a_kill_and_its_embedding_resumes(stand_in, start_proxy, store):
    model = stand_in()
    proxy = start_proxy(model.url, window=4096, **store.settings)
    assert proxy.chat([*small_talk(20), user("I live in Busan.")], ANA).is_success
    proxy.process.kill()
    assert store.sql("SELECT count(*) FROM messages") == [(42,)] and store.sql("SELECT text FROM items") == [
        ("I live in Busan.",)
    ]
    start_proxy(model.url, embedder="Xenova/all-MiniLM-L6-v2", **store.settings)
    eventually(lambda: store.sql("SELECT count(*) FROM vectors") == [(42,)], 120)


def test_an_upstream_that_hangs_or_breaks_off_gives_an_error_and_the_reply_is_not_remembered(stand_in, start_proxy):
    model = stand_in()
    proxy = start_proxy(model.url, window=4096, upstream_timeout=1)
    for model.script, status in (([HANG], 504), (["Half a", HANG], 504), (["Half a", BREAK_OFF], 502)):
        assert proxy.chat([user("Hi")], ANA).status_code == status
        last = json.loads(proxy.chat([user("Hi")], ANA, stream=True).text.splitlines()[-1])
        assert last["code"].startswith("upstream_")
    model.script = ["Whole."]
    proxy.chat([user("Hi")], ANA)
    assert stored(proxy) == ["Hi", "Whole."]


def test_an_upstream_that_is_killed_in_mid_stream_and_comes_back(stand_in, start_proxy):
    """Another Windowseat stands in for the server, as a process that can be killed."""
    model = stand_in()
    server = start_proxy(model.url, window=4096)
    proxy = start_proxy(server.url, window=4096, upstream_kind="openai")
    model.script = ["Half a", HANG]
    with proxy.http.stream("POST", f"{ANA}/api/chat", json={"model": MODEL, "messages": [user("Hi")]}) as reply:
        lines = reply.iter_lines()
        assert "Half a" in next(lines)
        server.process.kill()
        assert "broke" in json.loads(next(lines))["error"]
    assert proxy.chat([user("Hi")], ANA).json()["code"] == "upstream_down"
    assert proxy.http.get("/windowseat/health").json() == {"status": "degraded", "store": True, "upstreams": False}
    model.script = ["Whole."]
    start_proxy(model.url, window=4096, port=server.http.base_url.port)
    assert proxy.chat([user("Hi")], ANA).is_success and stored(proxy) == ["Hi", "Whole."]


@posix
def test_with_a_full_disk_chats_go_on_and_are_stored_later(stand_in, start_proxy):
    model = stand_in()
    proxy = start_proxy(model.url, window=4096)
    proxy.chat([user("I love tea.")], ANA)
    process = psutil.Process(proxy.process.pid)
    room = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, ((proxy.data / "memory.sqlite-wal").stat().st_size, room[1]))
    report = proxy.report(proxy.chat([user("I live in Busan.")], ANA), ANA)
    assert "not stored yet" in str(report["warnings"]) and "I love tea." in model.prompt
    process.rlimit(psutil.RLIMIT_FSIZE, room)
    proxy.chat([user("Hello")], ANA)
    assert Backing(proxy.data).sql("SELECT text FROM items ORDER BY number") == [
        ("I love tea.",),
        ("I live in Busan.",),
    ]


def test_with_the_database_gone_chats_go_on_and_are_stored_later(stand_in, start_proxy, postgres, data):
    model, store = stand_in(), Backing(data, postgres.new_database())
    proxy = start_proxy(model.url, window=4096, **store.settings)
    proxy.chat([user("I love tea.")], ANA)
    postgres.stop()
    try:
        report = proxy.report(proxy.chat([user("I live in Busan.")], ANA), ANA)
        assert proxy.http.get("/windowseat/health").json()["store"] is False
    finally:
        postgres.start()
    assert "went without memory" in str(report["warnings"]) and "not stored yet" in str(report["warnings"])
    assert "hunter2" not in str(report) + proxy.log.read_text("utf-8")
    proxy.chat([user("Hello")], ANA)
    assert store.sql("SELECT text FROM items ORDER BY number") == [("I love tea.",), ("I live in Busan.",)]


def test_a_question_without_memory_names_that_as_the_cause_of_its_epoch(stand_in, start_proxy, postgres, data):
    proxy = start_proxy(stand_in().url, window=4096, **Backing(data, postgres.new_database()).settings)
    chat = [user("I love tea."), assistant("Aye."), user("What did I tell you that I love?")]
    proxy.chat(chat[:1], ANA)
    postgres.stop()
    try:
        report = proxy.report(proxy.chat(chat, ANA), ANA)
    finally:
        postgres.start()
    assert report["epoch"]["reason"] == "memory was out of reach"


@posix
def test_shutdown_lets_a_running_reply_finish(stand_in, start_proxy):
    model = stand_in()
    proxy, model.script = start_proxy(model.url, window=4096), ["Slow ", 1.5, "reply."]
    with proxy.http.stream("POST", f"{ANA}/api/chat", json={"model": MODEL, "messages": [user("Hi")]}) as reply:
        proxy.process.terminate()
        assert json.loads(list(reply.iter_lines())[-1])["done"]
    proxy.process.wait(30)
    assert Backing(proxy.data).sql("SELECT text FROM messages ORDER BY id") == [("Hi",), ("Slow reply.",)]
