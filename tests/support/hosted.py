"""Stand-ins for the rules of current hosted models, in the words of their docs and of their users' reports."""

import hashlib
import json

from starlette.responses import JSONResponse, StreamingResponse

from windowseat.wire.fields import without

BOUND = (
    "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation. "
    'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block". That setting '
    "requires the `thinking-binding-controls-2026-08-01` value in the `anthropic-beta` header."
)
NO_TOOLS_HERE = (
    "Function tools with reasoning_effort are not supported for big in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


def refusal(message):
    return JSONResponse({"error": {"type": "invalid_request_error", "message": message}}, 400)


def streamed(events):
    return StreamingResponse((f"data: {json.dumps(event)}\n\n" for event in events), media_type="text/event-stream")


class Hosted:
    def __init__(self):
        self.url, self.accepted, self.refused = None, [], []

    async def handle(self, request):
        if request.method == "GET":
            return JSONResponse({"data": [{"id": "big"}], "max_tokens": 128_000})
        body = await request.json()
        answer = self.answer(request, body)
        (self.accepted if answer.status_code == 200 else self.refused).append(body)
        return answer


class Claude(Hosted):
    """Thinks between its calls, and signs each thought over everything before it."""

    def answer(self, request, body):
        if deprecated := [name for name in ("temperature", "top_p", "top_k") if name in body]:
            return refusal(f"`{deprecated[0]}` is deprecated for this model.")
        if body["max_tokens"] == 0:
            usage = {"input_tokens": 2, "cache_creation_input_tokens": 50, "output_tokens": 0}
            warmed = JSONResponse({"type": "message", "content": [], "stop_reason": "max_tokens", "usage": usage})
            return refusal("`stream` cannot be true when `max_tokens` is 0") if body["stream"] else warmed
        binding = body.get("thinking", {}).get("block_binding")
        if binding and "thinking-binding-controls-2026-08-01" not in request.headers.get("anthropic-beta", ""):
            return refusal("thinking.adaptive.block_binding: Extra inputs are not permitted")
        prefix = [*body.get("system", ()), *body.get("tools", ())]
        for block in (block for message in body["messages"] for block in message["content"]):
            is_stale = block["type"] == "thinking" and block["signature"] != _signature(prefix)
            if is_stale and binding != {"prefix_mismatch_behavior": "drop_block"}:
                return refusal(BOUND)
            prefix += [] if is_stale else [block]
        return streamed(self._events(prefix))

    def _events(self, prefix):
        usage = {"input_tokens": 2, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 10}
        yield {"type": "message_start", "message": {"usage": usage}}
        self.reply = []
        for at, kind in enumerate(["thinking", "text", "thinking", "tool_use", "unheard_of", "text"]):
            id, signature = f"toolu_{len(prefix)}", _signature(prefix + self.reply)
            block, start, deltas = {
                "thinking": (
                    {"thinking": "Hm.", "signature": signature},
                    {"thinking": "", "signature": ""},
                    [
                        {"type": "thinking_delta", "thinking": "Hm."},
                        {"type": "signature_delta", "signature": signature},
                    ],
                ),
                "text": ({"text": f"Part {at}."}, {"text": ""}, [{"type": "text_delta", "text": f"Part {at}."}]),
                "tool_use": (
                    {"id": id, "name": "lookup", "input": {"query": "tide"}, "seal": "s"},
                    {"id": id, "name": "lookup", "input": {}, "seal": "s"},
                    [{"type": "input_json_delta", "partial_json": '{"query": "tide"}'}],
                ),
                "unheard_of": ({"data": "d"}, {"data": "d"}, []),
            }[kind]
            self.reply.append({"type": kind} | block)
            yield {"type": "content_block_start", "index": at, "content_block": {"type": kind} | start}
            yield from ({"type": "content_block_delta", "index": at, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": at}
        yield {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}}
        yield {"type": "message_stop"}


def _signature(prefix):
    blocks = [without(block, "cache_control") for block in prefix]
    return hashlib.sha256(json.dumps(blocks, sort_keys=True).encode()).hexdigest()


class Gpt(Hosted):
    """Takes tools in chat completions only while it does not reason. In Responses it calls the first tool."""

    def answer(self, request, body):
        if request.url.path == "/v1/chat/completions":
            if body.get("tools") and body.get("reasoning_effort") != "none":
                return refusal(NO_TOOLS_HERE)
            return streamed([{"choices": [{"delta": {"content": "Aye."}, "finish_reason": "stop"}]}])
        if "temperature" in body:
            return refusal("Unsupported parameter: 'temperature' is not supported with this model.")
        if unknown := {"messages", "max_tokens", "seed", "stop", "stream_options"} & body.keys():
            return refusal(f"Unknown parameter: '{unknown.pop()}'.")
        if any(item.get("type") == "reasoning" and not item.get("encrypted_content") for item in body["input"]):
            return JSONResponse({"error": {"message": "Items are not persisted when `store` is set to false."}}, 404)
        return streamed(self._events(body["tools"][0]["name"], len(body["input"])))

    def _events(self, tool, n):
        yield {"type": "response.created", "response": {"status": "in_progress", "error": None}}
        part, arguments = {"type": "output_text", "text": "One moment.", "annotations": []}, '{"query": "tide"}'
        self.reply = [
            {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": "sealed"},
            {"type": "message", "id": f"msg_{n}", "role": "assistant", "content": [part], "phase": "commentary"},
            {"type": "function_call", "id": f"fc_{n}", "call_id": f"c{n}", "name": tool, "arguments": arguments},
        ]
        self.reply = [item | {"status": "completed", "seal": "s"} for item in self.reply]
        for at, item in enumerate(self.reply):
            place, empty = {"output_index": at, "item_id": item["id"]}, {"content": []} if "content" in item else {}
            yield {"type": "response.output_item.added", "output_index": at, "item": item | empty}
            if empty:
                place["content_index"] = 0
                yield {"type": "response.content_part.added", "part": part | {"text": ""}} | place
                yield {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []} | place
            if "arguments" in item:
                yield {"type": "response.function_call_arguments.delta", "delta": arguments} | place
            yield {"type": "response.output_item.done", "output_index": at, "item": item}
        usage = {"input_tokens": 40, "input_tokens_details": {"cached_tokens": 30}, "output_tokens": 9}
        response = {"status": "completed", "error": None, "incomplete_details": None, "usage": usage}
        yield {"type": "response.completed", "response": response}


class Gemini(Hosted):
    """Signs its calls, wants the signatures back, and puts an error in a list."""

    SIGNED = {"extra_content": {"google": {"thought_signature": "sealed"}}}  # noqa: RUF012

    def answer(self, request, body):
        calls = [call for message in body["messages"] for call in message.get("tool_calls", ())]
        if not all(self.SIGNED.items() <= call.items() for call in calls):
            message = "Function call is missing a thought_signature in functionCall parts."
            return JSONResponse([{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}], 400)
        call = {"id": f"call-{len(calls)}", "function": {"name": "lookup", "arguments": '{"query":"tide"}'}}
        deltas = [{"content": "One ", "seals": [1]}, {"content": "moment.", "seals": [2]}]
        events = [{"choices": [{"delta": delta}]} for delta in (*deltas, {"tool_calls": [call | self.SIGNED]})]
        return streamed([*events, {"choices": [{"finish_reason": "stop"}]}])
