"""The writer model, with its words scripted."""

import time

import pytest

from support.chats import assistant, texts, user
from support.processes import eventually
from support.prompter import HANG
from support.real_ollama import MODEL
from support.stores import Backing

HIVES = "Hives, that is what pays my way."
CHAT = [user(f"{HIVES} I live in Busan. Is it late?")]


def label(seat, prompter, chat=CHAT):
    prompter.writer_script = ['{"fact": [1, 1, 7], "invented": [1]}']
    seat.chat(MODEL, chat, user="ana")
    eventually(lambda: HIVES in texts(seat.memory("ana").facts()))


def test_the_sentence_that_it_points_at_becomes_a_fact_of_later_chats(open_seat, prompter):
    seat = open_seat(writer="chat")
    label(seat, prompter)
    origins = {fact["text"]: fact["source"]["origin"] for fact in seat.memory("ana").facts()}
    assert origins == {HIVES: "model", "I live in Busan.": "chat"}
    question = prompter.writer_calls[0]["messages"][-1]["content"]
    assert HIVES in question and "Busan" not in question and "late" not in question
    seat.chat(MODEL, [user("Hello")], user="ana")
    assert HIVES in prompter.prompt


def test_on_the_chats_model_it_continues_the_chats_prompt(open_seat, prompter):
    label(open_seat(writer="chat"), prompter)
    chat, (call,) = prompter.chats[-1], prompter.writer_calls
    assert call["messages"][:-1] == [*chat["messages"], assistant("Aye.")]
    assert call["options"]["num_ctx"] == chat["options"]["num_ctx"] and call["format"]["type"] == "object"


def test_a_hosted_model_gets_its_key_and_the_question_alone(open_seat, prompter, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "k-1")
    cloud = {"url": f"{prompter.url}/hosted", "kind": "openai", "hosted": True, "key_env": "CLOUD_KEY"}
    label(open_seat(writer="big", upstreams={"cloud": cloud | {"models": ["big"]}}), prompter)
    (call,) = prompter.writer_calls
    assert (call["model"], call["key"], len(call["messages"])) == ("big", "Bearer k-1", 1)


def test_it_gives_way_to_a_request_and_asks_again_afterwards(open_seat, prompter):
    prompter.writer_script = [HANG]
    seat = open_seat(writer="chat")
    seat.chat(MODEL, CHAT, user="ana")
    eventually(lambda: prompter.writer_calls)
    label(seat, prompter, [*CHAT, assistant("Aye."), user("Well?")])
    assert prompter.hung_up.wait(20)


@pytest.mark.parametrize(
    ("writer", "script"), [("absent", []), ("chat", ["Sorry, error 42."]), ("chat", [{"error": "error 42"}])]
)
def test_a_failing_writer_shows_in_the_report_and_its_error_never_in_the_prompt(open_seat, prompter, writer, script):
    prompter.writer_script = script
    seat = open_seat(writer=writer)
    eventually(
        lambda: "writer model failed" in str(seat.chat(MODEL, CHAT, user="ana").report["warnings"]) or time.sleep(0.5)
    )
    assert "error" not in prompter.prompt and texts(seat.memory("ana").facts()) == ["I live in Busan."]


def test_forgetting_takes_along_the_notes_that_an_earlier_version_had_a_model_write(seat, data):
    seat.chat(MODEL, CHAT, user="ana")
    store, memory = Backing(data), seat.memory("ana")
    store.sql("""INSERT INTO written SELECT id, 'link', 1, 8, '[{"text": "lives in Busan"}]', 0 FROM scopes""")
    memory.forget(memory.facts()[0]["id"])
    assert b"Busan" not in store.contents()
