"""A store that goes away turns no keys off, is not made anew, and shows in the health check."""

import sqlite3
import sys
from contextlib import ExitStack, closing

import psutil
import pytest
from starlette.testclient import TestClient
from typer.testing import CliRunner

from support.chats import user
from support.processes import eventually
from support.real_ollama import MODEL
from support.stores import Backing
from windowseat.cli import app as command
from windowseat.engine import Engine
from windowseat.memory import registry
from windowseat.server import create_app, health
from windowseat.settings import load_settings
from windowseat.store import Store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It moves open files, and sets Linux's limits.")


def move_folder(file):
    file.parent.rename(file.parent.with_name("moved"))


def delete_files(file):
    for path in file.parent.glob(f"{file.name}*"):
        path.unlink()


def replace_with_new_store(file):
    delete_files(file)
    with closing(Store(file)) as store, store.transaction():
        pass


def truncate(file):
    file.write_bytes(b"")


def corrupt(file):
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    file.write_bytes(b"Not a database. " * 9999)


FAULTS = [move_folder, delete_files, replace_with_new_store, truncate, corrupt]


@pytest.fixture
def serve(stand_in, data, monkeypatch):
    monkeypatch.setattr(health, "FRESH_SECONDS", 0)
    model = stand_in()

    def start(**given):
        settings = load_settings(None, upstream=model.url, window=4096, **{"data_dir": data} | given)
        return stack.enter_context(TestClient(create_app(Engine.of(settings)), "http://localhost"))

    with ExitStack() as stack:
        yield start


def chat(http, key="", text="Hi"):
    body = {"model": MODEL, "messages": [user(text)], "stream": False}
    return http.post("/u/ana/api/chat", json=body, headers={"x-api-key": key})


def create_key(*flags):
    return CliRunner().invoke(command, ["keys", "create", "ana", *map(str, flags)]).stdout.strip()


def is_healthy(http):
    state = http.get("/windowseat/health").json()
    assert state["store"] == (state["status"] == "ok")
    return state["store"]


@pytest.mark.parametrize("fault", FAULTS)
def test_once_keys_are_on_a_lost_store_lets_nobody_in(serve, data, fault):
    key, http = create_key("--data-dir", data), serve()
    assert [chat(http).status_code, chat(http, key).status_code, is_healthy(http)] == [401, 200, True]
    fault(data / "memory.sqlite")
    assert [is_healthy(http), chat(http).status_code, chat(http, key).status_code] == [False, 503, 503]
    assert str(data) not in chat(http).text


@pytest.mark.parametrize("fault", FAULTS[1:])
def test_keys_stay_on_if_the_store_was_lost_before_the_start(serve, data, fault, caplog):
    create_key("--data-dir", data)
    fault(data / "memory.sqlite")
    http = serve()
    assert (chat(http).status_code, is_healthy(http)) == (503, False)
    assert "Nobody can be let in" in caplog.text and str(data) in caplog.text


def test_keys_stay_on_while_postgresql_is_down_or_emptied(serve, data, postgres):
    store = Backing(data, postgres.new_database())
    key, running = create_key(*store.flags, "--data-dir", data), serve(**store.settings)
    postgres.stop()
    try:
        proxies = [running, serve(**store.settings)]
        assert [chat(http, given).status_code for http in proxies for given in ("", key)] == [503] * 4
    finally:
        postgres.start()
    assert [chat(http, given).status_code for http in proxies for given in ("", key)] == [401, 200] * 2
    store.sql("DELETE FROM keys")
    assert [(chat(http).status_code, is_healthy(http)) for http in proxies] == [(503, False)] * 2
    assert chat(serve()).is_success  # the SQLite store in the same folder never had keys


def test_without_keys_chats_go_on_and_are_stored_once_the_folder_is_back(serve, data):
    http, moved = serve(), data.with_name("moved")
    chat(http, text="I love tea.")
    data.rename(moved)
    report = chat(http, text="I live in Busan.").headers["X-Windowseat-Report"]
    assert "moved, deleted or replaced" in str(http.get(f"/u/ana/windowseat/reports/{report}").json()["warnings"])
    assert not is_healthy(http) and not data.exists()
    assert Backing(moved).sql("SELECT count(*) FROM messages WHERE text LIKE '%Busan%'") == [(0,)]
    moved.rename(data)
    chat(http)
    assert is_healthy(http) and "Busan" in http.get("/u/ana/windowseat/memory").text


def test_what_waits_for_the_store_stays_in_ram_while_other_users_crowd_it(serve, data, monkeypatch):
    monkeypatch.setattr(registry, "HELD", 1)
    http, moved = serve(), data.with_name("moved")
    chat(http, text="I love tea.")
    data.rename(moved)
    report = chat(http, text="I live in Busan.").headers["X-Windowseat-Report"]
    eventually(lambda: "not stored yet" in http.get(f"/u/ana/windowseat/reports/{report}").text)
    http.post("/u/ben/api/chat", json={"model": MODEL, "messages": [user("Hi")], "stream": False})
    moved.rename(data)
    chat(http)
    assert "Busan" in http.get("/u/ana/windowseat/memory").text


def test_without_keys_a_store_that_is_unreadable_at_the_start_fails_no_chat(serve, data):
    data.mkdir()
    (data / "memory.sqlite").write_text("Not a database. " * 99)
    assert chat(http := serve()).is_success and not is_healthy(http)


def test_health_makes_no_store(serve, data):
    assert is_healthy(serve()) and not data.exists()


def test_health_tries_a_write(serve, data):
    chat(http := serve())
    process = psutil.Process()
    room = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, ((data / "memory.sqlite-wal").stat().st_size, room[1]))
    try:
        assert not is_healthy(http)
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, room)
    assert is_healthy(http)


def test_health_counts_a_failed_write_until_one_succeeds(serve, data):
    chat(http := serve())
    store = Backing(data)
    store.sql("CREATE TRIGGER no_room BEFORE INSERT ON messages BEGIN SELECT RAISE(FAIL, 'disk full'); END")
    assert chat(http, text="I love tea.").is_success and not is_healthy(http)
    store.sql("DROP TRIGGER no_room")
    assert chat(http).is_success and is_healthy(http)
