import json
import re
import socket
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from support.chats import PERSONA, assistant, small_talk, tool, user
from support.command import run
from support.real_ollama import MODEL
from windowseat.cli import app
from windowseat.settings import Settings

CHAT = [PERSONA, user("Never moor at 부두 9."), assistant("Aye."), *small_talk(150), user("Well?")]
LINES = "\n".join(json.dumps(message, ensure_ascii=False) for message in CHAT)


def fitted(content, *argv, **env):
    code, out, err = run("fit", "-", "--json", *argv, stdin=content, **env)
    assert code == 0, err
    return json.loads(out)


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        (LINES.replace("\n", "\r\n\r\n") + "\r\n").encode("utf-8-sig"),
        json.dumps(CHAT, indent=2, ensure_ascii=False).encode("utf-16"),
        json.dumps({"model": "any", "messages": CHAT}).encode(),
    ],
    ids=["lines", "windows lines", "utf-16", "body"],
)
def test_every_form_of_a_chat_gives_the_same_result(content):
    assert fitted(content) == fitted(json.dumps(CHAT).encode())


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
    assert run("--version") == (0, f"windowseat {project['version']}\n", "")


def test_fit_draws_the_budget(tmp_path):
    (tmp_path / "chat.jsonl").write_text(LINES, "utf-8")
    code, out, _ = run("fit", tmp_path / "chat.jsonl", "--window", 2048)
    head, bar, legend = out.splitlines()[:3]
    assert code == 0 and "of 2,048 tokens" in head and len(bar) == 100 and "reserve 409" in legend
    assert "condensed" in out and "Never moor at 부두 9. [1]" in out


def test_a_chats_text_is_not_markup_or_control_codes():
    chat = [user("Never moor at [bold]pier[/bold] \x1b[2J 9 \ud83d."), *CHAT[2:]]
    _, out, _ = run("fit", "-", stdin=json.dumps(chat).encode())
    assert "[bold]pier[/bold]" in out and "\x1b" not in out


def test_a_saved_body_brings_its_tools_and_limits():
    body = {"messages": CHAT, "tools": [tool("lookup")], "options": {"num_ctx": 3000, "num_predict": 99}}
    result = fitted(json.dumps(body).encode())
    assert (result["tools"], result["options"]) == (body["tools"], body["options"])


def test_flags_outrank_variables_which_outrank_the_file(tmp_path):
    (file := tmp_path / "settings.toml").write_text("window = 5000")
    chat = json.dumps([user("Hi")]).encode()
    assert fitted(chat, "--config", file)["window"] == 5000
    assert fitted(chat, "--config", file, WINDOWSEAT_WINDOW="6000")["window"] == 6000
    assert fitted(chat, "--config", file, "--window", 7000, WINDOWSEAT_WINDOW="6000")["window"] == 7000


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        (b"", 2, "is empty"),
        (b"[]", 2, "list is empty"),
        (b'{"role": "user"}\n{"role": ', 2, "line 2"),
        (b'[{"role": "robot"}]', 2, "unknown role 'robot'"),
        (b'{"messages": []}\n{"messages": []}', 2, "2 chats"),
        ('[{"role": "user", "content": "부두"}]'.encode("cp949"), 2, "UTF-8"),
        (json.dumps([user("word " * 9000)]).encode(), 1, "the window is 4096"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_chat_is_named(content, code, cause):
    result = run("fit", "-", stdin=content)
    assert result[0] == code and cause in result[2]


def test_bad_files_and_settings_are_named(tmp_path):
    (file := tmp_path / "settings.toml").write_text("windw = 5000")
    for argv, cause in [
        (["fit", tmp_path / "absent.json"], "Cannot read"),
        (["serve", "--config", file], "no setting 'windw'"),
        (["serve", "--window", 100], "2048"),
        (["serve", "--upstream", "ftp://localhost"], "upstream"),
    ]:
        code, _, err = run(*argv)
        assert code == 2 and cause in err


def test_every_setting_has_a_flag_with_its_help():
    flags = {flag: param for param in get_command(app).commands["serve"].params for flag in param.opts}
    assert all(flags[f"--{name.replace('_', '-')}"].help for name in Settings.model_fields)


def test_any_command_takes_any_setting(tmp_path):
    pin = ["memory", "pin", "I am allergic to quinces.", "--user", "ana", "--data-dir", tmp_path]
    assert "keep is `nothing`" in run(*pin, "--keep", "nothing")[2]
    assert "keep is `nothing`" in run(*pin, "--agent", "mira", "--agents", '{"mira": {"keep": "nothing"}}')[2]
    assert "agents must be a table" in run(*pin, "--agents", "mira")[2]
    assert run(*pin, "--pin-quota", 1)[0] == 2
    assert run(*pin, "--no-facts", "--allowed-hosts", "a.example,b.example")[0] == 0


@pytest.mark.parametrize("command", ["memory list", "memory export", "memory erase --yes", "keys list", "backup copy"])
def test_a_mistyped_data_folder_is_named_as_missing(tmp_path, command):
    code, out, err = run(*command.split(), "--user", "ana", "--data-dir", tmp_path / "dtaa")
    assert (code, out) == (2, "") and f"{tmp_path / 'dtaa'} does not exist" in err
    assert not any(tmp_path.iterdir())


def test_a_folder_without_a_store_is_named_and_so_is_a_new_one(tmp_path):
    assert "holds no store" in run("memory", "list", "--user", "ana", "--data-dir", tmp_path)[2]
    assert "starts a new one" in run("keys", "create", "ana", "--data-dir", "~/new", HOME=str(tmp_path))[2]
    assert {"memory.sqlite", "keys-on"} <= {file.name for file in (tmp_path / "new").iterdir()}


def test_the_list_reads_as_a_profile(tmp_path):
    chats = [
        [user("I live in Busan.") | {"time": "2024-06-10T23:30:00Z"}],
        [assistant("Are you allergic to any food?"), user("peanuts") | {"time": "2024-07-01T12:00:00Z"}],
        [user("I have a dentist appointment next Tuesday.") | {"time": "2024-07-02T12:00:00Z"}],
    ]
    (file := tmp_path / "chats.json").write_text(json.dumps(chats))
    flags = ["--user", "ana", "--data-dir", tmp_path]
    run("import", file, *flags)
    for text in ("I live in Seoul.", "My sister lives in [bold]Porto\x1b[2J."):
        assert run("memory", "add", text, *flags)[0] == 0
    listed = " ".join(run("memory", "list", *flags, TZ="Asia/Seoul")[1].split())
    assert re.search(r"You: Home and contact \w+ \S+ I live in Seoul. \w+ 2024-06-11 earlier: I live in Busan.", listed)
    assert "2024-07-01 peanuts in reply to: Are you allergic" in listed
    assert re.search(r"Sister: .*\[bold]Porto", listed) and "\x1b" not in listed
    assert "Pinned" not in listed and "dentist" not in listed and "older plans (1)" in listed
    assert "dentist" in run("memory", "list", "--all", *flags)[1]


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, err = run("serve", "--port", taken.getsockname()[1])
    assert code == 1 and "--port" in err


def test_the_demo_needs_no_model_server():
    code, out, _ = run("demo")
    assert code == 0 and "No model was asked" in out
    assert len(re.findall(r" lost +kept", out)) == 6 and len(out.splitlines()) <= 24
    plain, ours = re.search(r"before it can answer +([\d,]+) +([\d,]+)", out).groups()
    assert int(plain.replace(",", "")) > 5 * int(ours) and "recalls: The budget for the whole refit" in out


def test_the_demo_asks_a_model_both_ways(prompter):
    prompter.first = [["No idea."], ["Quite sure."]]
    code, out, _ = run("demo", "--upstream", prompter.url, "--model", MODEL)
    bare, fitted = (chat["messages"] for chat in prompter.chats)
    assert code == 0 and re.search(r"No idea\..*Quite sure\.", out)
    assert "<notes>" in fitted[0]["content"] and len(fitted) < len(bare)


def test_a_pin_follows_its_agents_settings(tmp_path):
    (config := tmp_path / "agents.toml").write_text('[agents.roomy]\npin_quota = 5000\n[agents.shy]\nkeep = "nothing"')
    pin = ("memory", "pin", "물때 " * 400, "--user", "ana", "--data-dir", tmp_path, "--config", config, "--agent")
    assert run(*pin, "roomy")[0] == 0
    assert "pin_quota" in run(*pin, "other")[2] and "keep is `nothing`" in run(*pin, "shy")[2]
