"""A bug lowers a reply's quality, or comes back as an error in the caller's protocol. Each test plants its own."""

import json

import pytest
from starlette.testclient import TestClient

from support.chats import PERSONA, assistant, small_talk, step, text_of, tool, user
from support.processes import eventually
from support.real_ollama import MODEL
from windowseat import ContextOverflow, fit
from windowseat.engine import Engine
from windowseat.server import create_app
from windowseat.settings import load_settings

CHAT = [PERSONA, user("Never moor at pier 9."), assistant("Aye."), *small_talk(80), user("Where do I moor?")]
LONG_RESULT = [PERSONA, user("Read the log."), *step("The tide was high. " * 2000)]
NOTES, READER = "windowseat.notes.NoteExtractor.extract", "windowseat.statements.Reader.labelled"
RECALL, SHORTENING = "windowseat.fitting.sources.recall.with_recall", "windowseat.fitting.cutting.shorten_message"
PRIVATE = "words from the chat"


@pytest.fixture
def plant(monkeypatch, bugs):
    def fail(*_, **__):
        raise ZeroDivisionError(PRIVATE)

    yield lambda name: monkeypatch.setattr(name, fail)
    assert bugs and all("ZeroDivisionError" in bug and "Traceback" in bug and PRIVATE not in bug for bug in bugs)
    bugs.clear()


@pytest.fixture
def http(prompter, data):
    """The proxy in this process, where a bug can be planted."""
    app = create_app(Engine.of(load_settings(None, upstream=prompter.url, data_dir=data, window=2048)))
    with TestClient(app, "http://localhost") as client:
        yield client


def is_plain(report):
    return any("plain fit" in warning for warning in report["warnings"])


def test_a_greeting_that_looks_spanish_beside_an_english_rule():
    fitted = fit([user("Yo Sam! Never do that."), *CHAT[2:]], window=2048)
    assert not is_plain(fitted.report) and fitted.report["messages"][0]["fate"] == "condensed"


@pytest.mark.parametrize("part", [NOTES, READER, RECALL])
def test_a_plain_fit_keeps_the_newest_whole_turns(plant, part):
    plant(part)
    chat = [PERSONA, user(f"No block of notes on {part} is cached."), *CHAT[2:]]
    fitted = fit(chat, window=2048)
    head, *turns = fitted.messages
    assert head == PERSONA and turns[0]["role"] == "user" and turns == chat[-len(turns) :]
    assert is_plain(fitted.report) and 0 <= fitted.report["tokens"]["free"] < 60
    assert [run["fate"] for run in fitted.report["messages"]] == ["kept", "left_out", "kept"]


def test_an_agent_goes_on_with_the_start_of_a_result_and_the_tool_that_it_demands(plant):
    plant(SHORTENING)
    tools, demanded = [tool(f"tool_{n}") for n in range(60)], {"type": "function", "function": {"name": "tool_59"}}
    fitted = fit(LONG_RESULT, window=2048, tools=tools, tool_choice=demanded)
    assert fitted.messages[:3] == LONG_RESULT[:3] and fitted.messages[3]["content"].startswith("The tide was high.")
    assert is_plain(fitted.report) and fitted.report["tokens"]["free"] >= 0 and tools[59] in fitted.tools


def test_what_no_plain_fit_can_hold_is_refused_with_the_numbers(plant):
    plant(NOTES)
    with pytest.raises(ContextOverflow, match="raise the window"):
        fit([*CHAT[:-1], user("The tide was high. " * 2000)], window=2048)


def test_the_library_keeps_the_pins_and_takes_notes_again_once_it_can(seat, prompter, plant, monkeypatch):
    seat.memory("ana").pin("My boat is the Heron.")
    plant(NOTES)
    assert is_plain(seat.chat(MODEL, CHAT, user="ana").report)
    assert "Heron" in prompter.prompt and "pier 9" not in prompter.prompt
    monkeypatch.undo()
    assert not is_plain(seat.chat(MODEL, [*CHAT, assistant("Aye."), user("Thanks.")], user="ana").report)
    assert "pier 9" in prompter.prompt


@pytest.mark.parametrize("part", [READER, "windowseat.memory.recall.Recall.candidates"])
def test_a_bug_in_memory_leaves_the_pins_and_tells_the_model_and_the_exchange_is_stored(seat, prompter, plant, part):
    seat.memory("ana").pin("My boat is the Heron.")
    plant(part)
    assert "met a bug" in str(seat.chat(MODEL, [user("Where do I moor?")], user="ana").report["warnings"])
    assert "Heron" in prompter.prompt and (part == READER or "could not be searched" in prompter.prompt)
    eventually(lambda: "Where do I moor?" in str(seat.memory("ana").export()))


def test_the_proxy_answers_and_the_inspector_shows_what_was_read(http, prompter, plant):
    plant(NOTES)
    reply = http.post("/api/chat", json={"model": MODEL, "messages": CHAT, "stream": False})
    assert reply.json()["message"]["content"] == "Aye." and prompter.prompt.endswith(text_of(CHAT[-5:]))
    id = reply.headers["X-Windowseat-Report"]
    assert is_plain(http.get(f"/windowseat/reports/{id}").json())
    assert "plain fit" in http.get(f"/windowseat/inspector/requests/{id}").text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("place", ["windowseat.backends.fleet.Fleet.open", "windowseat.engine.Engine.record"])
@pytest.mark.parametrize(
    ("route", "asked", "read"),
    [
        ("/api/chat", {"messages": CHAT[-1:]}, lambda body: body),
        ("/api/generate", {"prompt": "Hi"}, lambda body: body),
        ("/v1/chat/completions", {"messages": CHAT[-1:]}, lambda body: body["error"]),
        ("/v1/responses", {"input": "Hi"}, lambda body: body["error"]),
        ("/v1/messages", {"messages": CHAT[-1:], "max_tokens": 9}, lambda body: body[body["type"]]),
    ],
)
def test_any_other_bug_comes_back_in_the_callers_protocol(http, plant, route, asked, read, place, stream):
    plant(place)
    reply = http.post(route, json={"model": MODEL, "stream": stream} | asked)
    is_mid_stream = stream and place.endswith("record")
    assert reply.status_code == (200 if is_mid_stream else 500) and ("Aye." in reply.text) == is_mid_stream
    last = json.loads(reply.text.strip().splitlines()[-1].removeprefix("data: "))
    assert read(last)["code"] == "internal_error" and PRIVATE not in reply.text
