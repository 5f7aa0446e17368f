"""The same request goes straight to a real server and through Windowseat. What works one way works the other."""

import json

import httpx2
import pytest

from support.chats import assistant, step, system, tool, user
from support.llama_server import llama_server, write_babbler
from support.proxy import running_proxy
from support.real_ollama import CHATML
from support.vocabularies import template_file

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
HI, LOOKUP = [user("Hi")], tool("lookup")["function"]
SCHEMA = {"type": "object", "properties": {"side": {"const": "port"}}, "required": ["side"]}
OLLAMAS_CALL = {"role": "assistant", "tool_calls": [{"function": {"name": "lookup", "arguments": {"query": "tide"}}}]}
CLAUDES_STEP = [
    assistant([{"type": "tool_use", "id": "c", "name": "lookup", "input": {"query": "tide"}}]),
    user([{"type": "tool_result", "tool_use_id": "c", "content": "High."}]),
]
CODEXS_STEP = [
    {"type": "function_call", "call_id": "c", "name": "lookup", "arguments": '{"query":"tide"}'},
    {"type": "function_call_output", "call_id": "c", "output": "High."},
]
# Each route's least request. A case adds to it.
BASES = {
    "/api/chat": {"messages": HI, "options": {"num_predict": 3}},
    "/api/generate": {"prompt": "Hi", "options": {"num_predict": 3}},
    "/v1/chat/completions": {"messages": HI, "max_tokens": 3},
    "/v1/completions": {"prompt": "Hi", "max_tokens": 3},
    "/v1/responses": {"input": "Hi", "max_output_tokens": 3},
    "/v1/messages": {"messages": HI, "max_tokens": 3},
    "/completion": {"prompt": "Hi", "n_predict": 3},
}
SAME_PROMPT = {
    "/api/chat": [
        {"messages": [system("Be brief."), user("안녕 😀"), assistant(""), user(" ")]},
        {"messages": [*HI, assistant("Well,")]},
        {"messages": [*HI, OLLAMAS_CALL, {"role": "tool", "content": "High."}], "tools": [tool("lookup")]},
        {"messages": [{"role": "User", "content": "Hi", "images": None, "tool_calls": None, "thinking": ""}]},
        {"tools": [], "format": "", "think": False, "keep_alive": "5m", "unheard_of": {"a": 1}},
        {"tools": None, "format": None, "think": None, "logprobs": True, "top_logprobs": 2},
        {"think": True},
        {"think": "max"},
        {"options": {"num_predict": 3.0, "temperature": 0, "stop": ["aa"], "seed": -1, "unheard_of": 1}},
        {"format": SCHEMA, "options": {"num_predict": 40}},
    ],
    "/api/generate": [
        {"system": "Be brief."},
        {"raw": True},
        {"template": "{{ .Prompt }}!"},
        {"system": "", "template": "", "suffix": "", "context": None, "images": None, "format": None},
    ],
    "/v1/chat/completions": [
        {"messages": [system("Be brief."), user([{"type": "text", "text": "Hi"}]) | {"name": "ana"}]},
        {"messages": [*HI, assistant("Well,")]},
        {"messages": [*HI, *step("High.", query="tide")], "tools": [tool("lookup")], "tool_choice": "auto"},
        {"tools": [{"type": "function", "function": {"name": "now"}}], "parallel_tool_calls": False},
        {"tools": [], "stop": None, "n": 1, "temperature": None, "user": "", "logit_bias": {}, "unheard_of": [1]},
        {"stop": "aa", "seed": 7, "top_p": 1, "presence_penalty": 0.0, "response_format": {"type": "text"}},
        {"logprobs": True, "top_logprobs": 2},
        {"reasoning_effort": "none"},
        {"reasoning_effort": "high"},
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}, "max_tokens": 40},
        {"response_format": {"type": "json_object"}, "max_tokens": 40},
    ],
    "/v1/completions": [{"stop": ["aa"], "echo": False, "logprobs": None, "suffix": "", "best_of": 1}],
    "/v1/responses": [
        {"instructions": "Be brief.", "input": [user([{"type": "input_text", "text": "Hi"}])]},
        {"input": [*HI, *CODEXS_STEP], "tools": [{"type": "function"} | LOOKUP]},
        {"store": False, "include": [], "reasoning": None, "text": {"format": {"type": "text"}}, "metadata": {}},
    ],
    "/v1/messages": [
        {"system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]},
        {"messages": [*HI, *CLAUDES_STEP], "tools": [{"name": "lookup", "input_schema": LOOKUP["parameters"]}]},
        {"thinking": {"type": "disabled"}, "metadata": {"user_id": ""}, "top_k": 5, "tools": []},
    ],
    "/completion": [{"cache_prompt": True, "stop": [], "id_slot": -1}, {"json_schema": SCHEMA, "n_predict": 40}],
}
# Windowseat mends these, or leaves a part out, so the model reads something else.
OTHER_PROMPT = {
    "/api/chat": [
        {"messages": [user("Hi") | {"images": [PIXEL]}]},
        {"messages": [assistant("Ahoy."), *HI, system("Be brief."), *HI, *HI]},
        {"messages": [system("Be brief.")]},
        {"messages": [*HI, {"role": "tool", "content": "High."}]},
    ],
    "/api/generate": [{"images": [PIXEL]}],
    "/v1/chat/completions": [
        {"messages": [user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}])]},
        {"messages": [user([{"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}}])]},
        {"messages": [{"role": "developer", "content": "Be brief."}, *HI]},
        {"tools": [tool("lookup")], "tool_choice": "none"},
    ],
}
CASES = [
    pytest.param(route, fields, group is SAME_PROMPT, id=f"{route} {json.dumps(fields)[:70]}")
    for group in (SAME_PROMPT, OTHER_PROMPT)
    for route, cases in group.items()
    for fields in [{}] * (group is SAME_PROMPT) + cases
]


@pytest.fixture(scope="module")
def urls(server, tmp_path_factory):
    """Of each server, and of a proxy before both."""
    folder = tmp_path_factory.mktemp("both-ways")
    weights, template = write_babbler(folder), template_file("Qwen-Qwen2.5-7B-Instruct")
    # Where a grammar forbids its "a", all other tokens are about as likely, so only the best one may be drawn.
    server.create("babbler", weights, CHATML, "PARAMETER num_ctx 2048\nPARAMETER repeat_penalty 1\nPARAMETER top_k 1")
    with llama_server(weights, "-c", 2048, "--top-k", 1, "--jinja", "--chat-template-file", template) as llama:
        upstreams = {"ollama": {"url": server.url}, "llama": {"url": llama}}
        with running_proxy(folder, server.url, upstreams=upstreams) as proxy:
            yield {"ollama": server.url, "llama": llama, "proxy": proxy.url}


def outcome(reply):
    """The text and the size of the prompt, from any route's reply."""
    usage = reply.get("usage") or {}
    counts = [reply.get("prompt_eval_count"), reply.get("tokens_evaluated"), usage.get("prompt_tokens")]
    tokens = next(filter(None, counts), usage.get("input_tokens", 0) + usage.get("cache_read_input_tokens", 0))
    match reply:
        case {"message": {"content": text}} | {"response": text} | {"content": str(text)}:
            return text, tokens
        case {"choices": [{"message": {"content": text}} | {"text": text}]}:
            return text, tokens
        case {"content": blocks} | {"output": [{"content": blocks}]}:
            return "".join(block["text"] for block in blocks), tokens


@pytest.mark.parametrize(("route", "fields", "is_same_prompt"), CASES)
def test_what_works_directly_works_through_the_proxy(urls, route, fields, is_same_prompt):
    servers = ["ollama"] if route.startswith("/api") else ["llama"] if route == "/completion" else ["ollama", "llama"]
    for name in servers:
        body = BASES[route] | {"stream": False} | fields
        direct = httpx2.post(urls[name] + route, json=body | {"model": "babbler"}, timeout=60)
        proxied = httpx2.post(urls["proxy"] + route, json=body | {"model": f"{name}/babbler"}, timeout=60)
        assert proxied.is_success, (name, direct.status_code, proxied.text)
        if direct.is_success:
            (text, tokens), (our_text, our_tokens) = outcome(direct.json()), outcome(proxied.json())
            text = text.removeprefix("Well,")  # llama-server repeats a begun answer, but only where it does not stream
            assert "".join(our_text.split()) == "".join(text.split()), name
            assert our_tokens == tokens or not is_same_prompt, name


def test_a_schema_in_llama_servers_own_place_is_kept(urls):
    body = {"model": "llama/babbler", "messages": HI, "response_format": {"type": "json_object", "schema": SCHEMA}}
    text, _ = outcome(httpx2.post(urls["proxy"] + "/v1/chat/completions", json=body | {"max_tokens": 200}).json())
    assert json.loads(text) == {"side": "port"}
