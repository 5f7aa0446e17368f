"""Servers that cannot run in a test, with the routes and error bodies of their docs or source.

Here a token is four characters of a request's JSON.
"""

import asyncio
import json

from starlette.responses import JSONResponse, StreamingResponse

from support.chats import text_of
from support.prompter import BREAK_OFF, HANG
from windowseat.wire.fields import without

OVERFLOWS = {
    "openai": {
        "error": {
            "message": "This model's maximum context length is WINDOW tokens. However, your messages resulted in "
            "TOKENS tokens. Please reduce the length of the messages.",
            "type": "invalid_request_error",
            "code": "context_length_exceeded",
        }
    },
    "xai": {
        "code": "Client specified an invalid argument",
        "error": "This model's maximum prompt length is WINDOW but the request contains TOKENS tokens.",
    },
    "vllm": {"error": {"message": "This model's maximum context length is WINDOW tokens.", "code": 400}},
    "lmstudio": {
        "error": "Trying to keep the first TOKENS tokens when context the overflows. However, the model is loaded "
        "with context length of only WINDOW tokens, which is not enough."
    },
    "anthropic": {
        "type": "error",
        "error": {"type": "invalid_request_error", "message": "prompt is too long: TOKENS tokens > WINDOW maximum"},
    },
}


def tokens_of(body):
    return len(json.dumps([body.get(field) for field in ("system", "messages", "tools")], ensure_ascii=False)) // 4


class StandIn:
    def __init__(self, kind="openai", models=("big",)):
        self.url, self.kind, self.models = None, kind, models
        self.window, self.tells_window = 10**9, True
        self.script = ["Aye."]  # text, a call as (name, arguments), seconds to wait, HANG or BREAK_OFF
        self.failure = None  # the response to the next chat
        self.thinks = False  # unless it is told not to
        self.counts_chats = True  # older KoboldCpp counts only a string
        self.counted = []
        self.refuses = lambda body: None  # gives the words of a 400, if this request is to have one
        self.refused = []
        self.chats, self.warm_ups, self.headers = [], [], []

    @property
    def prompt(self):
        return text_of([{"content": self.chats[-1].get("system")}, *self.chats[-1]["messages"]])

    def words_for(self, body):
        self.chats.append(body)
        return self.script

    async def handle(self, request):
        self.headers.append(request.headers)
        body = await request.json() if request.method == "POST" else {}
        match self.kind, request.url.path:
            case _, "/v1/chat/completions" | "/v1/messages":
                return self._answer(body)
            case _, "/v1/models":
                own = {"owned_by": "vllm", "max_model_len": self.window} if self.kind == "vllm" else {}
                own = {"owned_by": "koboldcpp"} if self.kind == "koboldcpp" else own
                return JSONResponse({"data": [{"id": name} | own for name in self.models]})
            case "vllm", "/tokenize":
                self.counted.append(body)
                is_closed = self.thinks and body.get("chat_template_kwargs", {}).get("enable_thinking") is False
                body = body | {"messages": [without(message, "reasoning_content") for message in body["messages"]]}
                return JSONResponse({"count": tokens_of(body) + 4 * is_closed, "max_model_len": self.window})
            case "koboldcpp", "/api/version":  # it imitates Ollama
                return JSONResponse({"version": "0.7.0"})
            case "koboldcpp", "/api/extra/true_max_context_length":
                return JSONResponse({"value": self.window})
            case "koboldcpp", "/api/extra/tokencount":
                self.counted.append(body)
                if self.counts_chats and "messages" in body:
                    return JSONResponse({"value": tokens_of(body), "prompt": text_of(body["messages"])})
                return JSONResponse({"value": 1 + len(body.get("prompt", "")) // 4})
            case "lmstudio", "/api/v1/models":  # it loads a model on its first request
                loaded = [{"id": "big", "config": {"context_length": self.window}}] * bool(self.warm_ups)
                reasoning = {"allowed_options": ["off", "on"], "default": "on" if self.thinks else "off"}
                entry = {"key": "big", "loaded_instances": loaded, "capabilities": {"reasoning": reasoning}}
                return JSONResponse({"models": [entry]})
            case "anthropic", "/v1/models/big" if self.tells_window:
                return JSONResponse({"id": "big", "max_input_tokens": self.window, "max_tokens": 8000})
            case "anthropic", "/v1/messages/count_tokens":
                return JSONResponse({"input_tokens": tokens_of(body)})
        return JSONResponse({"error": "not found"}, 404)

    def _answer(self, body):
        if failure := self.failure:
            self.failure = None
            return failure
        if refusal := self.refuses(body):
            self.refused.append(body)
            return JSONResponse({"error": {"type": "invalid_request_error", "message": refusal}}, 400)
        if (tokens := tokens_of(body)) > self.window and self.kind in OVERFLOWS:  # KoboldCpp cuts without a word
            refusal = json.dumps(OVERFLOWS[self.kind]).replace("WINDOW", str(self.window))
            return JSONResponse(json.loads(refusal.replace("TOKENS", str(tokens))), 400)
        if body.get("max_tokens") == 1:
            self.warm_ups.append(body)
            return JSONResponse({"choices": [{"message": {"content": "."}, "finish_reason": "length"}]})
        events = _as_anthropic if self.kind == "anthropic" else _as_openai
        return StreamingResponse(_sent(events(self.words_for(body), tokens)), media_type="text/event-stream")


async def _sent(events):
    yield ": a comment\n\n"
    for event in events:
        if event is BREAK_OFF:
            return
        if isinstance(event, dict):
            yield f"data: {json.dumps(event)}\n\n"
        else:
            await asyncio.sleep(60 if event is HANG else event)


def _as_openai(script, tokens):
    for at, line in enumerate(script):
        match line:
            case str():
                yield {"choices": [{"delta": {"content": line}}]}
            case (name, arguments):
                for fragment in ({"name": name, "arguments": "{"}, {"arguments": json.dumps(arguments)[1:]}):
                    call = {"index": at, "function": fragment} | ({"id": f"call_{at}"} if "name" in fragment else {})
                    yield {"choices": [{"delta": {"tool_calls": [call]}}]}
            case _:
                yield line
    yield {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    cached = {"prompt_tokens_details": {"cached_tokens": 3}}
    yield {"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": len(script)} | cached}


def _as_anthropic(script, tokens):
    yield {"type": "message_start", "message": {"usage": {"input_tokens": 3, "cache_read_input_tokens": tokens - 3}}}
    for at, line in enumerate(script):
        match line:
            case str():
                block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": line}
            case (name, arguments):
                block = {"type": "tool_use", "id": f"toolu_{at}", "name": name, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            case _:
                yield line
                continue
        yield {"type": "content_block_start", "index": at, "content_block": block}
        yield {"type": "content_block_delta", "index": at, "delta": delta}
        yield {"type": "content_block_stop", "index": at}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": len(script)}}
    yield {"type": "message_stop"}
