import io
import json

import pytest
from typer.testing import CliRunner

from support.chats import say, texts
from support.exports import DISCARDED, LINES, WHEN, as_lines, chatgpt, claude, open_webui, plain, sharegpt, sillytavern
from support.stores import Backing
from windowseat.cli import app
from windowseat.imports import Chat, read_chats, records

FILES = {
    "ChatGPT": json.dumps([chatgpt()]).encode(),
    "Claude": json.dumps([claude()]).encode(),
    "ShareGPT": json.dumps([sharegpt()], indent=2).encode(),
    "Open WebUI": json.dumps([open_webui()], indent=2).encode("utf-8-sig"),
    "SillyTavern": as_lines(sillytavern()).encode(),
    "messages": as_lines(plain()).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.fixture
def import_(tmp_path, data):
    def import_(content, *flags, **env):
        (file := tmp_path / "chats.json").write_bytes(content if isinstance(content, bytes) else content.encode())
        argv = ["import", file, *(flags or ("--user", "ana", "--data-dir", data))]
        done = CliRunner().invoke(app, list(map(str, argv)), env=env, catch_exceptions=False)
        return done.exit_code, done.stdout, done.stderr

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


def read(value):
    """The words of each message in a file, and its faults."""
    found = list(read_chats(io.StringIO(value if isinstance(value, str) else json.dumps(value))))
    words = [message.text for chat in found if isinstance(chat, Chat) for message in chat.conversation.messages]
    return words, [fault for fault in found if not isinstance(fault, Chat)]


@pytest.mark.parametrize("date", [WHEN * 10**6, WHEN * 10**9, str(WHEN), "20240610T061320Z"])
def test_a_date_is_read_in_any_unit(date):
    (chat,) = read_chats(io.StringIO(json.dumps([{"role": "user", "content": "Hi", "time": date}])))
    assert chat.times == [WHEN]


@pytest.mark.parametrize("date", ["yesterday", "01/02/2024", 2024, -5, 1e30, True, ["x"], "0001-01-01T00:00:00Z"])
def test_an_odd_date_is_named_and_costs_neither_its_message_nor_its_chat(date):
    first, second = plain()
    *faults, chat = read_chats(io.StringIO(json.dumps({"time": date, "messages": [first, second | {"time": date}]})))
    assert [(fault.place, fault.is_skipped) for fault in faults] == [("entry 1", False), ("entry 1, message 2", False)]
    assert chat.times == [WHEN, WHEN] and chat.conversation.messages[1].text == second["content"]


def test_an_odd_date_is_no_skipped_record(import_):
    _, out, err = import_(json.dumps([plain()[0] | {"time": "yesterday"}]))
    assert "New messages: 1. Records skipped: 0" in out and err.startswith("Left out the date of entry 1")


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "text": "Oars."},
        {"role": "user", "content": "", "text": "Oars."},
        {"sender": "Human", "message": "Oars."},
        {"role": "user", "parts": [{"text": "Oars."}]},
        {"role": "user", "content": ["Oars."]},
        {"role": "user", "content": [{"type": "input_text", "text": "Oars."}]},
        {"items": [{"from": "human", "value": "Oars."}]},
        {"chat_messages": [{"sender": "human", "text": "Oars.", "content": []}]},
    ],
)
def test_text_is_found_under_its_other_names(message):
    assert read([message]) == (["Oars."], [])


@pytest.mark.parametrize(
    "fields", [{"body": "Oars."}, {"content": " "}, {"content": None}, {"content": [{"type": "odd", "odd": "Oars."}]}]
)
def test_a_message_without_text_is_named_and_never_stored(import_, data, fields):
    status, _, err = import_(json.dumps([{"role": "user"} | fields]))
    assert status == 2 and "Skipped entry 1: It has no text" in err and not data.exists()


def test_claudes_older_exports_have_no_parents_and_no_blocks():
    placeholder = "```\nThis block is not supported on your current device yet.\n```"
    said = [("human", "Oars?"), ("assistant", f"{placeholder}\n\nAft."), ("human", "Thanks.")]
    messages = [{"uuid": text, "sender": sender, "text": text} for sender, text in said]
    assert read([{"chat_messages": messages}]) == (["Oars?", "Aft.", "Thanks."], [])


def test_claudes_named_leaf_decides_the_branch():
    assert read([claude() | {"current_leaf_message_uuid": "b"}]) == ([LINES[0][1], DISCARDED], [])


def test_an_unclosed_tag_in_open_webuis_text_stays():
    tag = '<details type="reasoning">'
    messages = [{"role": "user", "content": f"{tag}Hm.</details>\nA {tag} opens it."}]
    assert read([{"chat": {"messages": messages}}]) == ([f"A {tag} opens it."], [])


def test_half_an_emoji_ends_no_list():
    assert read([[{"role": "user", "content": "\udc00 \ud83d!"}], plain()])[0][1:] == [text for _, text in LINES]


def test_a_list_gives_its_first_chat_before_it_has_been_read(monkeypatch):
    monkeypatch.setattr(records, "HEAD", 100)
    file = io.StringIO(text := json.dumps([chatgpt()] * 500))
    assert isinstance(next(read_chats(file)), Chat) and file.tell() < len(text) / 4


@pytest.mark.parametrize("chunk", range(1, 40, 3))
def test_a_file_reads_the_same_wherever_a_chunk_ends(monkeypatch, chunk):
    chats = [chatgpt(), claude(), open_webui(), plain()]
    monkeypatch.setattr(records, "CHUNK", chunk)
    for text, head in ((json.dumps(chats, indent=1, ensure_ascii=False), 0), (as_lines(chats), 1500)):
        monkeypatch.setattr(records, "HEAD", head + chunk)
        assert read(text) == ([text for _, text in LINES] * 4, [])


def test_a_bad_record_is_named_and_the_rest_is_kept(import_):
    chats = json.dumps([{"mapping": 7}, chatgpt(), "stray", [{"role": "robot", "content": "Beep"}]])
    status, out, err = import_(chats[:-1] + ', {"title": "cut o')
    assert (status, out) == (0, "Chats read: 1. New messages: 2. Records skipped: 4.\n")
    assert [line.split(":")[0] for line in err.splitlines()] == [
        "Skipped entry 1",
        "Skipped entry 3",
        "Skipped entry 4, message 1",
        "Skipped entry 5 and all after it",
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
