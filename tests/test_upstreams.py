"""Servers that cannot run here, each as a stand-in."""

import asyncio
import json
from contextlib import aclosing

import pytest
from starlette.responses import JSONResponse, Response

from support.chats import PERSONA, assistant, small_talk, step, tool, user
from support.llama_server import llama_server
from support.miniatures import write_miniature
from support.processes import free_port
from support.prompter import BREAK_OFF, serving
from support.stand_ins import StandIn, tokens_of
from windowseat import ContextOverflow, InvalidRequest, Windowseat, WindowseatError
from windowseat.backends import api
from windowseat.backends.fleet import Fleet
from windowseat.settings import Settings

LONG = [PERSONA, user("Never moor at pier 9."), assistant("Aye."), *small_talk(200), user("Hm.")]


def seat_before(server, tmp_path, **given):
    kind = {"kind": "anthropic"} if server.kind == "anthropic" else {}
    return Windowseat(upstreams={"there": {"url": server.url, "models": ["big"]} | kind | given}, data_dir=tmp_path)


@pytest.mark.parametrize(
    ("kind", "counting"),
    [("vllm", "exact"), ("koboldcpp", "exact"), ("lmstudio", "estimate"), ("anthropic", "estimate")],
)
def test_a_server_that_tells_its_window_gets_a_prompt_that_fits(stand_in, tmp_path, kind, counting):
    server = stand_in(kind)
    server.window = 4096
    with seat_before(server, tmp_path) as seat:
        report = seat.chat("big", LONG).report
    assert (report["window"], report["window_source"], report["counting"]) == (4096, "server", counting)
    assert "pier 9" in server.prompt and not any("refused" in warning for warning in report["warnings"])
    assert tokens_of(server.chats[-1]) + 256 <= 4096


def test_a_local_server_that_tells_no_window_needs_the_setting(stand_in, tmp_path):
    swama = stand_in()
    with seat_before(swama, tmp_path) as seat, pytest.raises(InvalidRequest, match="Set it with --window"):
        seat.chat("big", LONG)
    with seat_before(swama, tmp_path, window=4096) as seat:
        assert seat.chat("big", LONG).report["counting"] == "estimate"
    assert tokens_of(swama.chats[-1]) + swama.chats[-1]["max_tokens"] <= 4096


@pytest.mark.parametrize("kind", ["openai", "xai", "anthropic", "vllm", "lmstudio"])
def test_an_overflow_teaches_the_window(stand_in, tmp_path, kind):
    server = stand_in(kind)
    server.window, server.tells_window = 4096, False
    with seat_before(server, tmp_path, hosted=True, kind="anthropic" if kind == "anthropic" else "openai") as seat:
        first, second = (seat.chat("big", [*LONG, *more]).report for more in ([], [assistant("Aye."), user("So.")]))
    assert "refused" in str(first["warnings"]) and "refused" not in str(second["warnings"])
    assert (second["window"], second["window_source"]) == (4096, "refusal") and "pier 9" in server.prompt


def test_near_the_limit_a_server_that_can_refuse_is_the_judge_and_no_other(stand_in, tmp_path):
    server = stand_in()
    server.window = 4096
    fits, too_long = ([user("Recalibrate international thermometers, a, b. " * times)] for times in (280, 358))
    with seat_before(server, tmp_path, window=4096) as seat, pytest.raises(ContextOverflow):
        seat.chat("big", fits, format="json")
    assert not server.chats
    with seat_before(server, tmp_path, window=4096, hosted=True) as seat, pytest.raises(ContextOverflow, match="split"):
        seat.chat("big", too_long, format="json")
    with seat_before(server, tmp_path, window=4096, hosted=True) as seat:
        seat.chat("big", fits)
        assert fits[0]["content"] in server.prompt


def test_a_hosted_model_is_not_trimmed_nor_warmed_but_gets_the_users_memories(stand_in, tmp_path):
    server = stand_in()
    with seat_before(server, tmp_path, hosted=True) as seat:
        seat.chat("big", [user("I live in Busan.")], user="ana")
        report = seat.chat("big", LONG, user="ana", options={"num_ctx": 2048}).report
    assert (report["scale"], report["stages"], len(server.chats[-1]["messages"])) == (1.0, [], len(LONG))
    assert "Busan" in server.prompt and not server.warm_ups and "max_tokens" not in server.chats[-1]
    with seat_before(server, tmp_path, hosted=True, max_input_tokens=2000) as seat:
        assert seat.chat("big", LONG).report["tokens"]["prompt"] <= 2000


def test_claude_gets_a_cache_breakpoint_at_the_end_of_the_still_front(stand_in, tmp_path):
    claude = stand_in("anthropic")
    with seat_before(claude, tmp_path) as seat:
        seat.chat("big", [PERSONA, *small_talk(2), user("Hm.")])
    (body,) = claude.chats
    assert ["cache_control" in message["content"][-1] for message in body["messages"]] == [False] * 3 + [True, False]
    assert "cache_control" in body["system"][-1] and body["max_tokens"] == 8000


@pytest.mark.parametrize(("kind", "header"), [("openai", "authorization"), ("anthropic", "x-api-key")])
def test_keys_and_rate_limits(stand_in, start_proxy, kind, header):
    server = stand_in(kind)
    proxy = start_proxy(server.url, upstream_kind=kind, window=4096, upstream_key="sk-secret", log_text=True)
    report = proxy.report(proxy.chat([user("Hi")], headers={header: "Bearer callers-own"}))
    assert server.headers[-1][header].endswith("sk-secret") and "callers-own" not in str(server.headers)

    server.failure = JSONResponse({"error": {"message": "Slow down, sk-secret."}}, 429, {"Retry-After": "7"})
    limited = proxy.chat([user("Hi")])
    assert (limited.status_code, limited.headers["retry-after"]) == (429, "7")
    server.failure = JSONResponse({"error": {"message": "Incorrect API key provided: sk-se**et."}}, 401)
    refused = proxy.chat([user("Hi")])
    assert "WINDOWSEAT_UPSTREAM_KEY" in refused.text
    assert "sk-se" not in json.dumps(report) + limited.text + refused.text + proxy.log.read_text("utf-8")


def test_a_missing_key_is_named(stand_in, tmp_path):
    with (
        seat_before(stand_in(), tmp_path, key_env="NO_SUCH_KEY") as seat,
        pytest.raises(WindowseatError, match="NO_SUCH_KEY"),
    ):
        seat.chat("big", [user("Hi")])


def test_a_chat_for_a_local_server_that_is_down_does_not_go_to_a_hosted_one(stand_in, tmp_path):
    cloud = stand_in()
    upstreams = {"cloud": {"url": cloud.url, "hosted": True}}
    with Windowseat(f"127.0.0.1:{free_port()}", upstreams=upstreams, data_dir=tmp_path) as seat:
        with pytest.raises(WindowseatError, match="Cannot reach"):
            seat.chat("big", [user("Hi")])
        assert not cloud.chats and seat.chat("cloud/big", [user("Hi")]).text == "Aye."


@pytest.mark.parametrize("index", [{"index": 0}, {}], ids=["one index for all", "no index"])
def test_calls_are_told_apart_and_reach_the_client_as_written(stand_in, start_proxy, index):
    model = stand_in()
    fragments = [
        {"id": "a", "function": {"name": "f", "arguments": '{"x"'}},
        {"function": {"arguments": ":1}"}},
        {"id": "b", "function": {"name": "g", "arguments": {"y": 2}}},
        {"id": "c", "function": {"name": "h", "arguments": '{"z'}},
    ]
    model.script = [{"choices": [{"delta": {"tool_calls": [fragment | index]}}]} for fragment in fragments]
    reply = start_proxy(model.url, window=2048).openai.chat.completions.create(model="big", messages=[user("Hi")])
    calls = [(call.id, call.function.name, call.function.arguments) for call in reply.choices[0].message.tool_calls]
    assert calls == [("a", "f", '{"x":1}'), ("b", "g", '{"y":2}'), ("c", "h", '{"z')]


def test_an_image_in_a_result_follows_it_as_the_users(stand_in, start_proxy):
    model, image = stand_in(), {"type": "image", "source": {"type": "url", "url": "https://chart.example/a.png"}}
    call = {"type": "tool_use", "id": "c", "name": "plot", "input": {}}
    chat = [user("Plot."), assistant([call]), user([{"type": "tool_result", "tool_use_id": "c", "content": [image]}])]
    start_proxy(model.url, window=4096).anthropic.messages.create(model="big", max_tokens=9, messages=chat)
    *_, result, after = model.chats[-1]["messages"]
    assert (result["role"], result["content"]) == ("tool", "")
    assert after == user([{"type": "image_url", "image_url": {"url": image["source"]["url"]}}])


def test_a_failed_tool_is_flagged_for_claude_and_worded_for_others(stand_in, start_proxy):
    call = {"type": "tool_use", "id": "c", "name": "plot", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "0 rows", "is_error": True}
    for kind, sign in (("openai", "Error: 0 rows"), ("anthropic", "'is_error': True")):
        proxy = start_proxy((model := stand_in(kind)).url, upstream_kind=kind, window=4096)
        proxy.anthropic.messages.create(
            model="big", max_tokens=9, messages=[user("Go."), assistant([call]), user([result])]
        )
        assert sign in str(model.chats[-1]["messages"][-1])


def test_claudes_stop_sequence_reaches_its_client(stand_in, start_proxy):
    claude = stand_in("anthropic")
    end = {"type": "message_delta", "delta": {"stop_reason": "stop_sequence", "stop_sequence": "##"}, "usage": {}}
    claude.script = ["Aye.", end, {"type": "message_stop"}, BREAK_OFF]
    client = start_proxy(claude.url, upstream_kind="anthropic", window=4096).anthropic
    reply = client.messages.create(model="big", max_tokens=9, messages=[user("Hi")], stop_sequences=["##"])
    assert (reply.stop_reason, reply.stop_sequence) == ("stop_sequence", "##")


def test_an_error_line_in_a_stream_is_told(stand_in, tmp_path):
    server = stand_in()
    server.failure = Response('error: {"message": "The slot was lost."}\n\n', media_type="text/event-stream")
    with seat_before(server, tmp_path, window=4096) as seat, pytest.raises(WindowseatError, match="slot was lost"):
        seat.chat("big", [user("Hi")])


def test_models_of_one_name_on_two_servers_have_ids_of_their_own(stand_in):
    async def id_at(url):
        async with aclosing(Fleet(Settings(upstream=url))) as fleet:
            return (await (await fleet.locate("big"))[0].model("big")).id

    one, other = stand_in().url, stand_in().url
    first, again, second = (asyncio.run(id_at(url)) for url in (one, one.replace("//", "//ana:secret@"), other))
    assert first == again != second


def reserves(seat, model="big", **fields):
    """Whether a fit keeps more room for the reply than one with thinking turned off."""
    usual, plain = (seat.fit(model, [user("Hi")], **given).report for given in (fields, {"think": False}))
    return usual["tokens"]["reserve"] > plain["tokens"]["reserve"]


@pytest.mark.parametrize("kind", ["vllm", "lmstudio"])
def test_a_model_that_thinks_by_default_gets_room_to_think(stand_in, tmp_path, kind):
    server = stand_in(kind)
    with seat_before(server, tmp_path, window=8192) as seat:
        assert not reserves(seat) and reserves(seat, think=True)
        server.thinks = True
        assert reserves(seat)


def test_where_the_server_does_not_tell_the_models_name_does(stand_in, tmp_path):
    names = {"mlx-community/Qwen3-8B-4bit": True, "gpt-oss-20b": True, "Qwen3-4B-Instruct-2507": False, "llama": False}
    with seat_before(stand_in(), tmp_path, window=8192) as seat:
        assert {name: reserves(seat, f"there/{name}") for name in names} == names


SWITCH = "{% if enable_thinking is defined and not enable_thinking %}<think></think>{% endif %}"


@pytest.mark.parametrize(
    ("ending", "flags", "thinks"),
    [("", [], False), (SWITCH, [], True), (SWITCH, ["--reasoning", "off"], False), ("<think>", [], True)],
    ids=["plain", "on unless turned off", "turned off on the server", "always"],
)
def test_llama_servers_template_tells_whether_the_model_thinks(tmp_path, ending, flags, thinks):
    turns = "{% for m in messages %}<{{ m.role }}>{{ m.content }}\n{% endfor %}"
    (template := tmp_path / "chat.jinja").write_text(
        turns + "{% if add_generation_prompt %}<assistant>" + ending + "{% endif %}"
    )
    weights = write_miniature(tmp_path, "qwen3", "llama-server")
    with (
        llama_server(weights, "-c", 8192, "--jinja", "--chat-template-file", template, *flags) as url,
        Windowseat(url, data_dir=tmp_path) as seat,
    ):
        assert reserves(seat) == thinks


@pytest.mark.parametrize(("think", "effort"), [(False, "none"), (True, "medium"), ("high", "high"), (None, None)])
def test_lm_studio_takes_the_thinking_switch_as_an_effort(stand_in, tmp_path, think, effort):
    server = stand_in("lmstudio")
    with seat_before(server, tmp_path, window=4096) as seat:
        seat.chat("big", [user("Hi")], think=think)
    assert server.chats[-1].get("reasoning_effort") == effort


def test_vllm_counts_with_all_that_its_template_reads(stand_in, start_proxy):
    server, documents = stand_in("vllm"), [{"title": "Tides", "text": "High water is at four."}]
    extra = {"documents": documents, "chat_template": "{{ messages }}", "add_special_tokens": True}
    start_proxy(server.url, window=4096).openai.chat.completions.create(
        model="big",
        messages=[user("Hi")],
        reasoning_effort="high",
        extra_body=extra | {"chat_template_kwargs": {"a": 1}},
    )
    body = next(
        body
        for body in reversed(server.counted)
        if body["messages"] == server.chats[-1]["messages"] and "chat_template" in body
    )
    assert (body["chat_template"], body["add_special_tokens"]) == ("{{ messages }}", True)
    arguments = {"a": 1, "documents": documents, "reasoning_effort": "high", "enable_thinking": True}
    assert body["chat_template_kwargs"] == arguments


@pytest.mark.parametrize("requests", [1, 2, 4])
def test_a_server_that_finishes_loading_while_it_is_asked_is_known_for_what_it_is(tmp_path, requests):
    class Loading(StandIn):
        left = requests

        async def handle(self, request):
            self.left -= 1
            if self.left >= 0:
                return JSONResponse({"error": {"message": "Loading model", "code": 503}}, 503)
            return await super().handle(request)

    with serving(Loading("vllm")) as server, seat_before(server, tmp_path, window=4096) as seat:
        assert seat.chat("big", [user("Hi")]).report["counting"] == "exact"


def test_vllm_counts_the_reasoning_that_it_will_read(stand_in, tmp_path):
    called, result = step("High.")
    with seat_before(server := stand_in("vllm"), tmp_path, window=4096) as seat:
        report = seat.chat("big", [user("Tide?"), called | {"thinking": "Hm. " * 200}, result]).report
    assert "Hm." in str(server.chats) and report["tokens"]["prompt"] == report["reply"]["prompt_tokens"]


def test_koboldcpp_is_never_left_to_cut_nor_asked_to_count_tools(stand_in, tmp_path):
    server = stand_in("koboldcpp")
    server.window = 4096
    with seat_before(server, tmp_path) as seat:
        for server.counts_chats in (True, False):
            report = seat.chat("big", LONG, tools=[tool("lookup")]).report
            assert report["counting"] == "estimate" and "pier 9" in server.prompt
            assert tokens_of(server.chats[-1]) + server.chats[-1]["max_tokens"] <= 4096
    assert server.counted and not any("tools" in body for body in server.counted)


def test_a_chat_goes_on_by_an_estimate_when_the_count_hangs(stand_in, tmp_path, monkeypatch):
    class Stuck(StandIn):
        async def handle(self, request):
            await asyncio.sleep(0.3 if request.url.path == "/tokenize" else 0)
            return await super().handle(request)

    with serving(Stuck("vllm")) as server, seat_before(server, tmp_path, kind="vllm", window=4096) as seat:
        monkeypatch.setattr(api, "PEEK_SECONDS", 0.1)
        assert seat.chat("big", [user("Hi")], think=False).report["counting"] == "estimate"
