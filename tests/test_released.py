"""What was released keeps working: programs, and what they stored."""

import json
import runpy
import shutil
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData

from support.chats import texts, user
from support.command import run
from support.real_ollama import MODEL
from support.stores import Backing
from support.surface import surface
from windowseat import Windowseat

RELEASED = Path(__file__).with_name("released")
STORES = sorted(RELEASED.glob("store-*"))


def test_the_public_surface_is_all_there_and_nothing_joins_it_by_accident():
    assert surface() == set((RELEASED / "surface.txt").read_text("utf-8").splitlines())


@pytest.mark.parametrize("program", sorted(RELEASED.glob("program_*.py")), ids=lambda path: path.stem)
def test_an_old_program_works(program, prompter, data, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["program", prompter.url, MODEL, str(data)])
    runpy.run_path(str(program))
    assert capsys.readouterr().out == "It works.\n"


def is_within(old, new):
    """An export may gain fields."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.fixture(params=STORES, ids=lambda folder: folder.name)
def old(request, data):
    """Each folder has a store, its export, and the key and the chat that went into it."""
    shutil.copytree(request.param, data)
    return json.loads((data / "given.json").read_bytes())


def exported(data):
    return json.loads(run("memory", "export", "--user", "ana", "--data-dir", data)[1])


def test_an_old_store_opens_whole(old, data):
    assert is_within(json.loads((data / "export.json").read_bytes()), exported(data))
    assert Backing(data).sql("SELECT count(*) FROM vectors") == [(old.get("vectors_of_statements", 0),)]


def test_an_old_export_imports_whole(old, data, tmp_path):
    assert run("import", data / "export.json", "--data-dir", tmp_path / "new")[0] == 0
    assert is_within(json.loads((data / "export.json").read_bytes()), exported(tmp_path / "new"))


def test_an_old_chat_goes_on_with_its_key_and_its_memory(old, data, stand_in, start_proxy):
    def stored():
        return Backing(data).sql("SELECT count(*) FROM messages")[0][0]

    before, model = stored(), stand_in()
    proxy, key = start_proxy(model.url, window=2048, data_dir=data), {"x-api-key": old["key"]}
    assert proxy.chat([user("Hi")], model="big").status_code == 401
    assert proxy.chat([*old["chat"], user("Hm.")], headers=key, model="big").is_success
    assert stored() == before + 2  # the old messages still have their hashes

    proxy.chat([user("Which sail is torn, and what is the gate code? 돛은 어디에 있어?")], headers=key, model="big")
    assert all(text in model.prompt for text in ("periwinkle", "창고", "I live in Ulsan.", "high tide"))
    assert "4471" not in model.prompt


@pytest.fixture
def first(store, data):
    """The store of format 1, on either database. On PostgreSQL it has pgvector's column, as that release made it."""
    data.mkdir()
    shutil.copy(RELEASED / "store-1/memory.sqlite", data)
    if store.url:
        config, source, tables = Config(), Backing(data).engine, MetaData()
        config.set_main_option("script_location", "windowseat.store:migrations")
        tables.reflect(source)
        with store.engine.begin() as target, source.connect() as rows:
            config.attributes["connection"] = target
            command.upgrade(config, "1")
            for table in (table for table in tables.sorted_tables if table.name != "alembic_version"):
                for row in rows.execute(table.select()).mappings():
                    target.execute(table.insert(), row)
        store.sql("CREATE EXTENSION vector; ALTER TABLE vectors ALTER data TYPE halfvec USING '[1,2]'")
    return json.loads((RELEASED / "store-1/export.json").read_bytes())


def test_a_migration_that_is_interrupted_loses_nothing(first, store):
    store.sql("CREATE TABLE abandoned (in_the_way INTEGER)")  # the migration fails there, halfway through
    assert run("memory", "export", "--user", "ana", *store.flags)[0] == 1
    assert store.sql("SELECT version_num FROM alembic_version") == [("1",)]
    store.sql("DROP TABLE abandoned")
    assert is_within(first, json.loads(run("memory", "export", "--user", "ana", *store.flags)[1]))


def test_the_ids_of_format_1_still_work_and_touch_one_statement(first, store):
    with Windowseat(**store.settings) as seat:
        memory, (trust, bond) = seat.memory("ana", "mira"), first["scopes"][1]["items"]
        assert memory.forget(trust["id"]) == {"items": 1, "messages": 1}
        assert [item["id"] for item in memory.relationship()] == [bond["id"]]
        assert (
            b"I trust you" not in store.contents()
            and bond["text"] in memory.export()["scopes"][0]["messages"][0]["text"]
        )


def test_what_format_1_forgot_is_not_stored_when_its_chat_is_resent_and_the_model_repeats_it(prompter, data):
    shutil.copytree(RELEASED / "store-1", data, ignore=shutil.ignore_patterns("*.json"))
    chat = json.loads((RELEASED / "store-1/given.json").read_bytes())["chat"]
    prompter.script = ["The code for the gate was 4471. Mind the step."]
    with Windowseat(prompter.url, data_dir=data, window=2048) as seat:
        seat.chat(MODEL, [*chat, user("How do I get in?")], user="ana")
    assert b"4471" not in Backing(data).contents() and "Mind the step." in str(exported(data))


def test_what_format_2_replaced_or_evicted_is_back(data):
    shutil.copytree(RELEASED / "store-2", data)
    Backing(data).sql("UPDATE items SET ended = 'evicted' WHERE text = 'I love jazz.'")
    with Windowseat(data_dir=data) as seat:
        memory = seat.memory("ana")
        histories = {held["text"]: texts(held["history"]) for held in memory.facts() + memory.pins()}
    assert histories["I love jazz."] == [] and histories["The dinghy is green."] == ["The dinghy is red."]
    assert "I live in Busan." in histories["I live in Ulsan."]
