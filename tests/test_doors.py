"""The same memory through the library, the routes and the command line."""

import asyncio
import json
from urllib.parse import quote

import ollama
import pytest

from support.chats import assistant, small_talk, texts, tool, user
from support.command import run
from support.prompter import HANG
from support.real_ollama import MODEL
from windowseat import AsyncWindowseat, InvalidRequest, NotFound, Windowseat


def test_the_blocking_door_works_inside_a_running_loop(prompter, data):
    prompter.script = ["<think>Hm.</think>", "Aye", "."]

    async def notebook():
        with Windowseat(prompter.url, data_dir=data, window=2048) as seat:
            return seat.chat(MODEL, [user("Hi")]), [part.text for part in seat.stream(MODEL, [user("Hi")])]

    reply, parts = asyncio.run(notebook())
    assert (reply.message, reply.reasoning, reply.report["window"]) == (assistant("Aye."), "Hm.", 2048)
    assert parts == ["", "Aye", ".", ""]


def test_the_async_door_has_the_same_methods(prompter, data):
    async def program():
        async with AsyncWindowseat(prompter.url, data_dir=data, window=2048) as seat:
            await seat.session(MODEL, user="ana").say("I live in Busan.")
            return await seat.memory("ana").facts()

    assert texts(asyncio.run(program())) == ["I live in Busan."]
    assert {n for n in dir(AsyncWindowseat) if n[0] != "_"} == {n for n in dir(Windowseat) if n[0] != "_"}


def test_bring_your_own_client(server, seat):
    fitted = seat.fit(MODEL, [user("I live in Busan.")], user="ana", max_tokens=4)
    response = ollama.Client(server.url).chat(MODEL, fitted.messages, options=fitted.options)
    assert response.prompt_eval_count == fitted.report["tokens"]["prompt"]
    assert seat.memory("ana").facts() == []
    seat.observe(fitted.id, response.message)
    assert texts(seat.memory("ana").export()["scopes"][0]["messages"]) == [
        "I live in Busan.",
        response.message.content.strip(),
    ]
    with pytest.raises(NotFound, match="once"):
        seat.observe(fitted.id, "Again.")


def test_a_session_runs_a_tool_loop(seat, prompter):
    session = seat.session(MODEL, tools=[tool("lookup")], system="Be brief.")
    prompter.script = [{"message": {"tool_calls": [{"function": {"name": "lookup", "arguments": {"query": "tide"}}}]}}]
    (call,) = session.say("Tide?").tool_calls
    prompter.script = ["High."]
    reply = session.say({"role": "tool", "tool_call_id": call["id"], "content": "High at 6."})
    assert (reply.text, reply.report["repairs"], len(session.messages)) == ("High.", [], 4)


def test_an_abandoned_stream_stops_the_model_and_is_not_remembered(seat, prompter):
    prompter.script = ["Well", HANG]
    session = seat.session(MODEL, user="ana")
    stream = session.stream("Tell me a tale.")
    assert next(stream).text == "Well"
    stream.close()
    assert prompter.hung_up.wait(20) and session.messages == [] and "Well" not in str(seat.memory("ana").export())


def test_mistakes_are_named(seat):
    for mistake, cause in [
        (lambda: seat.chat(MODEL, [user("Hi")], temperature=0), "options="),
        (lambda: seat.chat(MODEL, [user("Hi")], user="a\n"), "printable"),
        (lambda: seat.memory(""), "belongs to a user"),
        (lambda: seat.memory("ana").pin(" "), "1 to 2000 characters"),
        (lambda: Windowseat(kep="facts"), "no setting 'kep'"),
    ]:
        with pytest.raises(InvalidRequest, match=cause):
            mistake()


def test_who_the_user_is(prompter, start_proxy):
    proxy = start_proxy(prompter.url, window=2048, user="house", user_header="X-OpenWebUI-User-Name")
    proxy.chat([user("I live in Busan.")], base="/u/민/a/mira")
    proxy.chat([user("I live in Oslo.")], headers={"X-OpenWebUI-User-Name": quote("민")})
    proxy.chat([user("I live in Lima.")], user="request-81")
    facts = [
        texts(proxy.http.get(f"{base}/windowseat/memory").json()["facts"])
        for base in ("/u/민/a/mira", "/u/민", "/u/house")
    ]
    assert facts == [["I live in Busan."], ["I live in Oslo."], ["I live in Lima."]]

    proxy = start_proxy(prompter.url, window=2048, user_from_body=True)
    proxy.openai.chat.completions.create(model=MODEL, messages=[user("I live in Lima.")], user="bo")
    assert proxy.http.get("/u/bo/windowseat/memory").json()["facts"]
    assert "leaves nothing on disk" in proxy.log.read_text("utf-8")


def test_the_routes(proxy):
    http, base = proxy.http, "/u/routes/windowseat/memory"
    proxy.chat([user("I live in Busan.")], base="/u/routes")
    pin = http.post(f"{base}/pins", json={"text": "Gate code 4471."}).json()
    response = proxy.chat([user("Hello")], base="/u/routes")
    assert "4471" in str(proxy.report(response, "/u/routes"))
    pin = http.put(f"{base}/{pin['id']}", json={"text": "Gate code 9000."}).json()
    assert texts(http.get(f"{base}/search", params={"q": "gate"}).json()) == ["Gate code 9000."]
    assert http.delete(f"{base}/{pin['id']}").json() == {"items": 2, "messages": 0}
    assert proxy.report(response, "/u/routes")["code"] == "not_found"
    assert "Busan" in http.get(f"{base}/export").text
    assert http.delete(base).status_code == 204 and http.get(f"{base}/export").json()["scopes"] == []
    refused = [
        http.get("/windowseat/memory"),
        http.get(f"{base}/search"),
        http.post(f"{base}/pins", json={}),
        http.delete(f"{base}/x"),
    ]
    assert [response.status_code for response in refused] == [400, 400, 400, 404]


def test_the_command_line_works_beside_a_running_proxy(proxy, prompter):
    def memory(*argv, **given):
        code, out, err = run("memory", *argv, "--user", "cli", "--data-dir", proxy.data, **given)
        return out if code == 0 else err

    chat = [user("I live in Busan."), assistant("Aye."), *small_talk(70)]
    proxy.chat([*chat, user("Hm.")], base="/u/cli")
    assert "Gate [b]code" in memory("pin", "Gate [b]code 4471.")
    _, fact = json.loads(memory("list", "--json"))
    assert "user in chat" in memory("search", "Busan")
    assert "Ulsan" in memory("correct", fact["id"], "I live in Ulsan.")
    assert "Forgotten" in memory("forget", fact["id"])
    proxy.chat([*chat, user("Hm."), assistant("Aye."), user("Where do I live?")], base="/u/cli")
    assert "4471" in prompter.prompt and "Ulsan" in prompter.prompt and "Busan" not in prompter.prompt
    assert "cli" in run("memory", "list", "--data-dir", proxy.data)[2]
    assert "Aborted" in memory("erase", stdin=b"n\n") and "Ulsan" in memory("export")
    assert "Erased" in memory("erase", "--yes") and "Nothing found" in memory("list")


def test_ctrl_c_stops_the_model_even_as_the_next_part_is_being_asked_for(seat, prompter, monkeypatch):
    def interrupted(*args):
        monkeypatch.undo()
        asyncio.run_coroutine_threadsafe(*args)
        raise KeyboardInterrupt

    prompter.script = ["Well", HANG]
    stream = seat.stream(MODEL, [user("Tell me a tale.")])
    next(stream)
    monkeypatch.setattr(asyncio, "run_coroutine_threadsafe", interrupted)
    with pytest.raises(KeyboardInterrupt):
        next(stream)
    assert prompter.hung_up.wait(10)
