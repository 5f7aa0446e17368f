"""Requests in the shapes that real clients send."""

import json
from itertools import chain
from urllib.parse import quote

import pytest

from support.chats import assistant, small_talk, step, system, text_of, tool, user
from support.proxy import running_proxy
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
    assert messages[-1] == assistant("Mira:") and "[Keep it short.]" in messages[-4]["content"]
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
def test_a_coding_agent(prompter, roomy, route):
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
        report = roomy.report(roomy.http.post(f"/v1/{route}", json={"model": MODEL} | body))
        history = [*history, assistant("Aye."), user("Go on.")]
    sent = prompter.chats[-1]
    assert text_of(sent["messages"][:1]) == rules and not report["epoch"]["new"]
    assert "grep" in [entry["function"]["name"] for entry in sent["tools"]]
    assert report["tokens"]["prompt"] + sent["options"]["num_predict"] <= 8192


TASK = "Make the tide tables come out right for leap years, and keep the public names as they are."
SOURCE = "".join(f"def tide_{n}(day):\n    return day * {n} + {n * 7919}\n\n\n" for n in range(60))
FAILURE = "AssertionError: tide_31 gave 365, and 366 was expected"
TEST_OUTPUT = "".join(f"test_tide_{n} ... ok\n" for n in range(150)) + f"{FAILURE}\n\nFAILED (failures=1)"
PATHS = [f"almanac/coast_{n * 37}/tables.py" for n in range(8)]


def work(run, read, edit, plan=None):
    """Each step as a tool's name, its arguments and its result. The last file is read, but not yet changed."""
    for n, path in enumerate(PATHS):
        if plan:
            yield *plan(f"Check the coast of stage {n}"), "Noted."
        yield *run("python -m unittest"), TEST_OUTPUT
        yield *read(path), f"# {path}\n{SOURCE}"
        if path != PATHS[-1]:
            yield *edit(path), "Done."


def like_codex():
    def shell(command):
        return "exec_command", {"cmd": command}

    steps = work(
        shell,
        lambda path: shell(f"cat {path}"),
        lambda path: shell(
            f"apply_patch <<'E'\n*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch\nE"
        ),
        lambda todo: ("update_plan", {"plan": [{"step": todo, "status": "in_progress"}]}),
    )
    items = [{"role": "developer", "content": "Write code."}, user("<place><cwd>/srv/app</cwd></place>"), user(TASK)]
    for n, (name, arguments, result) in enumerate(steps):
        items.append({"type": "function_call", "call_id": f"c{n}", "name": name, "arguments": json.dumps(arguments)})
        items.append({"type": "function_call_output", "call_id": f"c{n}", "output": f"Exit code 0\n{result}"})
    return "responses", {"input": items}


def like_claude_code():
    steps = work(
        lambda command: ("Bash", {"command": command}),
        lambda path: ("Read", {"file_path": path}),
        lambda path: ("Edit", {"replace_all": False, "file_path": path, "old_string": "a", "new_string": "b"}),
        lambda todo: ("TodoWrite", {"todos": [{"content": todo, "status": "in_progress"}]}),
    )
    blocks = [
        {"type": "text", "text": text} for text in ("<system-reminder>The tree is clean.</system-reminder>", TASK)
    ]
    messages = [user(blocks), system("You work in /srv/app.")]
    for n, (name, arguments, result) in enumerate(steps):
        numbered = "\n".join(f"{at}\t{line}" for at, line in enumerate(result.splitlines(), 1))
        answer = {"tool_use_id": f"c{n}", "content": numbered if name == "Read" else result, "is_error": name == "Bash"}
        messages.append(assistant([{"type": "tool_use", "id": f"c{n}", "name": name, "input": arguments}]))
        messages.append(user([{"type": "tool_result"} | answer]))
    return "messages", {"system": "Write code.", "messages": messages, "max_tokens": 32_000}


def as_completion(steps):
    pairs = (step(result, f"c{n}", name, **arguments) for n, (name, arguments, result) in enumerate(steps))
    return "chat/completions", {"messages": [system("Write code."), user(TASK), *chain.from_iterable(pairs)]}


def like_opencode():
    return as_completion(
        work(
            lambda command: ("bash", {"command": command}),
            lambda path: ("read", {"filePath": path}),
            lambda path: ("edit", {"filePath": path, "oldString": "a", "newString": "b"}),
            lambda todo: ("todowrite", {"todos": [{"content": todo, "status": "pending", "priority": "high"}]}),
        )
    )


def like_pi():
    return as_completion(
        work(
            lambda command: ("bash", {"command": command}),
            lambda path: ("read", {"path": path}),
            lambda path: ("edit", {"path": path, "edits": [{"oldText": "a", "newText": "b"}]}),
        )
    )


def like_aider():
    """It has no tools. An example comes before the task, and the files come after the turns that are done."""
    messages = [system("Answer with edits."), user("Rename f to g."), assistant("a.py\n```\n-f\n+g\n```"), user(TASK)]
    for path in PATHS[:-1]:
        messages += [assistant("Run the tests."), user(f"The tests said:\n{TEST_OUTPUT}")]
        messages += [assistant(f"{path}\n```\n<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n```"), user("Applied.")]
    files = "".join(
        f"{path}\n```\n{SOURCE if path == PATHS[-1] else SOURCE.replace('tide', 'moon')}```\n" for path in PATHS
    )
    messages += [assistant("Good."), user(f"Here are the files as they are now.\n\n{files}"), assistant("Seen.")]
    messages += [user(f"The tests said:\n{TEST_OUTPUT}"), assistant(f"I need {PATHS[-1]}."), user("It is there now.")]
    return "chat/completions", {"messages": messages}


@pytest.fixture(scope="module")
def roomy(_prompter, tmp_path_factory):
    with running_proxy(tmp_path_factory.mktemp("roomy"), _prompter.url, window=8192) as proxy:
        yield proxy


@pytest.mark.parametrize("shape", [like_codex, like_claude_code, like_opencode, like_pi, like_aider])
def test_an_agents_late_step_has_what_its_next_edit_needs(roomy, prompter, shape):
    route, body = shape()
    assert roomy.http.post(f"/v1/{route}", json={"model": MODEL} | body).is_success
    prompt, todo = prompter.rendered(prompter.chats[-1]), "Check the coast of stage 7"
    needed = [TASK, FAILURE, f"return day * 31 + {31 * 7919}", *PATHS, *[todo] * (todo in str(body))]
    assert [text for text in needed if text not in prompt] == []
    assert len(prompt) < len(str(body)) / 2
