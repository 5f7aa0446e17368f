import io
import json

import pytest

from support.chats import say, texts
from support.command import run
from support.exports import DISCARDED, LINES, as_lines, chatgpt, open_webui, plain, sillytavern
from support.stores import Backing
from windowseat.imports import Chat, read_chats, records

FILES = {
    "ChatGPT": json.dumps([chatgpt()]).encode(),
    "Open WebUI": json.dumps([open_webui()], indent=2).encode("utf-8-sig"),
    "SillyTavern": as_lines(sillytavern()).encode(),
    "messages": as_lines(plain()).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.fixture
def import_(tmp_path, data):
    def import_(content, *flags, **env):
        (file := tmp_path / "chats.json").write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("import", file, *(flags or ("--user", "ana", "--data-dir", data)), **env)

    return import_


@pytest.mark.parametrize("name", FILES)
def test_the_current_branch_is_recalled_with_its_date_and_a_second_import_adds_nothing(import_, seat, prompter, name):
    assert import_(FILES[name])[:2] == (0, "Chats read: 1. New messages: 2. Records skipped: 0.\n")
    before = seat.memory("ana").export()
    assert texts(before["scopes"][0]["messages"]) == [text for _, text in LINES] and DISCARDED not in str(before)
    assert texts(seat.memory("ana").facts()) == ["I live in Busan."] * (name != "SillyTavern")
    assert "New messages: 0" in import_(FILES[name])[1] and seat.memory("ana").export() == before
    say(seat, "여분 열쇠 어디 있지?")
    assert "On 2024-06-10:" in prompter.prompt and "화분 밑" in prompter.prompt


@pytest.mark.parametrize(
    "date", [1718000000000, "June 10, 2024 12:13pm", "2024-06-10@06h13m20s1ms", "2024-06-10T06:13Z"]
)
def test_sillytaverns_dates(date):
    (chat,) = read_chats(io.StringIO(as_lines(sillytavern(date))))
    assert chat.times[0] == pytest.approx(1718000000, abs=86400)


@pytest.mark.parametrize("chunk", range(1, 40, 3))
def test_a_file_reads_the_same_wherever_a_chunk_ends(monkeypatch, chunk):
    text = (
        json.dumps([chatgpt(), open_webui(), plain()], indent=1)
        + as_lines(plain())
        + '{"role": tr\n'
        + as_lines(plain())
    )
    whole = list(read_chats(io.StringIO(text)))
    monkeypatch.setattr(records, "CHUNK", chunk)
    assert list(read_chats(io.StringIO(text))) == whole and [type(found) is Chat for found in whole].count(True) == 4


def test_a_bad_record_is_named_and_the_rest_is_kept(import_):
    chats = json.dumps([{"mapping": 7}, chatgpt(), "stray", [{"role": "robot", "content": "Beep"}]])
    status, out, err = import_(chats[:-1] + ', {"title": "cut o')
    assert (status, out) == (0, "Chats read: 1. New messages: 2. Records skipped: 4.\n")
    assert [line.split(":")[0] for line in err.splitlines()] == [
        "Skipped entry 1",
        "Skipped entry 3",
        "Skipped entry 4, message 1",
        "Skipped entry 5, from line 1 to the end",
    ]
    first, *rest = as_lines(sillytavern()).splitlines()
    _, out, err = import_("\n".join([first, '{"mes": "half a li', *rest]).replace("Busan", "Oslo"))
    assert "New messages: 2" in out and err.startswith("Skipped line 2")


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "holds no chat"), (b"PK\x03\x04", "Unpack it"), ('["é"]'.encode("cp1252"), "UTF-8")]
)
def test_a_file_that_is_no_export_is_named(import_, content, cause):
    status, _, err = import_(content)
    assert status == 2 and cause in err


def test_keep_holds_for_an_import(import_, data):
    assert "messages are not" in import_(FILES["ChatGPT"], WINDOWSEAT_KEEP="facts")[2]
    assert b"Busan" in Backing(data).contents() and b"flowerpot" not in Backing(data).contents()


def test_export_erase_and_import_gives_back_the_same_memories_on_either_database(import_, open_seat, store):
    seat = open_seat(relationships=True)
    for line in ("I live in Busan.", "I moved to Seoul.", "I love tea.", "Remember that the gate code is 4471."):
        say(seat, line)
    say(seat, "I trust you.", agent="mira")
    memory = seat.memory("ana")
    memory.forget(memory.facts()[-1]["id"])
    exported = memory.export()
    memory.erase()
    for _ in range(2):
        assert import_(json.dumps(exported, indent=2), *store.flags)[0] == 0
        assert open_seat(**store.settings).memory("ana").export() == exported


def test_an_old_export_does_not_bring_back_what_was_forgotten_since(import_, seat):
    say(seat, "I live in Busan.")
    memory = seat.memory("ana")
    exported = memory.export()
    memory.forget(memory.facts()[0]["id"])
    import_(json.dumps(exported))
    assert "Busan" not in str(memory.export())
