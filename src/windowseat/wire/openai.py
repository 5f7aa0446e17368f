"""OpenAI's /v1/chat/completions, as a client speaks it to us."""

import json
import secrets
import time

from windowseat.conversation import Call, ChatRequest, Delta, End, Json
from windowseat.errors import InvalidRequest, WindowseatError
from windowseat.wire.fields import expect, given, model_name, objects, optional, positive, sampling, without
from windowseat.wire.messages import read_conversation, require_messages, write_models_call
from windowseat.wire.tools import allowed_only, custom_as_function, custom_input

SAMPLING = ("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty")
READ = ("model", "messages", "tools", "tool_choice", "parallel_tool_calls", "stream", "stop", "n", "options", "format")
LIMITS = ("max_completion_tokens", "max_tokens")
FINISH_REASONS = {"length": "length", "filtered": "content_filter"}


def read_request(body: Json) -> ChatRequest:
    if body.get("n") not in (None, 1):
        raise InvalidRequest("Only one choice can be generated at a time. Leave out n, and send a request for each.")
    tools, custom = _read_custom_tools(body.get("tools"))
    choice = body.get("tool_choice")
    allowed: Json = {}
    match choice:
        case {"type": "allowed_tools", "allowed_tools": dict(allowed)}:
            choice = allowed.get("mode")
        case {"type": "custom", "custom": named}:
            choice = {"function": named}
    messages = [_with_function_calls(message) for message in require_messages(body.get("messages"))]
    conversation = read_conversation(messages, None if choice == "none" else tools, choice)
    stop = [body["stop"]] if isinstance(body.get("stop"), str) else optional(body, "stop", list)
    options = (optional(body, "options", dict) or {}) | sampling(body, *SAMPLING) | given({"stop": stop or None})
    optional(body, "stream_options", dict)
    optional(body, "chat_template_kwargs", dict)
    return ChatRequest(
        model_name(body),
        allowed_only(conversation, allowed) if allowed else conversation,
        stream=bool(optional(body, "stream", bool)),
        window=positive(options, "num_ctx"),
        max_tokens=positive(body, LIMITS[0]) or positive(body, LIMITS[1]),
        think=read_effort(body),
        format=_read_format(optional(body, "response_format", dict) or {}),
        must_call=choice == "required",
        one_call=body.get("parallel_tool_calls") is False,
        options=without(options, "num_ctx"),
        extra=given(without(body, *READ, *LIMITS, *SAMPLING, "reasoning", "reasoning_effort")),
        dialect="openai",
        native_tools=custom,
    )


def _read_custom_tools(offered: object) -> tuple[list[Json], dict[str, Json]]:
    """All tools, with the custom ones as functions, and those as they came."""
    tools = []
    customs = {}
    for tool, where in objects(offered or None, "tools"):
        if custom := optional(tool, "custom", dict, where):
            name = expect(custom.get("name"), str, f"{where}.custom.name")
            customs[name] = tool
        tools.append(custom_as_function(name, custom, f"{where}.custom").wire if custom else tool)
    return tools, customs


def _with_function_calls(message: object) -> object:
    if isinstance(message, dict) and isinstance(message.get("tool_calls"), list):
        return message | {"tool_calls": list(map(_as_function_call, message["tool_calls"]))}
    return message


def _as_function_call(call: object) -> object:
    match call:
        case {"type": "custom", "custom": {"name": name, "input": text}, **rest}:
            return rest | {"function": {"name": name, "arguments": {"input": text}}}
    return call


def read_effort(body: Json) -> str | bool | None:
    reasoning = optional(body, "reasoning", dict) or {}
    effort = optional(reasoning, "effort", str, "reasoning") or optional(body, "reasoning_effort", str)
    return False if effort == "none" else effort or None


def _read_format(wanted: Json) -> Json | str | None:
    if wanted.get("type") not in ("json_object", "json_schema"):
        return None
    described = optional(wanted, "json_schema", dict, "response_format") or {}
    schema = optional(described, "schema", dict, "response_format.json_schema")
    return schema or optional(wanted, "schema", dict, "response_format") or "json"  # llama.cpp takes it in both places


def write_error(error: WindowseatError) -> Json:
    kind = "invalid_request_error" if error.status < 500 else "api_error"
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}


class ReplyWriter:
    """Writes a reply as OpenAI's /v1/chat/completions does."""

    media_type = "text/event-stream"
    chunk_name = "chat.completion.chunk"

    def __init__(self, request: ChatRequest) -> None:
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": request.model}
        self._wants_usage = bool((request.extra.get("stream_options") or {}).get("include_usage"))
        self._calls = 0
        self._custom = request.native_tools
        self._opening = {"role": "assistant"}

    def whole(self, reply: Delta, end: End) -> Json:
        choice = self._choice(reply, end, "message")
        for call in choice.get("message", {}).get("tool_calls", ()):
            del call["index"]
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": _usage(end)}

    def opening(self, prompt_tokens: int) -> str:
        return ""

    def part(self, part: Delta | End) -> str:
        if isinstance(part, Delta):
            return self._chunk(choices=[self._choice(part, None, "delta")])
        last = self._chunk(choices=[self._choice(Delta(), part, "delta")])
        usage = self._chunk(choices=[], usage=_usage(part)) if self._wants_usage else ""
        return f"{last}{usage}data: [DONE]\n\n"

    def failure(self, error: WindowseatError) -> str:
        return f"data: {json.dumps(write_error(error))}\n\n"

    def _chunk(self, **fields: object) -> str:
        return f"data: {json.dumps(self._head | {'object': self.chunk_name} | fields)}\n\n"

    def _choice(self, delta: Delta, end: End | None, key: str) -> Json:
        message = self._message(delta)
        reason = end and FINISH_REASONS.get(end.reason, "tool_calls" if self._calls else "stop")
        logprobs = [entry | {"top_logprobs": entry.get("top_logprobs", [])} for entry in delta.logprobs]
        return {
            "index": 0,
            key: message,
            "finish_reason": reason,
            "logprobs": {"content": logprobs} if logprobs else None,
        }

    def _message(self, delta: Delta) -> Json:
        message: Json = delta.extra | self._opening | {"content": delta.text}
        self._opening = {}  # some clients join every string of the deltas, the role too
        if delta.reasoning:
            message["reasoning"] = delta.reasoning
        if delta.calls:
            calls = enumerate(map(self._call, delta.calls), self._calls)
            message["tool_calls"] = [call | {"index": at} for at, call in calls]
            self._calls += len(delta.calls)
        return message

    def _call(self, call: Call) -> Json:
        written = write_models_call(call)
        if call.name not in self._custom:
            return written
        custom = {"name": call.name, "input": custom_input(call)}
        return without(written, "function") | {"type": "custom", "custom": custom}


def _usage(end: End) -> Json:
    return {
        "prompt_tokens": end.prompt_tokens,
        "completion_tokens": end.reply_tokens,
        "total_tokens": end.prompt_tokens + end.reply_tokens,
        "prompt_tokens_details": {"cached_tokens": end.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": end.reasoning_tokens},
    }
