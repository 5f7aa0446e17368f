"""The proxy before Ollama, with the model's words scripted."""

import base64
import io
import json
import socket
import wave

import ollama
import openai
import pytest

from support.chats import PERSONA, assistant, small_talk, step, system, text_of, tool, user
from support.processes import eventually, free_port
from support.prompter import BREAK_OFF, HANG
from support.real_ollama import CHATML, MODEL

LONG = [user("Never moor at pier 9."), assistant("Aye."), *small_talk(150), user("Well?")]
CALL = {
    "message": {"role": "assistant", "tool_calls": [{"function": {"name": "lookup", "arguments": {"query": "tide"}}}]}
}
OVERFLOW = "the input length exceeds the context length"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="


def reply_to(proxy, client, stream, **fields):
    """The answer and the reasoning, as an official client sees them."""
    fields = {"model": MODEL, "messages": [user("Hi")], "stream": stream} | fields
    if client == "ollama":
        reply = proxy.ollama.chat(**fields)
        parts = [(chunk.message.content, chunk.message.thinking) for chunk in (reply if stream else [reply])]
    else:
        reply = proxy.openai.chat.completions.create(**fields)
        messages = [chunk.choices[0].delta for chunk in reply] if stream else [reply.choices[0].message]
        parts = [(message.content, getattr(message, "reasoning", "")) for message in messages]
    return tuple("".join(filter(None, column)) for column in zip(*parts, strict=True))


every_way_in = pytest.mark.parametrize(
    ("client", "stream"), [(client, stream) for client in ("ollama", "openai") for stream in (True, False)]
)


@every_way_in
def test_think_blocks_and_the_servers_own_reasoning_reach_the_reasoning_field(proxy, prompter, client, stream):
    prompter.script = [{"message": {"thinking": "So. "}}, "<th", "ink>Hm.</think>", "\nAye\u2028\x85", " 네."]
    assert reply_to(proxy, client, stream) == ("Aye\u2028\x85 네.", "So. Hm.")


@every_way_in
def test_reasoning_is_not_the_answer_when_the_template_opened_the_tag(server, proxy, prompter, client, stream):
    model = server.create("opens-think", template=CHATML + "<think>\n")
    prompter.script = ["Hm.", "</think>\n\n", "Aye."]
    assert reply_to(proxy, client, stream, model=model) == ("Aye.", "Hm.")


def test_a_profile_tells_of_an_opened_tag_when_the_server_cannot_render(server, prompter, start_proxy):
    prompter.script, prompter.can_render = ["Hm.</think>Aye."], False
    assert reply_to(start_proxy(prompter.url), "ollama", True, model=server.create("my-qwq")) == ("Aye.", "Hm.")


def test_settings_drop_reasoning_and_add_the_tool_bias(prompter, start_proxy):
    prompter.script = ["<think>Hm.</think>Aye."]
    proxy = start_proxy(prompter.url, reasoning="drop", tool_bias=True)
    assert reply_to(proxy, "openai", True, tools=[tool("lookup")]) == ("Aye.", "")
    assert "call a tool" in prompter.chats[-1]["messages"][0]["content"]


def test_tags_in_structured_output_are_text(proxy, prompter):
    prompter.script = ['{"tag": "<think>"}']
    assert reply_to(proxy, "ollama", True, format="json") == ('{"tag": "<think>"}', "")


@pytest.mark.parametrize("stream", [True, False])
def test_a_tool_loop_with_the_openai_client(proxy, prompter, stream):
    prompter.script = [CALL, CALL]
    ask = {"model": MODEL, "messages": [user("Tide?")], "tools": [tool("lookup")]}
    if stream:
        with proxy.openai.chat.completions.stream(**ask, stream_options={"include_usage": True}) as events:
            completion = events.get_final_completion()
    else:
        completion = proxy.openai.chat.completions.create(**ask)
    (choice,) = completion.choices
    first, second = choice.message.tool_calls
    assert (choice.finish_reason, completion.usage.completion_tokens) == ("tool_calls", 2)
    assert first.id != second.id and json.loads(second.function.arguments) == {"query": "tide"}

    results = [{"role": "tool", "tool_call_id": call.id, "content": "High."} for call in (first, second)]
    proxy.openai.chat.completions.create(**ask | {"messages": [user("Tide?"), choice.message, *results]})
    _, called, _, result = prompter.chats[-1]["messages"]
    assert called["tool_calls"][0]["function"]["arguments"] == {"query": "tide"}
    assert (result["tool_name"], result["tool_call_id"]) == ("lookup", second.id)


def test_a_tool_call_reaches_the_ollama_client(proxy, prompter):
    prompter.script = [CALL]
    (call,) = proxy.ollama.chat(MODEL, [user("Tide?")], tools=[tool("lookup")]).message.tool_calls
    assert (call.function.name, call.function.arguments) == ("lookup", {"query": "tide"})


def able_to(*capabilities):
    return lambda shown: shown | {"capabilities": [*shown["capabilities"], *capabilities]}


def test_an_openai_request_becomes_an_ollama_one(prompter, start_proxy):
    proxy, prompter.show = start_proxy(prompter.url, window=2048), able_to("vision")
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    parts = [
        {"type": "text", "text": "What?"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}},
    ]
    raw = proxy.openai.chat.completions.with_raw_response.create(
        model=MODEL,
        messages=[{"role": "developer", "content": "Be brief."}, user(parts)],
        max_completion_tokens=77,
        temperature=0.3,
        stop="END",
        reasoning_effort="none",
        response_format={"type": "json_schema", "json_schema": {"name": "x", "schema": schema}},
    )
    assert prompter.chats[-1] == {
        "model": MODEL,
        "messages": [system("Be brief."), user("What?") | {"images": [PIXEL]}],
        "options": {"temperature": 0.3, "stop": ["END"], "num_ctx": 2048, "num_predict": 77},
        "format": schema,
        "think": False,
        "stream": True,
        "truncate": False,
    }
    assert 1024 < int(raw.headers["X-Windowseat-Tokens"].split("/")[0]) < 1100
    linked = proxy.chat([user([{"type": "image_url", "image_url": "https://example.com/a.png"}])])
    assert linked.status_code == 400 and "data URL" in linked.text


def test_old_pictures_cost_a_model_that_cannot_see_next_to_nothing(proxy, prompter):
    chat = [m for n in range(3) for m in (user("What is this?") | {"images": [PIXEL]}, assistant(f"Shackle {n}."))]
    report = proxy.report(proxy.chat([*chat, user("Thanks.")]))
    assert "Shackle 0." in prompter.prompt and PIXEL not in str(prompter.chats)
    assert report["tokens"]["prompt"] < 200 and "'image'" in str(report["warnings"])


def test_audio_reaches_a_model_that_can_hear_and_costs_by_its_length(prompter, start_proxy):
    proxy, prompter.show = start_proxy(prompter.url, window=4096), able_to("audio")
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000 * 3))
    audio = {"data": base64.b64encode(file.getvalue()).decode(), "format": "wav"}
    chat = [user([{"type": "input_audio", "input_audio": audio}])]
    report = proxy.report(proxy.http.post("/v1/chat/completions", json={"model": MODEL, "messages": chat}))
    assert prompter.chats[-1]["messages"][-1]["images"] == [audio["data"]]
    assert 96 < report["tokens"]["prompt"] < 200 and not report["warnings"]


def test_an_effort_is_put_in_ollamas_words_or_left_out(proxy, prompter, start_proxy):
    assert "cannot think" in str(proxy.report(proxy.chat([user("Hi")], think="high"))["warnings"])
    assert "think" not in prompter.chats[-1]
    thinking, prompter.show = start_proxy(prompter.url, window=2048), able_to("thinking")
    for effort in ("xhigh", "ultra"):
        thinking.openai.chat.completions.create(model=MODEL, messages=[user("Hi")], reasoning_effort=effort)
        assert prompter.chats[-1]["think"] == "max"


def test_unknown_fields_of_a_reply_reach_ollamas_client(proxy, prompter):
    prompter.script = [{"message": {"content": "Aye.", "seal": "a"}}, {"message": {"content": "", "seal": "b"}}]
    assert proxy.chat([user("Hi")]).json()["message"] == assistant("Aye.") | {"seal": "ab"}


def test_unknown_fields_reach_ollama(proxy, prompter):
    proxy.chat([user("Hi") | {"mood": 1}], keep_alive="9m", novel=[1], options={"mirostat": 2})
    sent = prompter.chats[-1]
    assert (sent["messages"][0]["mood"], sent["keep_alive"], sent["novel"], sent["options"]["mirostat"]) == (
        1,
        "9m",
        [1],
        2,
    )


def test_a_long_chat_has_a_report_and_one_log_line_without_its_text(proxy, prompter):
    response = proxy.chat([PERSONA, *LONG])
    report = proxy.report(response)
    assert (report["version"], report["model"], report["notes"][0]["sources"]) == (1, MODEL, [1])
    assert report["tokens"]["prompt"] + prompter.chats[-1]["options"]["num_predict"] <= 2048
    (line,) = [line for line in proxy.log.read_text("utf-8").splitlines() if report["id"] in line]
    assert response.headers["X-Windowseat-Tokens"] in line and "condensed" in line and "pier" not in line


def test_a_report_goes_only_to_its_owner(proxy):
    response = proxy.chat([user("Hi")], base="/u/ana/a/mira")
    route = f"/windowseat/reports/{response.headers['X-Windowseat-Report']}"
    statuses = [proxy.http.get(base + route).status_code for base in ("/u/ana/a/mira", "/u/bo", "")]
    assert statuses == [200, 404, 404]


def test_the_models_built_in_system_prompt_survives_notes(server, proxy, prompter):
    model = server.create("built-in", more='SYSTEM "You are Bosun."')
    proxy.chat(LONG, model=model)
    prompt = prompter.rendered(prompter.chats[-1])
    assert prompt.count("You are Bosun.") == 1 and "pier 9" in prompt
    proxy.chat([user("Hi")], model=model)
    assert prompter.chats[-1]["messages"] == [user("Hi")]


def test_the_next_compaction_is_read_before_the_user_types(proxy, prompter):
    chat = [system("Warm-up test."), *small_talk(30), user("Tell me a story.")]
    prompter.script = ["A tale of the sea. " * 60]
    assert proxy.report(proxy.chat(chat))["stages"] == []
    (warm_up,) = eventually(lambda: prompter.warm_ups)
    report = proxy.report(proxy.chat([*chat, assistant(prompter.script[0]), user("And now?")]))
    assert report["epoch"] == {"number": 2, "new": True, "reason": "compaction"}
    assert prompter.chats[-1]["messages"][:-1] == warm_up["messages"][:-1]


def test_an_epoch_says_why_it_began(proxy):
    tools = [tool(f"ledger_{n}", "Reads accounts.") for n in range(60)] + [tool("order_tug", "Orders a tugboat.")]
    chat = [system("It is 09:00.")]

    def say(text, **fields):
        chat.append(user(text))
        epoch = proxy.report(proxy.chat(chat, **{"tools": tools} | fields))["epoch"]
        chat.append(assistant("Aye."))
        return epoch["reason"] if epoch["new"] else None

    assert [say("Good morning to the epochs."), say("Fine day.")] == ["first request", None]
    assert say("Get me a tugboat.") == "the tool order_tug is needed"
    chat[0] = system("It is 09:05.")
    assert say("Thanks.") == "the system prompt changed at character 10"
    assert say("Bye.", tools=tools[:2]) == "the caller's tools changed"


def test_a_refused_prompt_is_refitted_smaller_and_retried_once(proxy, prompter):
    prompter.refusals = [OVERFLOW]
    report = proxy.report(proxy.chat([system("Retry."), *LONG]))
    first, second = (len(text_of(body["messages"])) for body in prompter.chats)
    assert second < first * 0.8 and "refused" in report["warnings"][-1]

    prompter.reset()
    prompter.refusals = [OVERFLOW] * 3
    response = proxy.chat([system("Retry."), *LONG])
    assert (response.status_code, response.json()["code"], len(prompter.chats)) == (400, "context_length_exceeded", 2)


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_hangs_up_cancels_the_upstream_call(proxy, prompter, stream):
    prompter.script = ["Well", HANG]
    body = json.dumps({"model": MODEL, "messages": [user("Hi")], "stream": stream})
    with socket.create_connection(("127.0.0.1", proxy.http.base_url.port)) as line:
        line.sendall(
            f"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        eventually(lambda: prompter.chats)
    assert prompter.hung_up.wait(20)


@every_way_in
@pytest.mark.parametrize(("ending", "cause"), [({"error": "out of memory"}, "out of memory"), (BREAK_OFF, "broke off")])
def test_a_reply_that_fails_halfway_is_an_error(proxy, prompter, client, stream, ending, cause):
    prompter.script = ["Well", ending]
    with pytest.raises(ollama.ResponseError if client == "ollama" else openai.APIError, match=cause):
        reply_to(proxy, client, stream)


@pytest.mark.parametrize("route", ["/api/chat", "/v1/chat/completions"])
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"model": ', 400, "not valid JSON"),
        ("[]", 400, "must be an object"),
        ({"model": None}, 400, "names no model"),
        ({"model": "absent"}, 404, "ollama pull absent"),
        ({"messages": []}, 400, "list is empty"),
        ({"messages": [{"role": "robot"}]}, 400, "unknown role 'robot'"),
        ({"messages": [user("word " * 3000)], "tools": [tool("lookup")]}, 400, "the window is 2048"),
        ({"messages": [user([{"type": "input_audio"}])]}, 400, "input_audio"),
    ],
)
def test_bad_input_is_named_in_the_callers_protocol(proxy, route, body, status, cause):
    content = body if isinstance(body, str) else json.dumps({"model": MODEL, "messages": [user("Hi")]} | body)
    response = proxy.http.post(route, content=content)
    error = response.json()["error"]
    assert response.status_code == status
    assert cause in (error["message"] if "v1" in route else error)


def test_template_arguments_must_be_an_object(proxy):
    body = {"model": MODEL, "messages": [user("Hi")], "reasoning_effort": "none", "chat_template_kwargs": "x"}
    refusal = proxy.http.post("/v1/chat/completions", json=body)
    assert refusal.status_code == 400 and "chat_template_kwargs" in refusal.text


def test_an_overflow_has_openais_code(proxy):
    with pytest.raises(openai.BadRequestError) as caught:
        reply_to(proxy, "openai", True, messages=[user("word " * 3000)], tools=[tool("lookup")])
    assert caught.value.code == "context_length_exceeded"


def test_an_orphaned_result_and_half_an_emoji_get_through(proxy):
    body = {"model": MODEL, "messages": [user("Never moor at \ud83d pier 9."), step("4 m")[1], *LONG]}
    report = proxy.report(proxy.http.post("/api/chat", content=json.dumps(body)))
    assert "had no call" in report["repairs"][0]


def test_an_ollama_that_is_down_is_named(start_proxy):
    proxy = start_proxy(f"127.0.0.1:{free_port()}")
    for response in (proxy.chat([user("Hi")]), proxy.http.get("/api/tags")):
        assert response.status_code == 502 and "ollama serve" in response.json()["error"]
    assert "Cannot reach" in proxy.log.read_text("utf-8")


def test_a_templates_default_system_prompt_survives_notes(server, proxy, prompter):
    head = "<|im_start|>system\n{{ if .System }}{{ .System }}{{ else }}You are Granite.{{ end }}<|im_end|>\n"
    turn = "<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n"
    turns = '{{ range .Messages }}{{ if ne .Role "system" }}' + turn + "{{ end }}{{ end }}"
    proxy.chat(LONG, model=server.create("default-system", template=head + turns))
    prompt = prompter.rendered(prompter.chats[-1])
    assert "You are Granite." in prompt and "pier 9" in prompt


@pytest.mark.parametrize("extra", [{}, {"images": [PIXEL]}], ids=["text", "image"])
def test_a_higher_count_from_the_server_limits_the_next_reply(prompter, start_proxy, extra):
    proxy, prompter.prompt_tokens = start_proxy(prompter.url, window=4096), 2900
    prompter.show = able_to("vision")
    first, _ = (proxy.report(proxy.chat([user("Look.") | extra])) for _ in range(2))
    assert "counted more" in first["warnings"][-1]
    assert prompter.chats[-1]["options"]["num_predict"] + 2900 <= 4096


def test_reasoning_costs_what_the_template_renders_of_it(server, proxy, prompter):
    thoughtful = [m for n in range(12) for m in (user(f"Q{n}"), assistant("A.") | {"thinking": "hm " * 300})]
    assert proxy.report(proxy.chat([*thoughtful, user("Hi")]))["stages"] == []
    shows_all = server.create(
        "shows-thinking", template=CHATML.replace("{{ .Content }}", "{{ .Thinking }}{{ .Content }}")
    )
    report = proxy.report(proxy.chat([*thoughtful, user("Hi")], model=shows_all))
    assert report["stages"] and 300 < report["tokens"]["prompt"] < 2048
    assert 300 <= prompter.rendered(prompter.chats[-1]).count("hm ") < 2048


def test_renumbered_call_ids_stay_paired_within_an_epoch(proxy, prompter):
    for prefix, steps in (("a", 3), ("b", 4)):
        loop = [m for n in range(steps) for m in step("a line\n" * (400 if n < 3 else 1), f"{prefix}{n}", q=n)]
        report = proxy.report(proxy.chat([user("Renumber."), *loop]))
    ids = [m.get("tool_call_id") or m["tool_calls"][0]["id"] for m in prompter.chats[-1]["messages"][1:]]
    assert "shortened" in str(report["messages"]) and ids[-6:] == [f"b{n}" for n in (1, 2, 3) for _ in range(2)]


def test_a_base_url_with_a_trailing_slash_is_still_fitted(proxy):
    response = proxy.http.post(f"{proxy.url}//api/chat", json={"model": MODEL, "messages": [user("Hi")]})
    assert "X-Windowseat-Tokens" in response.headers


@pytest.mark.parametrize("route", ["/chat/completions", "/v1/chat/completions/", "/v1/v1/messages"])
def test_a_mistyped_base_url_is_refused_and_not_passed_on_unfitted(proxy, route):
    refusal = proxy.http.post(route, json={"model": MODEL, "messages": [user("Hi")]})
    assert refusal.status_code == 404 and "base URL ends in /v1" in refusal.text


def test_a_user_can_fetch_the_report_of_their_agent(proxy):
    assert proxy.report(proxy.chat([user("Hi")], "/u/owner/a/mira"), "/u/owner")["window"] == 2048
