"""The proxy before the real model, driven by the official clients."""

import json

import pytest

from support.chats import assistant, small_talk, system, user
from support.real_ollama import MODEL

SURE = {"temperature": 0, "num_predict": 24}


def test_the_persona_holds_past_the_window(live):
    persona = system("Your name is Bosun. You are a harbour robot. When asked your name, say: My name is Bosun.")
    chat = [persona, *small_talk(80)]
    for line in ("Is it windy today?", "Shall we go sailing?", "What is your name?"):
        chat.append(user(line))
        chunks = list(live.ollama.chat(MODEL, chat, stream=True, options=SURE))
        chat.append(assistant("".join(chunk.message.content for chunk in chunks)))
        assert chunks[-1].prompt_eval_count < 2048
    assert "Bosun" in chat[-1]["content"]


def test_both_protocols_get_the_same_reply(live):
    messages = [user("Name a colour.")]
    native = live.ollama.chat(MODEL, messages, options=SURE)
    other = live.openai.chat.completions.create(
        model=MODEL, messages=messages, temperature=0, max_tokens=24, logprobs=True
    )
    assert native.message.content == other.choices[0].message.content != ""
    assert (native.prompt_eval_count, native.eval_count) == (other.usage.prompt_tokens, other.usage.completion_tokens)
    assert "".join(entry.token for entry in other.choices[0].logprobs.content) == native.message.content
    assert native.total_duration > 0


def test_structured_output(live):
    schema = {"type": "object", "properties": {"colour": {"enum": ["red", "green"]}}, "required": ["colour"]}
    wanted = {"type": "json_schema", "json_schema": {"name": "pick", "schema": schema}}
    chunks = live.openai.chat.completions.create(
        model=MODEL, messages=[user("Pick a colour.")], response_format=wanted, temperature=0, stream=True
    )
    assert json.loads("".join(chunk.choices[0].delta.content or "" for chunk in chunks))["colour"] in ("red", "green")


def test_other_routes_pass_through(live, server):
    assert f"{MODEL}:latest" in [model.id for model in live.openai.models.list()]
    assert live.http.get("/u/ana/api/version").json()["version"]
    assert live.http.head("/").is_success and live.http.get("/nowhere").status_code == 404
    assert "".join(chunk.response for chunk in live.ollama.generate(MODEL, "Hi", stream=True, options=SURE))
    live.ollama.copy(MODEL, "spare")
    assert live.ollama.delete("spare").status == "success"


@pytest.mark.parametrize(("fields", "reason"), [({}, "load"), ({"messages": [], "keep_alive": 0}, "unload")])
def test_a_chat_without_messages_loads_or_unloads_the_model(live, fields, reason):
    assert live.http.post("/api/chat", json={"model": MODEL} | fields).json()["done_reason"] == reason
