"""The real frameworks and their real clients, before a scripted model that keeps what it was sent."""

import asyncio
import json
import subprocess
import sys
import tomllib
from copy import deepcopy
from pathlib import Path

import agents
import httpx2
import openai
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from pydantic import BaseModel
from pydantic_ai import messages as m
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.ollama import OllamaProvider

from support import scripted_ollama
from support.chats import PERSONA, assistant, small_talk, step, system, text_of, user
from support.llama_server import write_babbler
from support.prompter import BREAK_OFF
from support.real_ollama import MODEL
from test_docs import blocks
from windowseat import ContextOverflow, InvalidRequest, WindowseatError
from windowseat.integrations.langchain import WindowseatMiddleware
from windowseat.integrations.openai_agents import WindowseatFilter
from windowseat.integrations.pydantic_ai import WindowseatCapability
from windowseat.tokens.vocabulary import read_vocabulary

WINDOW, RESERVE = 2048, 409
RULE = "Never moor at pier 9."
TASK = "Inspect the berths one by one."
IMAGE = "data:image/png;base64,iVBORw0KGgo="
LOG = "\n".join(f"Plank {n} of the walkway is sound, and its bolts are tight." for n in range(400))


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    """Pydantic AI sends nothing unless it is asked to."""
    agents.set_tracing_disabled(True)
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


@pytest.fixture(scope="module")
def tokens(server):
    """What a request costs as Ollama renders it."""
    shown = httpx2.post(f"{server.url}/api/show", json={"model": MODEL, "verbose": True}, timeout=60).json()
    count = read_vocabulary(shown["model_info"]).count

    def cost(body):
        answer = httpx2.post(f"{server.url}/v1/chat/completions", json=body | {"_debug_render_only": True}, timeout=60)
        return count(answer.json()["_debug_info"]["rendered_template"])

    return cost


class Scripted:
    """An OpenAI-compatible model that makes the given calls, one a step, and then says that it is done."""

    def __init__(self, *calls):
        self.calls, self.received = list(calls), []
        self.count = lambda body: 0
        self.http = httpx2.AsyncClient(transport=httpx2.MockTransport(self.answer))
        self.client = openai.AsyncOpenAI(base_url="http://model.invalid/v1", api_key="unused", http_client=self.http)

    def answer(self, request):
        self.received.append(json.loads(request.content))
        message = assistant("Done.")
        if self.calls:
            name, arguments = self.calls.pop(0)
            message, _ = step("", f"call_{len(self.received)}", name, **arguments)
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        read = self.count(self.received[-1])
        usage = {"prompt_tokens": read, "completion_tokens": 1, "total_tokens": read + 1}
        whole = {"id": f"reply_{len(self.received)}", "object": "chat.completion", "created": 1, "model": MODEL}
        return httpx2.Response(200, json=whole | {"choices": [choice], "usage": usage})


def cut_at(window):
    """Counts as Ollama does, after it has dropped the oldest messages until the rest fits."""

    def count(body):
        sizes = [5 + scripted_ollama._vocabulary().count(text_of([message])) for message in body["messages"]]
        while sum(sizes) > window:
            del sizes[1]
        return sum(sizes)

    return count


def inspect_berth(berth: int) -> str:
    """Reads the log of one berth."""
    return f"Berth {berth} holds the boat BX-{7100 + berth}.\n{LOG[:900]}"


def write_log(text: str) -> str:
    """Replaces the yard's log, and reads it back."""
    return text


def chores(amount):
    def chore(n):
        def do(place: str) -> str:
            return f"Chore {n} is done."

        do.__name__, do.__doc__ = f"chore_{n}", f"Does chore {n}. " + "Mind the tide while you are at it. " * 6
        return do

    return [chore(n) for n in range(amount)]


class Survey(BaseModel):
    __doc__ = "What was found. " * 100
    sound: bool


def on_langchain(model, chat, tools, window, instructions=PERSONA["content"], output=None, **options):
    llm = ChatOpenAI(model=MODEL, api_key="unused", base_url="http://model.invalid/v1", http_async_client=model.http)
    middleware = [WindowseatMiddleware(window, **options)] if window else []
    agent = create_agent(llm, tools, system_prompt=instructions, middleware=middleware, response_format=output)
    state = asyncio.run(agent.ainvoke({"messages": chat}, {"recursion_limit": 100}))
    return [message.content for message in state["messages"]]


def on_pydantic_ai(model, chat, tools, window, instructions=PERSONA["content"], output=str, **options):
    llm = OpenAIChatModel(MODEL, provider=OllamaProvider(openai_client=model.client))
    capabilities = [WindowseatCapability(window, **options)] if window else []
    agent = pydantic_ai.Agent(
        llm, instructions=instructions, tools=tools, capabilities=capabilities, output_type=output
    )
    result = asyncio.run(agent.run(chat[-1]["content"], message_history=as_pydantic(chat[:-1])))
    return [(message, getattr(message, "instructions", None)) for message in result.all_messages()]


def as_pydantic(chat):
    prompts = {"user": m.UserPromptPart, "system": m.SystemPromptPart}
    return [
        m.ModelRequest([prompts[said["role"]](said["content"])])
        if said["role"] in prompts
        else m.ModelResponse([m.TextPart(said["content"])])
        for said in chat
    ]


def on_openai_agents(model, chat, tools, window, instructions=PERSONA["content"], handoffs=(), **options):
    llm = agents.OpenAIChatCompletionsModel(MODEL, model.client)
    tools = [agents.function_tool(tool) for tool in tools]
    agent = agents.Agent("Bosun", instructions=instructions, model=llm, tools=tools, handoffs=list(handoffs))
    config = agents.RunConfig(call_model_input_filter=WindowseatFilter(window, **options) if window else None)
    return asyncio.run(agents.Runner.run(agent, chat, run_config=config, max_turns=50)).to_input_list()


each_framework = pytest.mark.parametrize("run", [on_langchain, on_pydantic_ai, on_openai_agents])
where_tools_can_change = pytest.mark.parametrize("run", [on_langchain, on_pydantic_ai])


def roles(body):
    return [message["role"] for message in body["messages"]]


@each_framework
def test_an_agent_runs_far_past_its_window(run, tokens):
    model, reports = Scripted(*(("inspect_berth", {"berth": n}) for n in range(20))), []
    chat, model.count = [user(RULE), assistant("Understood."), *small_talk(10), user(TASK)], cut_at(WINDOW)
    stored = str(run(model, chat, [inspect_berth], WINDOW, on_report=reports.append))

    assert len(model.received) == len(reports) == 21
    assert reports[-1]["tokens"]["original"] > 3 * WINDOW
    assert tokens(max(model.received, key=lambda body: len(str(body)))) <= WINDOW - RESERVE
    for body in model.received:
        messages = body["messages"]
        assert messages[0]["content"].startswith(PERSONA["content"]) and roles(body).count("system") == 1
        assert RULE in text_of(messages) and any(str(m["content"]).startswith(TASK) for m in messages)
        calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    assert messages[-1]["content"] == inspect_berth(19)
    assert "BX-7100" in messages[1]["content"] and messages[0] == PERSONA
    assert all(repr(inspect_berth(n)) in stored for n in range(20))
    assert "<notes>" not in stored and "left out" not in stored


@each_framework
def test_a_request_that_fits_is_sent_as_if_there_were_no_adapter(run):
    chat, reports = [user("Ahoy."), user("Are you there?"), assistant("Aye."), system("It is noon."), user(TASK)], []
    models = [Scripted(("inspect_berth", {"berth": 1})) for _ in range(2)]
    run(models[0], chat, [inspect_berth], WINDOW, on_report=reports.append)
    run(models[1], chat, [inspect_berth], None)
    assert models[0].received == models[1].received
    assert [report["repairs"] for report in reports] == [[], []]


@each_framework
@pytest.mark.parametrize("instructions", [None, PERSONA["content"]])
def test_a_fitted_chat_alternates_and_gains_no_second_system_message(run, instructions):
    model = Scripted()
    ending = [user("Ahoy."), user("Are you there?"), assistant("Aye."), system("It is noon."), user(TASK)]
    for window in (None, WINDOW):
        run(model, [user(RULE), assistant("Understood."), *small_talk(60), *ending], [], window, instructions)
    bare, body = model.received
    head = max(roles(bare).index("user"), 1)
    assert roles(body) == ["system"] * head + ["user", "assistant"] * roles(body).count("assistant") + ["user"]
    assert RULE in body["messages"][head - 1]["content"]
    assert body["messages"][-3] == user("Ahoy.\n\nAre you there?")
    assert "It is noon." in (last := text_of(body["messages"][-1:])) and last.endswith(TASK)


@pytest.mark.parametrize("run", [on_langchain, on_pydantic_ai])
def test_replies_that_touch_are_joined(run):
    model = Scripted()
    run(model, [*small_talk(60), user("Ahoy."), assistant("Aye."), assistant("Here."), user(TASK)], [], WINDOW)
    assert model.received[0]["messages"][-2] == assistant("Aye.\n\nHere.")


@each_framework
def test_a_huge_call_and_its_result_are_shortened(run, tokens):
    model = Scripted(("write_log", {"text": LOG}))
    stored = str(run(model, [user(TASK)], [write_log], WINDOW))
    *_, called, result = model.received[-1]["messages"]
    assert tokens(model.received[-1]) <= WINDOW - RESERVE
    assert "lines left out" in json.loads(called["tool_calls"][0]["function"]["arguments"])["text"]
    assert "lines left out" in result["content"] and result["tool_call_id"] == called["tool_calls"][0]["id"]
    assert repr(LOG) in stored


@where_tools_can_change
def test_tools_are_made_brief_or_left_out_and_still_run(run, tokens):
    model = Scripted(("chore_27", {"place": "dock"}))
    run(model, [user("Do chore 27 at the dock.")], chores(40), WINDOW)
    for body in model.received:
        offered = {tool["function"]["name"]: tool["function"] for tool in body["tools"]}
        assert tokens(body) <= WINDOW - RESERVE and len(offered) < 40
        assert offered["chore_27"]["description"] == "Does chore 27."
        assert offered["chore_27"]["parameters"]["properties"] == {"place": {"type": "string"}}
    assert body["messages"][-1]["content"] == "Chore 27 is done."


@where_tools_can_change
def test_the_tool_for_structured_output_is_counted_and_arrives_whole(run, tokens):
    model, reports = Scripted(("Survey" if run is on_langchain else "final_result", {"sound": True})), []
    run(model, [*small_talk(60), user(TASK)], chores(4), WINDOW, output=Survey, on_report=reports.append)
    (body,), (report,) = model.received, reports
    assert body["tools"][-1]["function"]["description"].strip() == Survey.__doc__.strip()
    assert tokens(body) <= report["tokens"]["prompt"] <= WINDOW - RESERVE
    assert report["tools"][-1] == {"name": body["tools"][-1]["function"]["name"], "fate": "kept", "reason": None}


def test_the_agents_sdk_counts_whole_tools_and_handoffs(tokens):
    model, reports = Scripted(), []
    surveyor = agents.Agent("Surveyor", handoff_description="Surveys hulls. " * 40)
    chat = [*small_talk(60), user(TASK)]
    on_openai_agents(model, chat, chores(5), WINDOW, handoffs=[surveyor], on_report=reports.append)
    (body,), (report,) = model.received, reports
    assert tokens(body) <= report["tokens"]["prompt"] <= WINDOW - RESERVE
    assert [tool["name"] for tool in report["tools"]] == [tool["function"]["name"] for tool in body["tools"]]
    with pytest.raises(ContextOverflow, match="Offer smaller tools"):
        on_openai_agents(model, [user(TASK)], chores(40), WINDOW)


@each_framework
def test_a_system_prompt_that_cannot_fit_is_refused_before_the_model_is_asked(run):
    model = Scripted()
    with pytest.raises(ContextOverflow, match="Shorten the system prompt"):
        run(model, [user(TASK)], [], WINDOW, instructions=LOG)
    assert not model.received


@each_framework
def test_the_options_reach_the_fit(run):
    reports = []
    run(Scripted(), [user(TASK)], [], WINDOW, counter=len, thinking=True, max_tokens=600, on_report=reports.append)
    assert (reports[0]["counting"], reports[0]["tokens"]["reserve"]) == ("custom", 600)


@pytest.mark.parametrize("adapter", [WindowseatMiddleware, WindowseatCapability, WindowseatFilter])
def test_a_bad_window_is_refused_at_once(adapter):
    with pytest.raises(InvalidRequest, match="2048 or more"):
        adapter(512)


@each_framework
def test_a_server_that_cuts_the_prompt_is_noticed(run):
    model, chat = Scripted(), [*small_talk(100), user(TASK)]
    model.count = cut_at(8192)
    run(model, chat, [], 8192)
    model.count = cut_at(2048)
    with pytest.raises(WindowseatError, match="OLLAMA_CONTEXT_LENGTH=8192"):
        run(model, chat, [], 8192)
    run(model, chat, [], 8192, notice_cuts=False)


@each_framework
def test_a_cut_is_noticed_as_soon_as_a_run_outgrows_the_servers_window(run):
    """Here a word is many tokens, so only the earlier counts can tell."""

    def survey(berth: int) -> str:
        """Surveys one berth."""
        return "계류장의 나무판자는 튼튼하고 볼트는 단단합니다. " * 8

    model = Scripted(*(("survey", {"berth": n}) for n in range(12)))
    model.count = cut_at(2048)
    with pytest.raises(WindowseatError, match="cut the prompt"):
        run(model, [user(TASK)], [survey], 16384)
    whole = [cut_at(16384)(body) for body in model.received]
    assert whole[-3] <= 2048 < whole[-1]


def test_a_cut_by_the_real_ollama_is_noticed_in_a_stream(server, tmp_path):
    name = server.create("cutting", write_babbler(tmp_path), more="PARAMETER num_ctx 2048\nPARAMETER num_predict 1")
    llm = OpenAIChatModel(name, provider=OllamaProvider(f"{server.url}/v1"))
    agent = pydantic_ai.Agent(llm, capabilities=[WindowseatCapability(8192)])

    async def stream():
        async with agent.run_stream(TASK, message_history=as_pydantic(small_talk(100))) as reply:
            await reply.get_output()

    with pytest.raises(WindowseatError, match="cut the prompt"):
        asyncio.run(stream())


def test_an_agents_own_hooks_still_run():
    class Hooks(agents.AgentHooks):
        seen = ()

        async def on_start(self, *_):
            self.seen += ("start",)

        async def on_llm_end(self, *_):
            self.seen += ("reply",)

    agent = agents.Agent("Bosun", model=agents.OpenAIChatCompletionsModel(MODEL, Scripted().client), hooks=Hooks())
    for _ in range(2):
        config = agents.RunConfig(call_model_input_filter=WindowseatFilter(WINDOW))
        asyncio.run(agents.Runner.run(agent := agent.clone(), "Hi", run_config=config))
    assert agent.hooks.seen == ("start", "reply") * 2


@pytest.mark.parametrize(("own", "num_ctx"), [({}, 4096), ({"num_ctx": 2048}, 4096), ({"num_ctx": 8000}, 8000)])
def test_langchain_sets_ollamas_window_and_limits_the_reply(prompter, own, num_ctx):
    prompter.script = [{"message": assistant("Done."), "done": True, "done_reason": "stop"}, BREAK_OFF]
    llm = ChatOllama(model=MODEL, base_url=prompter.url, **own)
    create_agent(llm, middleware=[WindowseatMiddleware(4096)]).invoke({"messages": "Hi"})
    options = prompter.chats[0]["options"]
    assert options["num_ctx"] == num_ctx and num_ctx - 100 < options["num_predict"] < num_ctx
    assert llm.num_ctx == own.get("num_ctx")


def test_langchain_gets_its_own_objects_back(prompter):
    seen = []

    @wrap_model_call
    def spy(request, handler):
        seen.append(request)
        return handler(request)

    cached = {"type": "text", "text": PERSONA["content"], "cache_control": {"type": "ephemeral"}}
    picture = {"type": "image_url", "image_url": {"url": IMAGE}}
    call = {"name": "write_log", "args": {"text": "x"}, "id": "c1"}
    recent = [
        HumanMessage([{"type": "text", "text": TASK}, picture], id="asked"),
        AIMessage("", tool_calls=[call], additional_kwargs={"reasoning_content": "The log first."}, id="called"),
        ToolMessage(LOG, tool_call_id="c1", artifact={"rows": 400}, id="answered"),
    ]
    before, tool = deepcopy(recent), StructuredTool.from_function(write_log)
    middleware = [WindowseatMiddleware(4096), spy]
    prompter.script = [{"message": assistant("Done."), "done": True, "done_reason": "stop"}, BREAK_OFF]
    llm = ChatOllama(model=MODEL, base_url=prompter.url, num_ctx=4096, num_predict=100)
    agent = create_agent(llm, [tool], system_prompt=SystemMessage([cached]), middleware=middleware)
    state = agent.invoke({"messages": [user(RULE), assistant("Understood."), *small_talk(100), *recent]})

    (request,) = seen
    asked, called, answered = request.messages[-3:]
    assert asked is recent[0] and called is recent[1] and request.tools[0] is tool
    assert (answered.id, answered.artifact) == ("answered", {"rows": 400}) and "lines left out" in answered.content
    assert request.system_message.content[0] == cached and RULE in request.system_message.content[1]["text"]
    assert prompter.chats[0]["messages"][-2]["thinking"] == "The log first."
    assert prompter.chats[0]["messages"][-3]["images"] == [IMAGE.partition(",")[2]]
    assert state["messages"][-4:-1] == before and len(state["messages"]) == 206


def test_langchain_keeps_a_forced_tool_and_a_providers_own(prompter):
    search, seen = {"google_search": {}}, []

    @wrap_model_call
    def force(request, handler):
        return handler(request.override(tool_choice="chore_39", tools=[*request.tools, search]))

    @wrap_model_call
    def spy(request, handler):
        seen.extend(request.tools)
        return AIMessage("Done.")

    llm = ChatOllama(model=MODEL, base_url=prompter.url)
    create_agent(llm, chores(40), middleware=[force, WindowseatMiddleware(WINDOW), spy]).invoke({"messages": "Go on."})
    assert len(seen) < 40 and seen[-2].name == "chore_39" and seen[-1] is search


def test_pydantic_ai_gets_its_own_objects_back_in_a_stream():
    seen = []

    async def stream(messages, info):
        seen.extend(messages)
        yield "Done."

    picture = m.BinaryContent(b"\x89PNG", media_type="image/png")
    recent = [
        m.ModelRequest([m.UserPromptPart([TASK, picture])]),
        m.ModelResponse([m.ThinkingPart("The log first.", signature="s"), m.ToolCallPart("write_log", {}, "c1")]),
        m.ModelRequest([m.ToolReturnPart("write_log", [LOG, picture], "c1", metadata={"rows": 400})]),
    ]
    history = as_pydantic([PERSONA, user(RULE), assistant("Understood."), *small_talk(100)]) + recent
    before = deepcopy([message.parts for message in history])
    agent = pydantic_ai.Agent(FunctionModel(stream_function=stream), capabilities=[WindowseatCapability(8192)])

    async def run():
        async with agent.run_stream(message_history=history) as result:
            assert await result.get_output() == "Done."
            return result.all_messages()

    stored = asyncio.run(run())
    (answered,) = seen[-1].parts
    assert seen[-3] is recent[0] and seen[-2] is recent[1]
    assert "lines left out" in answered.content[0] and answered.files == [picture] and answered.metadata["rows"] == 400
    assert seen[0].parts[0].content.startswith(f"{PERSONA['content']}\n\n<notes>")
    assert [part for message in stored[:-1] for part in message.parts] == [part for parts in before for part in parts]


def filtered(items, window):
    given = agents.run.ModelInputData(items, PERSONA["content"])
    return asyncio.run(WindowseatFilter(window)(agents.run.CallModelData(given, agents.Agent("Bosun"), None)))


def test_the_agents_sdk_gets_its_own_items_back():
    recent = [
        user([{"type": "input_text", "text": TASK}, {"type": "input_image", "image_url": IMAGE}]),
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
        {"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": "Aye."}]},
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "write_log", "arguments": "{}"},
        {"type": "custom_tool_call", "id": "ct_1", "call_id": "c2", "name": "sound", "input": "berth 4"},
        {"type": "custom_tool_call_output", "call_id": "c2", "output": "Two fathoms."},
        {"type": "function_call_output", "id": "fo_1", "call_id": "c1", "output": LOG},
    ]
    before = deepcopy(recent)
    sent = filtered([user(RULE), assistant("Understood."), *small_talk(100), *recent], 8192)
    assert list(map(id, sent.input[-8:-1])) == list(map(id, recent[:-1])) and recent == before
    assert sent.input[-1]["id"] == "fo_1" and "lines left out" in sent.input[-1]["output"]
    assert RULE in sent.instructions


def test_the_agents_sdk_may_leave_its_history_on_the_server():
    only_the_new = [{"type": "function_call_output", "call_id": "c1", "output": "Two fathoms."}]
    assert filtered(only_the_new, WINDOW).input == only_the_new


def test_a_missing_extra_names_the_install_command():
    extras = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
    for extra, package in {"langchain": "langchain", "pydantic-ai": "pydantic_ai", "openai-agents": "agents"}.items():
        code = f"import sys; sys.modules[{package!r}] = None; import windowseat.integrations.{extra.replace('-', '_')}"
        last_line = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
        assert last_line.startswith("ImportError: ")
        assert last_line.endswith(f'pip install "{extras["optional-dependencies"][extra][0]}"')


@pytest.mark.parametrize("at", range(3))
def test_the_manuals_examples_run_on_the_real_model(server, terse, capsys, at):
    code = blocks("docs/frameworks.md", "python")[at]
    exec(code.replace("http://localhost:11434", server.url).replace("qwen3:4b", terse), {})
    assert capsys.readouterr().out.strip()
