"""What was released keeps working: programs, and what they stored."""

import json
import shutil
from pathlib import Path

import pytest

from support.chats import user
from support.command import run
from support.stores import Backing
from support.surface import surface

RELEASED = Path(__file__).with_name("released")
STORES = sorted(RELEASED.glob("store-*"))


def test_the_public_surface_is_all_there_and_nothing_joins_it_by_accident():
    assert surface() == set((RELEASED / "surface.txt").read_text("utf-8").splitlines())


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
    assert Backing(data).sql("SELECT count(*) FROM vectors") == [(old["vectors"],)]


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
