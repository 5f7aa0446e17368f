"""Anthropic's /v1/messages, as we speak it to Claude."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from windowseat.conversation import Attachment, ChatRequest, Delta, End, Json, Message, Prompt, Tool
from windowseat.errors import InvalidRequest
from windowseat.wire.anthropic import THOUGHTS
from windowseat.wire.anthropic_reply import finished_block, write_call
from windowseat.wire.endings import nameless_call, raise_for_failure
from windowseat.wire.fields import given, optional, without
from windowseat.wire.messages import read_call
from windowseat.wire.outgoing import blocks_say_the_same, image_url, with_call_ids

SAMPLING = {"temperature": "temperature", "top_p": "top_p", "top_k": "top_k", "stop": "stop_sequences"}
ENDS = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "filtered"}
HIGHEST_TEMPERATURE = 1
NOTHING = {"type": "text", "text": "(empty)"}  # a message without content is refused


def write_request(request: ChatRequest, prompt: Prompt) -> Json:
    is_native = request.dialect == "anthropic"
    system = [
        block for message in prompt.messages[:1] if message.role == "system" for block in _content(message, False)
    ]
    turns = [message for message in with_call_ids(prompt.messages) if message.role != "system"]
    blocks = [_blocks(message, is_native) for message in turns]
    cache_control = (request.extra.get("cache_control") if is_native else None) or {"type": "ephemeral"}
    for marked in (system, *_stable_prefix_ends(turns, blocks)):
        if marked and marked[-1]["type"] not in THOUGHTS:
            marked[-1] = marked[-1] | {"cache_control": cache_control}
    if prompt.is_prefilled and blocks[-1][-1]["type"] == "text":  # white space at its end is refused
        blocks[-1][-1] = blocks[-1][-1] | {"text": blocks[-1][-1]["text"].rstrip()}
    by_side = groupby(zip(turns, blocks, strict=True), lambda pair: "user" if pair[0].role == "tool" else pair[0].role)
    fields = {
        "model": request.model,
        "max_tokens": 0 if request.only_warms else request.max_tokens,
        "system": system or None,
        "messages": [{"role": role, "content": [b for _, found in run for b in found]} for role, run in by_side],
        "tools": _write_tools(request, prompt) or None,
        "tool_choice": _write_choice(request) if prompt.tools else None,
        "output_config": _write_format(request, is_native) or None,
        **{theirs: request.options.get(ours) for ours, theirs in SAMPLING.items()},
        "stream": not request.only_warms,
    }
    if is_too_hot(request):
        fields["temperature"] = HIGHEST_TEMPERATURE
    return (without(request.extra, "betas", "cache_control", "output_config") if is_native else {}) | given(fields)


def is_too_hot(request: ChatRequest) -> bool:
    """The other protocols' temperatures go up to 2."""
    temperature = request.options.get("temperature")
    return isinstance(temperature, int | float) and temperature > HIGHEST_TEMPERATURE


def may_think(prompt: Prompt) -> bool:
    """Claude will not start to think within a turn that began without its signed reasoning."""
    latest = max(at for at, message in enumerate(prompt.messages) if message.role == "user")
    return all(any(map(_is_signed, message.blocks)) for message in prompt.messages[latest + 1 : latest + 2])


def without_thoughts(prompt: Prompt) -> Prompt:
    def said(message: Message) -> Message:
        return replace(message, blocks=tuple(block for block in message.blocks if not _is_signed(block)))

    return replace(prompt, messages=tuple(map(said, prompt.messages)))


def _stable_prefix_ends(turns: list[Message], blocks: list[list[Json]]) -> list[list[Json]]:
    """Before the latest user message, whose recall goes. Within a tool loop, all of the prompt stays."""
    latest = max(at for at, message in enumerate(turns) if message.role == "user")
    before_latest = blocks[max(latest - 1, 0) : latest]
    return [*before_latest, blocks[-1]] if turns[-1].role == "tool" else before_latest


def _blocks(message: Message, is_native: bool) -> list[Json]:
    content = _content(message, is_native)
    if message.answers:
        result = {"type": "tool_result", "tool_use_id": message.answers.id, "content": content or None}
        return [given(result | {"is_error": message.extra.get("is_error")})]
    blocks = message.blocks if is_native else ()
    texts = (block["text"] for block in blocks if block["type"] == "text")
    if is_native and blocks_say_the_same(message, texts, sum(block["type"] == "tool_use" for block in blocks)):
        return list(_as_they_came(message)) or [NOTHING]
    return [*filter(_is_signed, blocks), *content, *map(write_call, message.calls)] or [NOTHING]


def _as_they_came(message: Message) -> Iterator[Json]:
    """Without what Claude refuses: another model's reasoning, which has no signature, and empty text."""
    calls = iter(message.calls)
    for block in message.blocks:
        if block["type"] == "tool_use":
            yield block | write_call(next(calls))
        elif _is_signed(block) if block["type"] in THOUGHTS else block["type"] != "text" or block["text"].strip():
            yield block


def _is_signed(block: Json) -> bool:
    return block.get("type") in THOUGHTS and bool(block.get("signature") or block.get("data"))


def _content(message: Message, is_native: bool) -> list[Json]:
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return [*(_write_attachment(attachment, is_native) for attachment in message.attachments), *text]


def _write_attachment(attachment: Attachment, is_native: bool) -> Json:
    if attachment.kind == "tool_reference":  # Claude refuses one whose tool has given way
        return {"type": "text", "text": attachment.text or NOTHING["text"]}
    if is_native and attachment.wire:
        return dict(attachment.wire)
    url = image_url(attachment, "Claude")
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    head, _, data = url.removeprefix("data:").partition(",")
    return {"type": "image", "source": {"type": "base64", "media_type": head.partition(";")[0], "data": data}}


def _write_tools(request: ChatRequest, prompt: Prompt) -> list[Json]:
    if request.dialect != "anthropic":
        return [_write_tool(tool, {}) for tool in prompt.tools]
    tools = [_write_tool(tool, request.native_tools.get(tool.name, {})) for tool in prompt.tools]
    if not can_defer(request) or all(tool.get("defer_loading") for tool in tools):
        return [without(tool, "defer_loading") for tool in tools]
    loaded = _loaded_tools(request)
    return [without(tool, "defer_loading") if tool["name"] in loaded else tool for tool in tools]


def can_defer(request: ChatRequest) -> bool:
    """Anthropic's own tool search is left out, and without it nothing would find a deferred tool."""
    return not any(str(tool.get("type")).startswith("tool_search") for tool in request.native_tools.values())


def _loaded_tools(request: ChatRequest) -> set[str | None]:
    """Those that were found, called or forced. They stay loaded when the message that loaded them gives way."""
    messages = request.conversation.messages
    found = (part.wire for message in messages for part in message.attachments if part.kind == "tool_reference")
    called = (call.name for message in messages for call in message.calls)
    return {*(str(block.get("tool_name")) for block in found), *called, request.conversation.forced_tool}


def _write_tool(tool: Tool, native: Json) -> Json:
    own = without(native, "cache_control", "description", "input_schema")
    if native.get("type") not in (None, "custom"):
        return own
    schema = {"type": "object"} | (optional(tool.function, "parameters", dict, tool.name) or {})
    return own | given({"name": tool.name, "description": tool.function.get("description"), "input_schema": schema})


def _write_choice(request: ChatRequest) -> Json | None:
    forced = request.conversation.forced_tool
    choice: Json = {"type": "tool", "name": forced} if forced else {"type": "any" if request.must_call else "auto"}
    choice |= {"disable_parallel_tool_use": True} if request.one_call else {}
    return None if choice == {"type": "auto"} else choice


def _write_format(request: ChatRequest, is_native: bool) -> Json:
    config = without(request.extra.get("output_config") or {}, "format") if is_native else {}
    if isinstance(request.format, str):
        raise InvalidRequest("Claude has no JSON mode without a schema. Give `format` or `response_format` a schema.")
    return config | ({"format": {"type": "json_schema", "schema": request.format}} if request.format else {})


class ReplyReader:
    """Reads Claude's events. A call is handed on whole, when its block closes."""

    def __init__(self, is_native: bool) -> None:
        self._is_native = is_native
        self._block: list[Json] = []  # the events of the open block
        self._usage: Json = {}
        self._reason = ""
        self._sequence = None

    def read(self, event: Json) -> tuple[Delta, End | None]:
        self._usage |= given((event.get("message") or event).get("usage") or {})
        match event:
            case {"type": "content_block_start", "content_block": _}:
                self._block = [event]
            case {"type": "content_block_delta", "delta": _} if self._block:
                self._block.append(event)
            case {"type": "content_block_stop"} if self._block:
                return self._closed(event), None
            case {"type": "message_delta", "delta": {"stop_reason": reason} as delta}:
                raise_for_failure(reason)
                self._reason = reason
                self._sequence = delta.get("stop_sequence")
                return Delta(), None
            case {"type": "message_stop"}:
                return Delta(), self._end()
            case {"type": "message", "stop_reason": str(reason)}:  # a warm-up's answer, which is not streamed
                self._reason = reason
                return Delta(), self._end()
            case _:
                return Delta(), None
        delta = event.get("delta", {})
        return Delta(delta.get("text", ""), delta.get("thinking", ""), native=self._native(event)), None

    def _native(self, event: Json) -> tuple[Json, ...]:
        return (event,) if self._is_native else ()

    def _closed(self, event: Json) -> Delta:
        events = self._block
        self._block = []
        if (block := finished_block(events))["type"] != "tool_use":
            return Delta(native=self._native(event))
        if not block.get("name"):
            raise nameless_call()
        written = "".join(event.get("delta", {}).get("partial_json", "") for event in events)
        call = {"id": block.get("id"), "function": {"name": block["name"], "arguments": written or block.get("input")}}
        return Delta(calls=(read_call(call, "A tool call in the reply"),), native=self._native(event))

    def _end(self) -> End:
        read, written = (self._usage.get(f"cache_{way}_input_tokens", 0) for way in ("read", "creation"))
        return End(
            ENDS.get(self._reason, "stop"),
            self._usage.get("input_tokens", 0) + read + written,
            self._usage.get("output_tokens", 0),
            stop_sequence=self._sequence,
            cached_tokens=read,
            cache_write_tokens=written,
        )
