"""What one side says and the other cannot take: odd requests on their way out, and odd answers on their way back."""

import asyncio
import json
from copy import deepcopy

import pytest

from support.canned import ANSWERS, OLLAMA_END, OPENAI_END, Canned
from support.chats import assistant, step, system, tool, user
from support.prompter import serving
from support.proxy import running_proxy
from windowseat.backends.events import read_events
from windowseat.wire import anthropic
from windowseat.wire.translate import translate

EMPTY = {"type": "object", "properties": {}}
PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0="}}
CHATS = {"ollama": "/api/chat", "local": "/v1/chat/completions", "claude": "/v1/messages"}


@pytest.fixture(scope="module")
def _door(tmp_path_factory):
    with serving(Canned()) as canned:
        kinds = {"ollama": "ollama", "local": "openai", "gpt": "openai", "claude": "anthropic", "vllm": "vllm"}
        upstreams = {
            name: {"url": canned.url, "kind": kind, "hosted": name in ("gpt", "claude")} for name, kind in kinds.items()
        }
        folder = tmp_path_factory.mktemp("translation")
        with running_proxy(folder, canned.url, upstream_kind="openai", window=4096, upstreams=upstreams) as proxy:
            proxy.canned = canned
            yield proxy


@pytest.fixture
def door(_door):
    _door.canned.reset()
    return _door


def post(door, route, upstream="local", **body):
    return door.http.post(route, json={"model": f"{upstream}/m", "stream": False} | body)


def warnings(door, response):
    return " ".join(door.report(response)["warnings"])


def offered(door):
    return {entry["function"]["name"]: entry["function"] for entry in door.canned.sent["tools"]}


def function(name):
    return {"type": "function", "name": name, "description": "Does it.", "parameters": EMPTY}


def namespace(name, *members):
    return {"type": "namespace", "name": name, "description": f"All about {name}.", "tools": list(members)}


def claudes(name, **more):
    return {"name": name, "input_schema": EMPTY} | more


def claudes_step(name, content, **more):
    call = {"type": "tool_use", "id": "c", "name": name, "input": {}}
    return [assistant([call]), user([{"type": "tool_result", "tool_use_id": "c", "content": content} | more])]


def respond(door, stream, history, tools):
    if not stream:
        return door.openai.responses.create(model="local/m", input=history, tools=tools).output
    with door.openai.responses.stream(model="local/m", input=history, tools=tools) as events:
        return [event.item for event in events if event.type == "response.output_item.done"]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("called", "space"), [("search", "charts"), ("logs__search", "logs")])
def test_codex_gets_a_call_back_in_its_namespace(door, stream, called, space):
    tools = [function("run"), namespace("charts", function("search")), namespace("logs", function("search"))]
    door.canned.calls(called, {"for": "reef"})
    (call,) = respond(door, stream, [user("Find the reef.")], tools)
    assert list(offered(door)) == ["run", "search", "logs__search"]
    assert "All about logs." in offered(door)["logs__search"]["description"]
    assert (call.type, call.namespace, call.name, call.arguments) == (
        "function_call",
        space,
        "search",
        '{"for":"reef"}',
    )

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Found."}
    respond(door, stream, [user("Find the reef."), call, result], tools)
    assert door.canned.sent["messages"][-2]["tool_calls"][0]["function"]["name"] == called


@pytest.mark.parametrize("stream", [True, False])
def test_codex_searches_for_a_tool_that_takes_free_text(door, stream):
    tools, history = [{"type": "tool_search", "execution": "client", "parameters": EMPTY}], [user("Mend it.")]
    door.canned.calls("tool_search", {"query": "patch"})
    (search,) = respond(door, stream, history, tools)
    assert (search.type, search.execution, search.arguments) == ("tool_search_call", "client", {"query": "patch"})

    patch = {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "regex", "definition": "[+].*"}}
    history += [search, {"type": "tool_search_output", "call_id": search.call_id, "tools": [namespace("files", patch)]}]
    door.canned.calls("patch", {"input": "+a line"})
    (call,) = respond(door, stream, history, tools)
    assert "[+].*" in str(offered(door)["patch"]) and "patch" in door.canned.sent["messages"][-1]["content"]
    assert (call.type, call.namespace, call.name, call.input) == ("custom_tool_call", "files", "patch", "+a line")

    history += [call, {"type": "custom_tool_call_output", "call_id": call.call_id, "output": "Mended."}]
    respond(door, stream, history, tools)
    *_, called, result = door.canned.sent["messages"]
    assert (called["tool_calls"][0]["function"]["arguments"], result["content"]) == ('{"input":"+a line"}', "Mended.")


def test_a_custom_tool_in_chat_completions(door):
    ask = {"model": "local/m", "tools": [{"type": "custom", "custom": {"name": "sql"}}, tool("lookup")]}
    door.canned.calls("sql", {"text": "SELECT 1"})
    choice = {"type": "custom", "custom": {"name": "sql"}}
    reply = door.openai.chat.completions.create(messages=[user("Count.")], tool_choice=choice, **ask).choices[0].message
    assert reply.tool_calls[0].custom.input == "SELECT 1"
    assert door.canned.sent["tool_choice"] == {"type": "function", "function": {"name": "sql"}}
    history = [user("Count."), reply, {"role": "tool", "tool_call_id": "c", "content": "1"}]
    door.openai.chat.completions.create(messages=history, **ask)
    assert door.canned.sent["messages"][-2]["tool_calls"][0]["function"]["arguments"] == '{"input":"SELECT 1"}'


def test_only_the_allowed_tools_are_offered(door):
    allowed = {"mode": "required", "tools": [{"type": "function", "function": {"name": "b"}}]}
    choice = {"type": "allowed_tools", "allowed_tools": allowed}
    post(door, "/v1/chat/completions", messages=[user("Go.")], tools=[tool("a"), tool("b")], tool_choice=choice)
    assert (list(offered(door)), door.canned.sent["tool_choice"]) == (["b"], "required")
    choice = {"type": "allowed_tools", "mode": "required", "tools": [{"type": "function", "name": "a"}]}
    post(door, "/v1/responses", input="Go.", tools=[function("a"), function("b")], tool_choice=choice)
    assert (list(offered(door)), door.canned.sent["tool_choice"]) == (["a"], "required")


def test_past_items_are_translated_or_left_out(door):
    history = [
        user("List the files."),
        {"type": "web_search_call", "id": "w", "status": "completed"},
        {"type": "local_shell_call", "call_id": "c", "action": {"command": ["ls"]}, "status": "completed"},
        {"type": "local_shell_call_output", "id": "c", "output": "tide.txt"},
    ]
    assert "'web_search_call'" in warnings(door, post(door, "/v1/responses", input=history))
    _, called, result = door.canned.sent["messages"]
    assert called["tool_calls"][0]["function"] == {"name": "local_shell", "arguments": '{"action":{"command":["ls"]}}'}
    assert result["content"] == "tide.txt"


BUILT_IN = {
    "/api/chat": (tool("lookup"), {"type": "web_search"}, None),
    "/v1/chat/completions": (tool("lookup"), {"type": "web_search"}, {"type": "web_search"}),
    "/v1/responses": (function("lookup"), {"type": "web_search"}, {"type": "web_search"}),
    "/v1/messages": (
        claudes("lookup"),
        {"type": "web_search_20250305", "name": "web_search"},
        {"type": "tool", "name": "web_search"},
    ),
}


@pytest.mark.parametrize("upstream", CHATS)
@pytest.mark.parametrize("route", BUILT_IN)
def test_a_built_in_tool_is_left_out_unless_it_is_forced(door, route, upstream):
    own, built_in, choice = BUILT_IN[route]
    ask = {"input" if route == "/v1/responses" else "messages": [user("Tide?")], "tools": [built_in, own]}
    assert "'web_search'" in warnings(door, post(door, route, upstream, **ask))
    assert "lookup" in str(door.canned.sent) and "web_search" not in str(door.canned.sent)
    any_tool = {"type": "any"} if route == "/v1/messages" else "required"
    for forcing in [{"tool_choice": choice}, {"tool_choice": any_tool, "tools": [built_in]}] if choice else ():
        refusal = post(door, route, upstream, **ask | forcing)
        assert refusal.status_code == 400 and "'web_search'" in refusal.text


@pytest.mark.parametrize("upstream", ["ollama", "local"])
@pytest.mark.parametrize(
    ("route", "part"),
    [
        ("/api/chat", {"type": "input_audio"}),
        ("/v1/chat/completions", {"type": "file", "file": {"file_data": "JVBERi0="}}),
        ("/v1/responses", {"type": "input_file", "file_data": "JVBERi0="}),
        ("/v1/messages", PDF),
    ],
)
def test_a_part_that_the_server_cannot_read_is_left_out(door, route, part, upstream):
    chat = [user([{"type": "text", "text": "Read this."}, part])]
    response = post(door, route, upstream, **{"input" if route == "/v1/responses" else "messages": chat})
    assert repr(part["type"]) in warnings(door, response) and door.report(response)["tokens"]["prompt"] < 200
    assert door.canned.sent["messages"][-1] == user(f"Read this.\n\n(A part of type {part['type']} was left out here.)")


def test_a_provider_gets_its_own_parts_and_tools(door):
    assert not warnings(door, post(door, "/v1/messages", "claude", messages=[user([PDF])]))
    assert door.canned.sent["messages"] == [user([PDF])]
    ask = {"messages": [user([{"type": "file", "file": {"file_id": "f"}}])], "tools": [{"type": "web_search"}]}
    assert not warnings(door, post(door, "/v1/chat/completions", "gpt", **ask))
    assert ask.items() <= door.canned.sent.items()


@pytest.mark.parametrize("upstream", ["ollama", "local"])
def test_claude_codes_blocks_become_text(door, upstream):
    blocks = [
        {"type": "tool_reference", "tool_name": "Plan"},
        {"type": "document", "title": "Log", "source": {"type": "text", "data": "Calm all day."}},
        {
            "type": "search_result",
            "title": "Tides",
            "source": "almanac",
            "content": [{"type": "text", "text": "06:12"}],
        },
    ]
    chat = [user("Plan it."), system("It is noon."), *claudes_step("Find", blocks)]
    tools = [claudes("Find"), claudes("Plan", defer_loading=True), {"type": "bash_20250124", "name": "bash"}]
    assert not warnings(door, post(door, "/v1/messages", upstream, messages=chat, tools=tools))
    (result,) = (message["content"] for message in door.canned.sent["messages"] if message["role"] == "tool")
    assert result == "The tool Plan can now be called.\n\nLog\nCalm all day.\n\nTides\nalmanac\n06:12"
    assert "Plan" in offered(door) and "command" in offered(door)["bash"]["parameters"]["properties"]


def test_claude_code_never_gets_one_id_for_two_calls(door):
    door.canned.calls("Find", {})
    reply = post(door, "/v1/messages", messages=[user("Go."), *claudes_step("Find", "Nothing.")]).json()
    assert reply["content"][0]["id"] not in ("", "c")


def test_a_failed_tool_is_marked_before_counting_and_keeps_its_hash(door):
    def ask(**flag):
        return {"model": "local/m", "messages": [user("Go."), *claudes_step("Find", "0 rows", **flag)]}

    counts = [door.anthropic.messages.count_tokens(**ask(is_error=failed)).input_tokens for failed in (False, True)]
    assert counts[0] < counts[1]
    request = anthropic.read_request(ask(is_error=True))
    assert translate(request, "ollama", False).conversation.chain == request.conversation.chain

    called, result = step([{"type": "text", "text": "0 rows", "cache_control": {}}])
    post(door, "/v1/chat/completions", messages=[user("Go."), called, result | {"is_error": True}])
    assert [part["text"] for part in door.canned.sent["messages"][-1]["content"]] == ["Error: ", "0 rows"]


def test_claude_gets_what_its_own_client_asked_for(door):
    hour = {"type": "ephemeral", "ttl": "1h"}
    kept = [
        claudes("Find", strict=True, input_examples=[{}]),
        claudes("Later", defer_loading=True),
        {"type": "bash_20250124", "name": "bash"},
    ]
    ask = {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": hour}],
        "messages": [user("Go."), *claudes_step("Find", [{"type": "tool_reference", "tool_name": "Plan"}])],
        "tools": [*kept, claudes("Plan", defer_loading=True)],
        "output_config": {"effort": "low"},
    }
    assert not warnings(door, post(door, "/v1/messages", "claude", **ask))
    sent = door.canned.sent
    assert (sent["tools"], sent["output_config"]) == ([*kept, claudes("Plan")], {"effort": "low"})
    assert sent["system"][-1]["cache_control"] == sent["messages"][-1]["content"][-1]["cache_control"] == hour
    assert "input_examples" in warnings(door, post(door, "/v1/messages", "local", **ask))

    ask["tools"].append({"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"})
    assert "defer_loading" in warnings(door, post(door, "/v1/messages", "claude", **ask))
    assert "defer_loading" not in str(door.canned.sent)


def test_parameters_that_are_no_schema_are_refused_by_name(door):
    refusal = post(door, "/v1/responses", "claude", input="Hi", tools=[function("run") | {"parameters": "none"}])
    assert refusal.status_code == 400 and "run.parameters must be an object" in refusal.text


def test_another_protocols_settings_reach_claude_or_the_report(door):
    ask = {"messages": [user("Hi")]}
    assert not warnings(door, post(door, "/v1/chat/completions", "claude", reasoning_effort="minimal", **ask))
    assert door.canned.sent["output_config"] == {"effort": "low"}
    strict = {"type": "function", "function": tool("lookup")["function"] | {"strict": True}}
    ask |= {"reasoning_effort": "xhigh", "temperature": 1.4, "tools": [strict]}
    told = warnings(door, post(door, "/v1/chat/completions", "claude", **ask))
    assert all(name in told for name in ("'xhigh'", "temperature above 1", "strict"))
    assert door.canned.sent["temperature"] == 1 and "output_config" not in door.canned.sent


@pytest.mark.parametrize("upstream", ["ollama", "local"])
@pytest.mark.parametrize(
    ("prompt", "said", "more", "answer", "reasoning"),
    [
        ("Hi", ["<thi", "nk>Hm.</think>Aye."], {}, "Aye.", "Hm."),
        ("Hi<think>\n", ["Hm.</think>", "Aye."], {}, "Aye.", "Hm."),
        ("tag = ", ["'<think>'"], {"suffix": "\n"}, "'<think>'", None),
    ],
    ids=["tags", "opened by the prompt", "within a file"],
)
def test_a_lone_prompts_reasoning_is_set_apart(door, upstream, prompt, said, more, answer, reasoning):
    door.canned.answers["/api/generate"] = [*({"response": text} for text in said), OLLAMA_END]
    door.canned.answers["/v1/completions"] = [*({"choices": [{"text": text}]} for text in said), OPENAI_END]
    reply = post(door, "/api/generate", upstream, prompt=prompt, raw=True, **more).json()
    assert (reply["response"], reply.get("thinking")) == (answer, reasoning)
    (choice,) = post(door, "/v1/completions", "local", prompt=prompt, **more).json()["choices"]
    assert (choice["text"], choice.get("reasoning")) == (answer, reasoning)


def test_an_answer_is_not_taken_for_reasoning_that_the_server_has_set_apart(door):
    door.canned.answers["/api/generate"] = [{"thinking": "Hm."}, {"response": "Aye."}, OLLAMA_END]
    reply = post(door, "/api/generate", "ollama", prompt="Hi<think>", raw=True).json()
    assert (reply["response"], reply["thinking"]) == ("Aye.", "Hm.")


@pytest.mark.parametrize(
    ("upstream", "fault", "cause"),
    [
        ("local", {"choices": [{"finish_reason": "error"}]}, "'error'"),
        ("local", {"choices": [{"finish_reason": "abort"}]}, "'abort'"),
        ("local", {"choices": [{"error": {"message": "The GPU fell over."}}]}, "fell over"),
        ("local", {"object": "error", "message": "The GPU fell over."}, "fell over"),
        ("local", b'data: {"choices": [{"delta": {"cont\n\n', "not a JSON object"),
        ("local", b'ent": " not"}}]}\n\n', "not a JSON object"),
        ("local", b"data: [1]\n\n", "not a JSON object"),
        ("local", b"data: " + b"[" * 100_000 + b"\n\n", "not a JSON object"),
        ("local", {"choices": [{"delta": {"content": 7}}]}, "choices[0].delta.content must be a string"),
        ("local", {"choices": [{"delta": {"tool_calls": [{"index": 1}]}}]}, "names no tool"),
        ("local", {"usage": {"prompt_tokens": 10**400}}, "out of range"),
        ("ollama", {"message": "Half"}, "message must be an object"),
        ("ollama", {"message": {"tool_calls": [{}]}}, "function must be an object"),
        ("ollama", b"Bad gateway\n", "not a JSON object"),
        ("ollama", OLLAMA_END | {"done_reason": "error"}, "'error'"),
        ("claude", {"type": "content_block_delta", "delta": {"text": []}}, "delta.text must be a string"),
        ("claude", {"type": "error", "error": {"message": "Overloaded."}}, "Overloaded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reply_that_fails_is_an_error_and_is_not_remembered(door, upstream, fault, cause):
    door.canned.answers[CHATS[upstream]].insert(-1, fault)
    whole = post(door, "/u/failed/api/chat", upstream, messages=[user("Dose?")])
    assert whole.status_code == 502 and cause in whole.json()["error"]
    streamed = post(door, "/u/failed/api/chat", upstream, messages=[user("Dose?")], stream=True)
    assert "Half" in streamed.text and cause in json.loads(streamed.text.splitlines()[-1])["error"]
    assert "Half" not in door.http.get("/u/failed/windowseat/memory/export").text


@pytest.mark.parametrize(("upstream", "field"), [("ollama", ""), ("local", "data: "), ("claude", "data:")])
def test_a_last_line_needs_no_newline(door, upstream, field):
    events = door.canned.answers[CHATS[upstream]]
    events[-1] = (field + json.dumps(events[-1])).encode()
    assert post(door, "/api/chat", upstream, messages=[user("Hi")]).json()["message"]["content"] == "Half"


def test_events_are_the_same_wherever_the_stream_is_split():
    async def events(*chunks):
        async def arriving():
            for chunk in chunks:
                yield chunk

        return [json.loads(event) async for event in read_events(arriving())]

    async def at_every_split(stream):
        return [await events(stream[:at], stream[at:]) for at in range(len(stream))]

    stream = '\ufeff: hi\r\nevent: a\r\ndata: {"a":"물\x85"}\r\n\r\nid: 1\rdata: [DONE]\nerror: "b"\n{"c":1}'.encode()
    assert asyncio.run(at_every_split(stream)) == [[{"a": "물\x85"}, {"error": "b"}, {"c": 1}]] * len(stream)


def damaged(value):
    """Copies of the value, each with one thing in it of another type."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for odd in (None, [7] if isinstance(value[key], str) else "x", *damaged(value[key])):
            copy = deepcopy(value)
            copy[key] = odd
            yield copy


@pytest.mark.parametrize(
    ("upstream", "route"),
    [
        *CHATS.items(),
        ("ollama", "/api/show"),
        ("ollama", "/api/tags"),
        ("vllm", "/v1/models"),
        ("claude", "/v1/models/m"),
    ],
)
def test_no_odd_answer_gives_a_bare_500(door, upstream, route):
    statuses = set()
    for n, answer in enumerate(damaged(ANSWERS[route])):
        name = "m" if route in (*CHATS.values(), "/v1/models") else f"m{len(route)}-{n}"  # a model is read only once
        door.canned.answers[route.replace("/models/m", f"/models/{name}")] = answer
        ask = {"model": f"{upstream}/{name}", "messages": [user("Hi")], "reasoning_effort": "low"}
        statuses.add(door.http.post("/v1/chat/completions", json=ask).status_code)
        if route in ("/api/tags", "/v1/models"):
            statuses.add(door.http.get("/v1/models").status_code)
    assert 200 in statuses and 500 not in statuses
