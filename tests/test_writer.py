"""The model that writes notes, with its words scripted."""

import json
import time

import pytest

from support.chats import assistant, small_talk, texts, user
from support.processes import eventually
from support.prompter import HANG
from support.real_ollama import MODEL

BLOCK = [
    user("Hives, that is what pays my way. Hm."),
    assistant("Look at that! Worn, the rudder pintles are! Haha, the keel is not rotten!"),
    *small_talk(2),
    user("Go on."),
]
LATER = [*BLOCK, assistant("Aye."), *small_talk(90), user("Hm.")]
NOTE = "rudder pintles are worn"


def answer(*notes, about_user=()):
    return [json.dumps({"notes": [{"kind": "fact", "text": text} for text in notes], "about_user": about_user})]


def written(seat):
    return [note["text"] for scope in seat.memory("ana").export()["scopes"] for note in scope["notes"]]


def write(seat, prompter, *notes, **more):
    prompter.writer_script = answer(*notes, **more)
    seat.chat(MODEL, BLOCK, user="ana")
    eventually(lambda: written(seat))
    prompter.writer_script = answer()


def test_only_what_the_source_supports_is_kept_and_it_shows_from_the_next_epoch(open_seat, prompter):
    seat = open_seat(writer="chat")
    unsupported = ["The mast is new", "The keel is rotten", "7 rudder pintles are worn"]
    write(seat, prompter, NOTE, *unsupported, about_user=["Hives pay the user's way", "rudder pintles worn"])
    assert written(seat) == [NOTE]
    (fact,) = seat.memory("ana").facts()
    assert (fact["text"], fact["source"]["origin"]) == ("Hives, that is what pays my way.", "model")
    notes = seat.chat(MODEL, LATER, user="ana").report["notes"]
    assert [(note["text"], note["sources"]) for note in notes if note["by_model"]] == [(NOTE, [1])]


def test_on_the_chats_model_it_continues_the_chats_prompt(open_seat, prompter):
    write(open_seat(writer="chat"), prompter, NOTE)
    chat, (call,) = prompter.chats[-1], prompter.writer_calls
    assert call["messages"][:-1] == [*chat["messages"], assistant("Aye.")]
    assert call["options"]["num_ctx"] == chat["options"]["num_ctx"] and call["format"]["type"] == "object"


def test_a_separate_model_gets_a_block_within_its_budget(server, open_seat, prompter):
    seat = open_seat(writer=server.create("scribe"), window=8192)
    prompter.writer_script = answer(NOTE)
    seat.chat(MODEL, [user("a long line\n" * 1200), *BLOCK[1:]], user="ana")
    eventually(lambda: written(seat))
    ((ask,),) = [call["messages"] for call in prompter.writer_calls if call["model"] == "scribe"]
    assert "rudder pintles" in ask["content"] and len(ask["content"]) < 2000


@pytest.fixture
def with_hosted_writer(open_seat, prompter, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "k-1")
    cloud = {
        "url": f"{prompter.url}/hosted",
        "kind": "openai",
        "hosted": True,
        "key_env": "CLOUD_KEY",
        "models": ["big"],
    }
    return open_seat(writer="big", upstreams={"cloud": cloud})


def test_a_hosted_model_gets_its_key(with_hosted_writer, prompter):
    write(with_hosted_writer, prompter, NOTE)
    assert [(call["model"], call["key"]) for call in prompter.writer_calls] == [("big", "Bearer k-1")]


def test_notes_of_notes_stop_at_depth_two(with_hosted_writer, prompter):
    seat = with_hosted_writer
    prompter.writer_script = answer(NOTE, "the keel is not rotten")
    chat = [
        message | {"content": f"{message['content']} ({n})"}
        for n in range(16)
        for message in [*BLOCK, assistant("Aye.")]
    ]
    prompter.script = [chat.pop()["content"]]

    def asked(words):
        return sum(words in call["messages"][0]["content"] for call in prompter.writer_calls)

    for blocks in range(4, 21, 4):  # each turn, the writer takes four
        seat.chat(MODEL, chat, user="ana")
        eventually(lambda blocks=blocks: len(written(seat)) == 2 * blocks)
    assert (asked("chat above"), asked("notes above")) == (16, 4)


def test_written_notes_last_a_day_from_their_last_use(open_seat, prompter, clock):
    with open_seat(writer="chat") as seat:
        write(seat, prompter, NOTE)
    seat = open_seat()
    for hours, lasts in ((23, True), (23, True), (24, False)):
        clock.advance(hours=hours)
        assert (NOTE in texts(seat.chat(MODEL, LATER, user="ana").report["notes"])) == lasts


def test_it_gives_way_to_the_users_next_request(open_seat, prompter):
    prompter.writer_script = [HANG]
    seat = open_seat(writer="chat")
    seat.chat(MODEL, BLOCK, user="ana")
    eventually(lambda: prompter.writer_calls)
    assert "not finished" in str(seat.chat(MODEL, [user("Hello")], user="ana").report["warnings"])
    assert prompter.hung_up.wait(20)


@pytest.mark.parametrize(
    ("writer", "script"), [("absent", []), ("chat", ["Sorry, error 42."]), ("chat", [{"error": "error 42"}])]
)
def test_a_failing_writer_shows_in_the_report_and_its_error_never_in_the_prompt(open_seat, prompter, writer, script):
    prompter.writer_script = script
    seat, chat = open_seat(writer=writer), [user("Never moor at pier 9."), *LATER[1:], assistant("Aye."), user("Hm.")]
    eventually(
        lambda: "writer model failed" in str(seat.chat(MODEL, chat, user="ana").report["warnings"]) or time.sleep(0.5)
    )
    assert "pier 9" in prompter.prompt and "error" not in prompter.prompt and written(seat) == []
