"""An agent that is set to read its user's own memory."""

import json

import pytest

from support.chats import assistant, on_disk, small_talk, texts, user
from support.command import run
from support.real_ollama import MODEL

AGENTS = {"kitchen": {"read_user_memory": True}}
ADVICE = "Buy the Kelpguard Ultra antifouling."


@pytest.fixture
def seat(open_seat, prompter):
    seat = open_seat(agents=AGENTS)
    seat.chat(MODEL, [user("I am allergic to quinces.")], user="ana")
    prompter.first = [[ADVICE]]
    seat.chat(MODEL, [user("Which antifouling should I buy?")], user="ana")
    return seat


@pytest.fixture
def ask(seat, prompter):
    def ask(text, agent="kitchen", name="ana"):
        seat.chat(MODEL, [user(text)], user=name, agent=agent)
        return prompter.prompt

    return ask


def test_it_knows_the_users_facts_and_recalls_their_chats_and_by_default_no_agent_does(ask):
    question = "Which antifouling did you tell me to buy?"
    assert "quinces" in ask("Suggest a dessert.") and ADVICE in ask(question)
    for prompt in (ask(question, agent="clerk"), ask(question, name="bo"), ask(question, name="")):
        assert "quinces" not in prompt and ADVICE not in prompt


def test_it_only_reads(seat, ask):
    before = seat.memory("ana").export()["scopes"][0]
    ask("I live in Ghent.", agent="clerk")
    ask("I keep bees. Forget that I am allergic to quinces.")
    ask("I have a cat called Miso.")
    assert seat.memory("ana").export()["scopes"][0] == before
    assert "Miso" in ask("Hello") and "Ghent" not in ask("Where do I live?")
    assert "Miso" not in ask("What is my cat called?", agent="")


def test_what_the_user_forgets_leaves_a_running_chat_its_reports_and_the_disk(start_proxy, prompter):
    proxy = start_proxy(prompter.url, window=2048, read_user_memory=True)
    base, chat = "/u/ana/a/kitchen", [*small_talk(90), user("Suggest a dessert.")]
    proxy.chat([user("I am allergic to quinces.")], "/u/ana")
    response = proxy.chat(chat, base)
    assert "quinces" in str(proxy.report(response, base)["memory"])
    (fact,) = json.loads(run("memory", "list", "--json", "--user", "ana", "--data-dir", proxy.data)[1])
    assert run("memory", "forget", fact["id"], "--user", "ana", "--data-dir", proxy.data)[0] == 0

    assert proxy.http.get(f"{base}/windowseat/reports/{response.headers['X-Windowseat-Report']}").status_code == 404
    proxy.chat([*chat, assistant("Aye."), user("And another?")], base)
    assert "quinces" not in prompter.prompt and b"quinces" not in on_disk(proxy.data)


def test_its_prefix_holds_from_turn_to_turn(seat):
    session = seat.session(MODEL, user="ana", agent="kitchen")
    assert [session.say(text).report["epoch"]["new"] for text in ("Hi", "Hm.", "Well?")] == [True, False, False]


def test_a_temporary_chat_does_not_read_it(seat, prompter):
    seat.chat(f"{MODEL}+temporary", [user("What am I allergic to?")], user="ana", agent="kitchen")
    assert "quinces" not in prompter.prompt


def test_it_sees_pins_but_not_their_secrets(seat, ask):
    seat.memory("ana").pin("My wifi password is Tr0ub4dor-99.")
    prompt = ask("What is my wifi password?")
    assert "My wifi password is" in prompt and "Tr0ub4dor" not in prompt and "quinces" in prompt
    assert "Tr0ub4dor" in ask("What is my wifi password?", agent="")


def test_a_hosted_agent_is_not_shown_what_was_said_to_a_local_model(seat, open_seat, prompter):
    hosted = open_seat(agents=AGENTS, upstreams={"far": {"url": prompter.url, "kind": "ollama", "hosted": True}})
    hosted.chat(f"far/{MODEL}", [user("What am I allergic to? Which antifouling?")], user="ana", agent="kitchen")
    assert "quinces" not in prompter.prompt and ADVICE not in prompter.prompt


ECHO, QUESTION = "No crumble for you, since you are allergic to quinces.", "What did you say about the crumble?"


@pytest.fixture
def echoed(seat, ask, prompter):
    """The id of a fact that an agent has repeated."""
    prompter.first = [[f"{ECHO} Try the plum tart."]]
    ask("Suggest a dessert.")
    assert ECHO in ask(QUESTION)
    return seat.memory("ana").facts()[0]["id"]


def test_forgetting_reaches_its_replies_as_it_does_the_users_own_echoes(seat, ask, prompter, echoed, data):
    prompter.first = [["I am allergic to quinces."], ["Quinces are in season."]]
    ask("Say my allergy in my own words.")
    ask("What is in season?", agent="clerk")
    memory = seat.memory("ana")
    going = [(entry["text"], "suspected" in entry) for entry in memory.preview(echoed) if "agent" in entry]
    assert going == [("I am allergic to quinces.", False), (ECHO, True)]
    assert memory.forget(echoed)["set_aside"] == 1
    assert "quinces" not in ask(QUESTION) and texts(seat.memory("ana", "kitchen").set_aside()) == [ECHO]
    memory.forget("set-aside")
    assert b"to quinces" not in on_disk(data)
    assert seat.memory("ana", "kitchen").search("plum tart") and seat.memory("ana", "clerk").search("quinces")


@pytest.mark.parametrize("way", ["in a chat", "by the command", "by erasing"])
def test_every_way_to_forget_reaches_its_replies(seat, ask, echoed, data, tmp_path, way):
    if way == "in a chat":
        ask("Forget that I am allergic to quinces.", agent="")
    elif way == "by erasing":
        seat.memory("ana").erase()
    else:
        (config := tmp_path / "windowseat.toml").write_text("[agents.kitchen]\nread_user_memory = true")
        printed = run("memory", "forget", echoed, "--user", "ana", "--data-dir", data, "--config", config)[1]
        assert "kitchen" in printed
    assert ECHO not in ask(QUESTION)
