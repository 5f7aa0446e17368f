"""Any way in works with any upstream."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.chats import assistant, small_talk, system, tool, user
from support.clients import by_anthropic, by_ollama, every_client
from support.processes import eventually, free_port, listening, program
from support.prompter import serving
from support.proxy import running_proxy
from support.real_ollama import MODEL
from support.stand_ins import StandIn
from windowseat.conversation import Prompt
from windowseat.wire import anthropic, anthropic_out, ollama, openai, openai_out, responses, responses_out
from windowseat.wire.fields import without

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
TIDE = ("lookup", {"query": "물때"})
# Qwen's way of calling tools, which SmolLM2's own template lacks.
TEMPLATE = """{% if tools %}<|im_start|>system
{{ tools | tojson }}<|im_end|>
{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content or "" }}{% for c in m.tool_calls or [] %}<tool_call>
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture(scope="module")
def fleet(server, _prompter, tmp_path_factory):
    """Before a real Ollama, a real llama-server, a scripted Ollama, and stand-ins for OpenAI and Claude."""
    folder, port = tmp_path_factory.mktemp("fleet"), free_port()
    argv = [program("llama-server", "llama.cpp=9222=cpu*"), "-m", server.weights_file(), "--port", str(port)]
    argv += ["-c", "2048", "-np", "1", "--temp", "0", "-n", "48", "--jinja", "--chat-template", TEMPLATE]
    with (
        listening(argv, port, folder / "llama.log") as (_, llama),
        serving(StandIn()) as gpt,
        serving(StandIn("anthropic")) as claude,
    ):
        upstreams = {"llama": {"url": llama}, "scripted": {"url": _prompter.url}}
        upstreams |= {"gpt": {"url": gpt.url, "hosted": True}, "claude": {"url": claude.url, "kind": "anthropic"}}
        with running_proxy(folder, server.url, window=2048, upstreams=upstreams) as proxy:
            eventually(lambda: proxy.http.get("/windowseat/health").json()["status"] == "ok", 120)
            proxy.hosted = {"gpt": gpt, "claude": claude}
            yield proxy


@pytest.mark.parametrize("model", ["terse", "llama/any"])
@every_client
@pytest.mark.usefixtures("terse")
def test_a_real_model_answers(fleet, model, ask, stream):
    text, calls = ask(fleet, model, [user("What is the capital of France? One word.")], stream, False)
    assert text.strip() and not calls


@pytest.mark.parametrize("upstream", ["scripted", "gpt", "claude"])
@every_client
def test_a_tool_loop(fleet, prompter, upstream, ask, stream):
    server, history = fleet.hosted.get(upstream, prompter), [user("Tide?")]
    as_ollama = {"message": {"tool_calls": [{"function": {"name": TIDE[0], "arguments": TIDE[1]}}]}}
    model, call = (f"scripted/{MODEL}", as_ollama) if server is prompter else (f"{upstream}/big", TIDE)
    server.script = ["One ", "moment.", call, call]
    assert ask(fleet, model, history, stream, True) == ("One moment.", [TIDE, TIDE])
    server.script = ["High."]
    assert ask(fleet, model, history, stream, True) == ("High.", [])
    sent = json.dumps(server.chats[-1], ensure_ascii=False)
    assert (sent.count("High."), sent.count("물때")) == (2, 2)


def test_llama_server_tells_its_window_counts_exactly_and_makes_a_forced_call(fleet):
    chat = [system("You are Bosun."), user("Never moor at pier 9."), assistant("Aye."), *small_talk(90), user("Hm.")]
    report = fleet.report(fleet.chat(chat, model="llama/any", options={"num_predict": 2, "num_ctx": 9000}))
    assert (report["window"], report["counting"]) == (2048, "exact") and "pier 9" in str(report["notes"])
    assert report["tokens"]["prompt"] == report["reply"]["prompt_tokens"]

    schema = {"type": "object", "properties": {"side": {"enum": ["port", "starboard"]}}, "required": ["side"]}
    choice = {"type": "tool", "name": "steer"}
    shown = [  # llama.cpp lets any amount of text go before the call, so this small a model needs examples
        message
        for n, side in enumerate(["port", "starboard", "port"])
        for message in (
            user(f"Steer to {side}."),
            assistant([{"type": "tool_use", "id": f"c{n}", "name": "steer", "input": {"side": side}}]),
            user([{"type": "tool_result", "tool_use_id": f"c{n}", "content": "Done."}]),
        )
    ]
    ask = {"messages": [*shown, user("Steer to starboard.")], "tools": [{"name": "steer", "input_schema": schema}]}
    reply = fleet.anthropic.messages.create(model="llama/any", max_tokens=200, tool_choice=choice, **ask)
    assert reply.content[-1].input["side"] in ("port", "starboard")


@pytest.mark.parametrize("model", [MODEL, "llama/any"])
def test_count_tokens_is_what_the_model_reads(fleet, model):
    ask = {"model": model, "system": "Be brief.", "messages": [user("안녕, Bosun!")]}
    counted = fleet.anthropic.messages.count_tokens(**ask).input_tokens
    usage = fleet.anthropic.messages.create(**ask, max_tokens=2).usage
    assert counted == usage.input_tokens + usage.cache_read_input_tokens


@pytest.mark.parametrize("model", [MODEL, "llama/any"])
def test_a_lone_prompt_is_completed_or_refused_but_never_cut(fleet, model):
    assert fleet.ollama.generate(model, "Name a colour.", options={"num_predict": 8, "temperature": 0}).response
    assert fleet.openai.completions.create(model=model, prompt="One, two,", max_tokens=4).choices[0].text
    for route, more in (("/api/generate", {"raw": True}), ("/v1/completions", {})):
        response = fleet.http.post(route, json={"model": model, "prompt": "word " * 3000} | more)
        assert response.status_code == 400 and "no turns to condense" in response.text


def test_the_model_lists_merge(fleet):
    names = [model.id for model in fleet.openai.models.list()]
    assert {f"{MODEL}:latest", f"scripted/{MODEL}:latest", "big", "claude/big"} <= set(names)
    assert {"big", "claude/big"} <= {model.model for model in fleet.ollama.list().models}
    assert "big" in [model.id for model in fleet.anthropic.models.list()]
    assert "tools" in fleet.ollama.show("big").capabilities


def test_a_character_moves_to_a_hosted_model_in_mid_chat_and_keeps_its_memory(fleet, prompter):
    claude, base = fleet.hosted["claude"], "/u/ana/a/mira"
    fleet.chat([user("Remember that the lamp is brass.")], base, model=f"scripted/{MODEL}")
    chat = [user("Never moor at pier 9."), assistant("Aye."), *small_talk(90), user("Hm.")]
    assert fleet.report(fleet.chat(chat, base, model=f"scripted/{MODEL}"), base)["stages"]
    claude.script = ["Aye."]
    report = fleet.report(fleet.chat([*chat, assistant("Aye."), user("Well.")], base, model="claude/big"), base)
    assert report["stages"] == [] and "the lamp is brass" in claude.prompt and "day 0" in claude.prompt


@pytest.mark.parametrize(
    ("route", "fields", "named"),
    [
        ("responses", {"input": "Hi", "previous_response_id": "resp_1"}, "previous_response_id"),
        (
            "responses",
            {"input": "Hi", "tool_choice": {"type": "web_search"}, "tools": [{"type": "web_search"}]},
            "web_search",
        ),
        ("responses", {"input": [{"type": "item_reference", "id": "x"}]}, "item_reference"),
        ("messages", {"messages": [user([{"type": "document", "source": {}}])]}, "document"),
    ],
)
def test_what_cannot_be_translated_is_refused_by_name(fleet, route, fields, named):
    response = fleet.http.post(f"/v1/{route}", json={"model": MODEL} | fields)
    assert response.status_code == 400 and named in response.json()["error"]["message"]


def test_an_error_reaches_each_client_as_its_own(fleet):
    for ask in (by_ollama, by_anthropic):
        with pytest.raises(Exception, match="No upstream has the model") as caught:
            ask(fleet, "absent", [user("Hi")], False, False)
        assert caught.value.status_code == 404


words = st.text(min_size=1, max_size=20).map(lambda text: f"<{text}>")
arguments = st.dictionaries(words, words | st.integers() | st.lists(st.booleans(), max_size=2), max_size=3)


@st.composite
def chats(draw):
    messages = [system(draw(words))] * draw(st.booleans())
    for turn in range(draw(st.integers(1, 4))):
        messages += [assistant(draw(words))] * bool(turn)
        messages.append(user(draw(words)) | ({"images": [PIXEL]} if draw(st.booleans()) else {}))
        for calls in draw(st.lists(st.lists(arguments, min_size=1, max_size=3), max_size=2)):
            called = [{"function": {"name": f"tool_{n}", "arguments": given}} for n, given in enumerate(calls)]
            messages.append({"role": "assistant", "content": draw(words | st.just("")), "tool_calls": called})
            messages += [{"role": "tool", "content": draw(words)} for _ in calls]
    return ollama.read_request({"model": "m", "messages": messages, "tools": [tool("tool_0"), tool("tool_1")]})


FORMATS = {
    "ollama": (ollama.write_request, ollama.read_request),
    "openai": (openai_out.write_request, openai.read_request),
    "anthropic": (anthropic_out.write_request, anthropic.read_request),
    "responses": (responses_out.write_request, responses.read_request),
}


def gist(conversation):
    def of(message):
        calls = [(call.name, call.arguments) for call in (*message.calls, *filter(None, [message.answers]))]
        return message.role, message.text, calls, [image.source[-40:] for image in message.attachments]

    messages = filter(None, [conversation.system, *conversation.messages])
    return (
        list(map(of, messages)),
        [without(tool.function, "strict") for tool in conversation.tools],
        conversation.repairs,
    )


@pytest.mark.parametrize("name", FORMATS)
@given(chats())
def test_a_conversation_survives_a_round_trip(name, request_):
    (write, read), conversation = FORMATS[name], request_.conversation
    prompt = Prompt(tuple(filter(None, [conversation.system, *conversation.messages])), conversation.tools)
    assert gist(read(json.loads(json.dumps(write(request_, prompt)))).conversation) == gist(conversation)
