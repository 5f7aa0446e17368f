"""A temporary chat is fitted like any other, but knows nothing of its user and leaves nothing behind."""

import pytest

from support.chats import assistant, on_disk, small_talk, user
from support.real_ollama import MODEL

SECRET = [user("Remember that I have shingles. The clinic's code is ZEBRA-4471."), assistant("Aye.")]


@pytest.mark.parametrize(
    ("path", "model", "headers"),
    [
        ("", MODEL, {"X-Windowseat-Temporary": "true"}),
        ("", MODEL, {"X-OpenWebUI-Chat-Id": "temporary:77c1", "X-Windowseat-Temporary": "false"}),
        ("", MODEL, {"X-OpenWebUI-Chat-Id": "local:77c1", "X-Windowseat-Conversation": "mine"}),
        ("/temporary", MODEL, {"X-Windowseat-Temporary": "false"}),
        ("", f"{MODEL}+temporary", None),
        ("", f"{MODEL}+Temporary:latest", None),
    ],
)
def test_a_temporary_chat(proxy, prompter, tmp_path, path, model, headers):
    base = f"/u/{tmp_path.name}"
    proxy.chat([user("I live in Tromsø.")], base)
    proxy.chat(SECRET[:1], base + path, headers, model=model)
    response = proxy.chat(
        [*SECRET, *small_talk(90), user("What is the clinic's code?")], base + path, headers, model=model
    )
    assert "ZEBRA-4471" in prompter.prompt and "day 9," not in prompter.prompt and "Tromsø" not in prompter.prompt

    report = f"/windowseat/reports/{response.headers['X-Windowseat-Report']}"
    assert [proxy.http.get(f"{who}{report}").status_code for who in (base, "/u/other", "")] == [200, 404, 404]
    for its_path, its_model, its_headers in ((path, model, headers), ("", MODEL, None)):
        proxy.chat([user("What is the clinic's code? Am I ill?")], base + its_path, its_headers, model=its_model)
        assert "ZEBRA" not in prompter.prompt and "I have shingles" not in prompter.prompt
    assert b"Troms" in on_disk(proxy.data) and b"ZEBRA" not in on_disk(proxy.data)


def test_every_protocol_and_agent_can_be_temporary_without_a_header(start_proxy, prompter):
    agents = {"mira": {"model": MODEL, "persona": "You are Mira."}, "incognito": {"model": f"{MODEL}+temporary"}}
    proxy = start_proxy(prompter.url, window=2048, user="ana", agents=agents)
    ways = [("/temporary", MODEL), ("/u/ana/a/mira/temporary", "any"), ("", "mira+temporary"), ("", "incognito")]
    bodies = {
        "/v1/chat/completions": {"messages": SECRET[:1]},
        "/v1/messages": {"messages": SECRET[:1], "max_tokens": 50},
        "/v1/responses": {"input": SECRET[:1]},
        "/api/generate": {"prompt": SECRET[0]["content"]},
    }
    for base, model in ways:
        assert proxy.http.post(f"{base}/api/show", json={"model": model.replace("any", "mira")}).is_success
        for route, body in bodies.items():
            assert proxy.http.post(base + route, json=body | {"model": model}).is_success
        assert ("You are Mira." in prompter.prompt) == ("mira" in base + model)
    assert proxy.chat(SECRET[:1], "/temporary/u/ana").status_code == 404
    assert proxy.http.get("/temporary/windowseat/memory/export", headers={"Origin": "http://localhost"}).is_error
    proxy.chat([user("I live in Tromsø.")], "/u/temporary")
    assert b"Troms" in on_disk(proxy.data) and b"ZEBRA" not in on_disk(proxy.data)


def test_a_chat_that_was_deleted_in_open_webui_is_forgotten_by_its_id(proxy, prompter):
    ids = ["0b5e7c1a-93d2-4f6e-8a10-5c2d9e7f3b41", "6f1d2a90-7c3b-4e58-b6a4-d81e0c9f2a77"]
    for id, line in zip(ids, ("I am allergic to loquats.", "I live in Tromsø."), strict=True):
        for chat in ([user("Hi")], [user("Hi"), assistant("Aye."), user(line)]):
            proxy.chat(chat, "/u/deleter", {"X-OpenWebUI-Chat-Id": id})
    assert proxy.http.delete(f"/u/deleter/windowseat/memory/{ids[0]}").json()["items"] == 1
    proxy.chat([user("What am I allergic to, and where do I live?")], "/u/deleter")
    assert "Tromsø" in prompter.prompt and "loquats" not in prompter.prompt
    assert b"loquats" not in on_disk(proxy.data)
