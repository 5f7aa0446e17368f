"""Requests in the shapes that real clients send."""

from urllib.parse import quote

import pytest

from support.chats import assistant, small_talk, system, text_of, tool, user
from support.real_ollama import MODEL

HISTORY = "### Chat History:\n<chat_history>\nUSER: I love tea.\nASSISTANT: Aye.\n</chat_history>"
TASKS = [
    "### Task:\nGenerate a concise, 3-5 word title with an emoji summarizing the chat history.",
    "### Task:\nGenerate 1-3 broad tags categorizing the main themes of the chat history.",
    "### Task:\nSuggest 3-5 relevant follow-up questions or prompts that the user might naturally ask next.",
]
RETRIEVED = """### Task:\nRespond to the user query using the provided context.
<context>\n<source id="1" name="cv.txt">I live in Oslo. I am a pilot.</source>\n</context>\n"""


def stored(proxy, who):
    return str(proxy.http.get(f"/u/{who}/windowseat/memory/export").json())


def test_open_webui(prompter, start_proxy):
    proxy = start_proxy(prompter.url, window=2048, user_header="X-OpenWebUI-User-Name")
    headers = {"X-OpenWebUI-User-Name": quote("민지"), "Host": "host.docker.internal:11435"}
    proxy.chat([user(f"{RETRIEVED}I love sailing.")], headers=headers)
    assert "I live in Oslo" in prompter.prompt
    for task in TASKS:
        proxy.chat([user(f"{task}\n{HISTORY}")], headers=headers)
        assert prompter.prompt == f"{task}\n{HISTORY}"
    proxy.chat([user("I love sailing."), assistant("Aye."), user("Thanks.")], headers=headers)
    memory = stored(proxy, "민지")
    assert memory.count("I love sailing.") == 2  # one message, and one fact
    assert "Oslo" not in memory and "Task" not in memory


def test_sillytavern(proxy, prompter):
    base, greeting = "/u/tavern/a/mira", assistant("*lights the lamp* Welcome, traveller.")
    chat = [greeting, user("The brass key lies under the third stair."), assistant("So it does."), *small_talk(30)]
    for end in (5, 21, 41, 61):  # it sends only the last 24 messages, with an author's note at depth 2
        sent = chat[max(end - 24, 0) : end]
        sent = [system("You are Mira."), *sent[:-1], system("[Keep it short.]"), sent[-1]]
        body = {"model": MODEL, "messages": [*sent, user("Where is the brass key?"), assistant("Mira:")]}
        assert proxy.http.post(f"{base}/v1/chat/completions", json=body).is_success
    messages = prompter.chats[-1]["messages"]
    roles = [message["role"] for message in messages]
    assert roles == ["system", *["user", "assistant"] * (len(roles) // 2)]
    assert messages[-1] == assistant("Mira:") and "[Keep it short.]" in messages[-2]["content"]
    assert "under the third stair" in prompter.prompt
    assert stored(proxy, "tavern").count("on day 20,") == 1


def test_home_assistant(proxy, prompter):
    chat = [user("Never heat the shed."), assistant("Aye."), *small_talk(80)]
    for minute, state in ((1, "on"), (2, "off")):
        prompt = system(f"You are a voice assistant.\nlight.porch: {state}\nThe time is 09:0{minute}. I am a house.")
        chat.append(user(f"Is the porch light on at {minute} past?"))
        report = proxy.report(proxy.chat([prompt, *chat], "/u/house", tools=[tool("HassTurnOn")]), "/u/house")
        chat.append(assistant("Aye."))
        assert prompter.prompt.startswith(prompt["content"]) and "Never heat the shed." in prompter.prompt
    assert report["epoch"]["reason"] == "the system prompt changed at character 41"
    assert stored(proxy, "house").count("Never heat the shed.") == 1 and "I am a house" not in stored(proxy, "house")


@pytest.mark.parametrize("route", ["messages?beta=true", "responses"])
def test_a_coding_agent(prompter, start_proxy, route):
    proxy = start_proxy(prompter.url, window=8192)
    rules = "\n".join(f"Rule {n}: read a file before you edit it." for n in range(300))
    described = "Does one job. " + "Use it with great care, and only when it is needed. " * 30
    tools = [tool(f"job_{n}", described)["function"] for n in range(48)] + [tool("grep", "Searches files.")["function"]]
    history = [user("Search the files for the word tide.")]
    for turn in range(2):
        if route == "responses":
            body = {"instructions": rules, "input": history, "max_output_tokens": 64_000, "store": False}
            body |= {"tools": [{"type": "function"} | entry for entry in tools], "reasoning": {"effort": "high"}}
        else:
            blocks = [{"type": "text", "text": text} for text in (f"x-anthropic-billing-header: cch={turn};", rules)]
            body = {"system": blocks, "messages": history, "max_tokens": 64_000, "thinking": {"type": "adaptive"}}
            body["tools"] = [
                {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]} for t in tools
            ]
        report = proxy.report(proxy.http.post(f"/v1/{route}", json={"model": MODEL} | body))
        history = [*history, assistant("Aye."), user("Go on.")]
    sent = prompter.chats[-1]
    assert text_of(sent["messages"][:1]) == rules and not report["epoch"]["new"]
    assert "grep" in [entry["function"]["name"] for entry in sent["tools"]]
    assert report["tokens"]["prompt"] + sent["options"]["num_predict"] <= 8192
