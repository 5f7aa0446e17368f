import io
import json
import os
import re
import zipfile
from datetime import datetime

import pexpect
import pytest
from typer.testing import CliRunner

from support.chats import say, texts
from support.exports import DISCARDED, LINES, WHEN, as_lines, chatgpt, claude, open_webui, plain, sharegpt, sillytavern
from support.processes import WINDOWSEAT
from support.stores import Backing
from windowseat import InvalidRequest
from windowseat.cli import app
from windowseat.imports import Chat, read_chats, records
from windowseat.imports.dates import time_of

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
    status, out, _ = import_(FILES[name])
    assert status == 0 and out.startswith("Chats read: 1. New messages: 2. Records skipped: 0.")
    before = seat.memory("ana").export()
    assert texts(before["scopes"][0]["messages"]) == [text for _, text in LINES] and DISCARDED not in str(before)
    assert ("I live in Busan." in texts(seat.memory("ana").facts())) == (name != "SillyTavern")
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


@pytest.mark.parametrize(
    "date",
    ["yesterday", "01/02/2024", "March 4", "10:00", "Mar 2026", 2024, -5, 1e30, True, ["x"], "0001-01-01T00:00:00Z"],
)
def test_an_odd_date_is_named_and_costs_neither_its_message_nor_its_chat(date):
    first, second = plain()
    *faults, chat = read_chats(io.StringIO(json.dumps({"time": date, "messages": [first, second | {"time": date}]})))
    assert [(fault.place, fault.is_skipped) for fault in faults] == [("entry 1", False), ("entry 1, message 2", False)]
    assert chat.times == [WHEN, WHEN] and chat.conversation.messages[1].text == second["content"]


@pytest.mark.parametrize(
    "date",
    ["2026/03/04 10:00", "4 Mar 2026 10am", "March 4th, 2026 at 10:00 AM", "2026.3.4 10:00", "Wed, 4 Mar 26 10:00 KST"],
)
def test_a_plain_date_is_read(date):
    assert time_of({"date": date}) == datetime(2026, 3, 4, 10).timestamp()


@pytest.mark.parametrize(
    "date", ["Mon Jun 10 2024 15:13:20 GMT+0900 (Korean Standard Time)", "Mon, 10 Jun 2024 06:13:20 GMT"]
)
def test_a_dates_offset_is_kept(date):
    assert time_of({"date": date}) == WHEN


def test_a_day_that_could_be_the_month_is_named():
    assert time_of({"date": "25/03/2026"}) == time_of({"date": "3/25/2026"}) == datetime(2026, 3, 25).timestamp()
    with pytest.raises(InvalidRequest, match="'03/04/2026', can mean more than one day"):
        time_of({"date": "03/04/2026"})


def test_a_chat_without_dates_is_shown_as_undated(import_, seat, prompter, data):
    import_(json.dumps([{"role": role, "content": text} for role, text in LINES]))
    say(seat, "여분 열쇠 어디 있지?")
    assert "Undated:" in prompter.prompt and "화분 밑" in prompter.prompt
    assert not re.search(r"On \d{4}-", prompter.prompt)
    listed = CliRunner().invoke(app, ["memory", "list", "--user", "ana", "--data-dir", str(data)]).stdout
    assert "undated" in listed and "1970" not in listed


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


def test_chatgpts_marks_become_what_it_showed():
    said = (
        'Try \ue200entity\ue202["city","Busan","a port"]\ue201 in \ue203May\ue204. \ue200cite\ue202turn0search1\ue201'
        " See \ue200url\ue202the tides\ue202https://tides.example\ue201."
    )
    assert read([chatgpt([("user", "Where?"), ("assistant", said)])])[0][1] == "Try Busan in May. See the tides."


def test_open_webuis_replies_are_found_in_its_output():
    def item(kind, text):
        return {"type": kind, "content": [{"type": "output_text", "text": text}]}

    output = [item("reasoning", DISCARDED), item("message", "One moment."), {"type": "function_call"}]
    reply = {"role": "assistant", "content": "", "output": [*output, item("message", "Aft.")]}
    assert read([{"chat": {"messages": [{"role": "user", "content": "Oars?"}, reply]}}]) == (
        ["Oars?", "One moment.\n\nAft."],
        [],
    )


def test_the_characters_of_a_group_keep_their_names():
    said = [("You", "Oars?"), ("Mira", "Aft."), ("Tom", "Lost.")]
    lines = [{"name": name, "is_user": name == "You", "mes": text} for name, text in said]
    assert read(as_lines(lines)) == (["Oars?", "Mira: Aft.\n\nTom: Lost."], [])
    assert read(as_lines(lines[:2])) == (["Oars?", "Aft."], [])


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


OTHER = json.dumps([chatgpt([("user", "Oars?"), ("assistant", "Aft.")])])
BESIDE = {"user.json": '{"id": 7}', "chat.html": "<p>", "__MACOSX/._conversations.json": b"\0\xff"}


@pytest.mark.parametrize(
    "files",
    [
        {"conversations-000.json": FILES["ChatGPT"], "conversations-001.json": OTHER} | BESIDE,
        {"data/conversations.json": FILES["Claude"], "conversations-1.zip": zipped({"conversations.json": OTHER})},
        {"Mira/a.jsonl": FILES["SillyTavern"], "b.json": OTHER, "__MACOSX/._b.json": b"\0\xff"},
    ],
    ids=["numbered", "packed twice", "any"],
)
def test_a_zip_is_read_as_it_was_downloaded(import_, files):
    status, out, errors = import_(zipped(files))
    assert (status, errors) == (0, "") and out.startswith("Chats read: 2. New messages: 4. Records skipped: 0.")


def test_a_bad_file_in_a_zip_is_named_and_the_rest_is_kept(import_):
    files = {"conversations-0.json": b'["\xe9"]', "conversations-1.json": " " * 10**7, "conversations-2.json": "[7]"}
    _, out, err = import_(zipped(files | {"conversations-3.json": OTHER}))
    assert "New messages: 2. Records skipped: 3" in out
    assert all(cause in err for cause in ("0.json: It is not Unicode", "1.json: It is packed", "2.json, entry 1"))


def test_several_files_are_imported_though_one_is_missing(import_, tmp_path, data):
    (other := tmp_path / "other.json").write_text(OTHER)
    status, out, err = import_(FILES["Claude"], tmp_path / "absent.json", other, "--user", "ana", "--data-dir", data)
    assert status == 2 and out.startswith("Chats read: 2. New messages: 4. Records skipped: 0.")
    assert "absent.json" in err


def test_a_terminal_shows_how_far_it_is_and_that_the_folder_is_new(tmp_path, data):
    (file := tmp_path / "[old].json").write_text(json.dumps([chatgpt(), claude(), "stray"]))
    argv = ["import", str(file), "--user", "ana", "--data-dir", str(data)]
    shown = pexpect.spawn(WINDOWSEAT, argv, env=os.environ | {"TERM": "xterm"}, encoding="utf-8").read()
    for words in ("Messages of [old].json", "4/4", "Skipped entry 3", "starts a new one", "New messages: 2"):
        assert words in shown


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
    assert status == 0 and out.startswith("Chats read: 1. New messages: 2. Records skipped: 4. New pins: 0. New facts")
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
    ("content", "cause"),
    [(b"", "holds no chat"), (b"PK\x03\x04", "Download it again"), ('["é"]'.encode("cp1252"), "UTF-8")],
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
