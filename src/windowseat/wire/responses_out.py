"""OpenAI's /v1/responses, as we speak it to a server. Nothing is stored there, so a request has the whole history."""

from collections.abc import Iterator

from windowseat.conversation import Call, ChatRequest, Delta, End, Json, Message, Part, Prompt, Text
from windowseat.errors import UpstreamError
from windowseat.wire.endings import nameless_call
from windowseat.wire.fields import given, without
from windowseat.wire.messages import read_call
from windowseat.wire.outgoing import blocks_say_the_same, effort_of, image_url, with_call_ids

SAMPLING = ("temperature", "top_p")
ENDS = {"max_output_tokens": "length", "content_filter": "filtered"}
TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta")
REASONING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
SEALED_REASONING = "reasoning.encrypted_content"
LEAST_LIMIT = 16


def write_request(request: ChatRequest, prompt: Prompt) -> Json:
    is_native = request.dialect == "responses"
    own = request.extra if is_native else {}
    system = [message.text for message in prompt.messages if message.role == "system"]
    turns = [message for message in with_call_ids(prompt.messages) if message.role != "system"]
    fields = {
        "model": request.model,
        "instructions": "\n\n".join(system) or None,
        "input": [item for message in turns for item in _items(message, is_native)],
        "max_output_tokens": request.max_tokens and max(request.max_tokens, LEAST_LIMIT),
        "reasoning": without(own.get("reasoning") or {}, "effort") | given({"effort": effort_of(request)}) or None,
        "text": own.get("text") or _write_format(request),
        "include": [*(name for name in own.get("include") or () if name != SEALED_REASONING), SEALED_REASONING],
        **{name: request.options.get(name) for name in SAMPLING},
        **(_write_tools(request, prompt) if prompt.tools else {}),
    }
    return without(own, "betas", "reasoning") | given(fields) | {"store": False, "stream": True}


def _write_tools(request: ChatRequest, prompt: Prompt) -> Json:
    """Here a function is strict unless it says otherwise, and in the other protocols it is not."""
    default = {"type": "function"} | ({} if request.dialect == "responses" else {"strict": False})
    forced = request.conversation.forced_tool
    return {
        "tools": [default | tool.function for tool in prompt.tools],
        "tool_choice": {"type": "function", "name": forced} if forced else "required" if request.must_call else None,
        "parallel_tool_calls": False if request.one_call else None,
    }


def _write_format(request: ChatRequest) -> Json | None:
    if not isinstance(request.format, dict):
        return {"format": {"type": "json_object"}} if request.format else None
    described = (request.extra.get("response_format") or {}).get("json_schema") or {}
    return {
        "format": {"type": "json_schema", "name": "reply", "strict": False} | described | {"schema": request.format}
    }


def _items(message: Message, is_native: bool) -> Iterator[Json]:
    content = list(map(_write_part, message.parts)) if message.attachments else message.text
    if message.answers:
        yield {"type": "function_call_output", "call_id": message.answers.id, "output": content}
    elif is_native and blocks_say_the_same(message, _texts(message.blocks), sum(map(_is_call, message.blocks))):
        yield from _as_they_came(message)
    else:
        yield from [{"role": message.role, "content": content}] if content or not message.calls else ()
        yield from map(_write_call, message.calls)


def _as_they_came(message: Message) -> Iterator[Json]:
    """An item's id refers to the reasoning that led to it. Reasoning that is not sealed is another model's."""
    calls = iter(message.calls)
    is_sealed = any(item.get("encrypted_content") for item in message.blocks)
    for item in message.blocks:
        if _is_call(item):
            item = (without(item, "namespace") if item["type"] == "function_call" else {}) | _write_call(next(calls))
        if item.get("type") != "reasoning" or item.get("encrypted_content"):
            yield item if is_sealed else without(item, "id")


def _is_call(item: Json) -> bool:
    return bool(item.get("call_id")) and str(item.get("type")).endswith("_call")


def _texts(items: tuple[Json, ...]) -> Iterator[str]:
    for content in (item.get("content") or "" for item in items if item.get("role")):
        yield from [content] if isinstance(content, str) else (p.get("text") or p.get("refusal") or "" for p in content)


def _write_call(call: Call) -> Json:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.as_written}


def _write_part(part: Part) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": image_url(part, "The Responses API")}


class ReplyReader:
    """Reads the events of a response. A call is handed on whole, when its item is done."""

    def __init__(self, is_native: bool) -> None:
        self._is_native = is_native
        self._is_in_call = False

    def read(self, event: Json) -> tuple[Delta, End | None]:
        kind = event.get("type")
        item = event.get("item", {})
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            return Delta(), _read_end(event.get("response", {}))
        if item:
            self._is_in_call = item.get("type") == "function_call"
        native = (event,) if self._is_native and "output_index" in event else ()
        if self._is_in_call:
            is_done = bool(item) and kind == "response.output_item.done"
            return Delta(calls=(_read_call(item),), native=native) if is_done else Delta(), None
        text, reasoning = (event.get("delta", "") if kind in kinds else "" for kinds in (TEXT_EVENTS, REASONING_EVENTS))
        return Delta(text, reasoning, native=native), None


def _read_call(item: Json) -> Call:
    if not item.get("name"):
        raise nameless_call()
    function = {"name": item["name"], "arguments": item.get("arguments")}
    return read_call({"id": item.get("call_id"), "function": function}, "A tool call in the reply")


def _read_end(response: Json) -> End:
    if response.get("status") == "failed" or response.get("error"):
        cause = str(response.get("error", {}).get("message"))[:600]
        raise UpstreamError(f"The reply from the model server failed: {cause}")
    usage = response.get("usage", {})
    details = usage.get("input_tokens_details", {})
    return End(
        ENDS.get(response.get("incomplete_details", {}).get("reason"), "stop"),
        usage.get("input_tokens", 0),
        usage.get("output_tokens", 0),
        cached_tokens=details.get("cached_tokens", 0),
        cache_write_tokens=details.get("cache_write_tokens", 0),
        reasoning_tokens=usage.get("output_tokens_details", {}).get("reasoning_tokens", 0),
    )
