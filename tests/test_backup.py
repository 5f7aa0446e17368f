"""`windowseat backup`"""

import shutil
from pathlib import Path

import pytest

from support.chats import user
from support.command import run
from support.stores import Backing


def test_a_backup_beside_a_running_proxy_is_a_data_folder(store, start_proxy, prompter, tmp_path):
    key = {"x-api-key": run("keys", "create", "ana", *store.flags)[1].strip()}
    proxy, copy = start_proxy(prompter.url, window=2048, **store.settings), tmp_path / "backups/monday"
    proxy.chat([user("I am allergic to quinces.")], headers=key)
    with store.locked():  # as in the middle of a write
        assert run("backup", copy, *store.flags)[0] == 0
    assert [(file.name, file.stat().st_mode & 0o777) for file in copy.iterdir()] == [("memory.sqlite", 0o600)]
    original, copied = (run("memory", "export", "--user", "ana", *f)[1] for f in (store.flags, ["--data-dir", copy]))
    assert copied == original

    assert proxy.chat([user("I live in Ghent.")], headers=key).is_success
    restored = start_proxy(prompter.url, window=2048, data_dir=copy)
    assert restored.chat([user("Hi")]).status_code == 401
    restored.chat([user("What am I allergic to, and where do I live?")], headers=key)
    assert "quinces" in prompter.prompt and "Ghent" not in prompter.prompt


@pytest.fixture
def old(data):
    return shutil.copytree(Path(__file__).with_name("released") / "store-1", data)


def test_a_backup_before_an_upgrade_upgrades_nothing(old, tmp_path):
    before = Backing(old).sql("SELECT * FROM alembic_version")
    assert run("backup", tmp_path / "copy", "--data-dir", old)[0] == 0
    assert [Backing(folder).sql("SELECT * FROM alembic_version") for folder in (old, tmp_path / "copy")] == [before] * 2


def test_a_backup_replaces_no_store(old):
    before = (old / "memory.sqlite").read_bytes()
    code, _, err = run("backup", old, "--data-dir", old)
    assert code == 2 and "holds a store already" in err and (old / "memory.sqlite").read_bytes() == before


@pytest.mark.parametrize("start", [0, 20_000])
def test_a_damaged_store_leaves_nothing_that_could_pass_for_a_backup(old, tmp_path, start):
    with (old / "memory.sqlite").open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 9000)
    code, _, err = run("backup", tmp_path / "copy", "--data-dir", old)
    assert code == 1 and "o backup was made" in err and not any((tmp_path / "copy").iterdir())
