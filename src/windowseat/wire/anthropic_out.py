"""Anthropic's /v1/messages, as we speak it to Claude."""

from itertools import groupby

from windowseat.conversation import Attachment, ChatRequest, Delta, End, Json, Message, Prompt, Tool
from windowseat.errors import InvalidRequest
from windowseat.wire.anthropic import THOUGHTS
from windowseat.wire.anthropic_reply import write_call
from windowseat.wire.fields import given, without
from windowseat.wire.messages import read_call
from windowseat.wire.outgoing import image_url, with_call_ids

SAMPLING = {"temperature": "temperature", "top_p": "top_p", "top_k": "top_k", "stop": "stop_sequences"}
ENDS = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "filtered"}
PROMPT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
NOTHING = {"type": "text", "text": "(empty)"}  # a message without content is refused


def write_request(request: ChatRequest, prompt: Prompt) -> Json:
    is_native = request.dialect == "anthropic"
    system = [
        block for message in prompt.messages[:1] if message.role == "system" for block in _content(message, False)
    ]
    turns = [message for message in with_call_ids(prompt.messages) if message.role != "system"]
    blocks = [_blocks(message, is_native) for message in turns]
    for marked in (system, *_still_front(turns, blocks)):
        if marked and marked[-1]["type"] not in THOUGHTS:
            marked[-1] = marked[-1] | {"cache_control": {"type": "ephemeral"}}
    if prompt.is_prefilled and "text" in blocks[-1][-1]:  # white space at its end is refused
        blocks[-1][-1] = blocks[-1][-1] | {"text": blocks[-1][-1]["text"].rstrip()}
    by_side = groupby(zip(turns, blocks, strict=True), lambda pair: "user" if pair[0].role == "tool" else pair[0].role)
    fields = {
        "model": request.model,
        "max_tokens": request.max_tokens,
        "system": system or None,
        "messages": [{"role": role, "content": [b for _, found in run for b in found]} for role, run in by_side],
        "tools": [_write_tool(tool) for tool in prompt.tools] or None,
        "tool_choice": _write_choice(request) if prompt.tools else None,
        "output_config": _write_format(request, is_native) or None,
        **{theirs: request.options.get(ours) for ours, theirs in SAMPLING.items()},
        "stream": True,
    }
    return (without(request.extra, "betas", "cache_control", "output_config") if is_native else {}) | given(fields)


def may_think(prompt: Prompt) -> bool:
    """Claude will not start to think within a turn that began without its signed reasoning."""
    latest = max(at for at, message in enumerate(prompt.messages) if message.role == "user")
    return all(message.sealed for message in prompt.messages[latest + 1 : latest + 2])


def _still_front(turns: list[Message], blocks: list[list[Json]]) -> list[list[Json]]:
    """It ends before the latest user message, whose recall goes. Within a tool loop, all of the prompt stays."""
    latest = max(at for at, message in enumerate(turns) if message.role == "user")
    return blocks[max(latest - 1, 0) : latest] + blocks[-1:] * (turns[-1].role == "tool")


def _blocks(message: Message, is_native: bool) -> list[Json]:
    content = _content(message, is_native)
    if message.answers:
        result = {"type": "tool_result", "tool_use_id": message.answers.id, "content": content or None}
        return [given(result | {"is_error": message.extra.get("is_error")})]
    return [*message.sealed, *content, *map(write_call, message.calls)] or [NOTHING]


def _content(message: Message, is_native: bool) -> list[Json]:
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return [*(_write_attachment(attachment, is_native) for attachment in message.attachments), *text]


def _write_attachment(attachment: Attachment, is_native: bool) -> Json:
    if is_native and attachment.wire:
        return dict(attachment.wire)
    url = image_url(attachment, "Claude")
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    head, _, data = url.removeprefix("data:").partition(",")
    return {"type": "image", "source": {"type": "base64", "media_type": head.partition(";")[0], "data": data}}


def _write_tool(tool: Tool) -> Json:
    schema = {"type": "object"} | (tool.function.get("parameters") or {})
    return given({"name": tool.name, "description": tool.function.get("description"), "input_schema": schema})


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
    def __init__(self) -> None:
        self._block: Json = {}
        self._usage: Json = {}
        self._reason, self._stopped = "", False
        self._sequence: str | None = None

    def read(self, event: Json) -> Delta:
        self._usage |= given((event.get("message") or event).get("usage") or {})
        match event:
            case {"type": "content_block_start", "content_block": dict(block)}:
                self._block = block
            case {"type": "content_block_delta", "delta": dict(delta)}:
                for key in delta.keys() & {"thinking", "signature", "partial_json"}:
                    self._block[key] = self._block.get(key, "") + delta[key]
                return Delta(delta.get("text", ""), delta.get("thinking", ""))
            case {"type": "content_block_stop"}:
                return self._finished(self._block)
            case {"type": "message_delta", "delta": {"stop_reason": reason} as delta}:
                self._reason, self._sequence = reason, delta.get("stop_sequence")
            case {"type": "message_stop"}:
                self._stopped = True
        return Delta()

    def end(self) -> End | None:
        counts = sum(self._usage.get(key, 0) for key in PROMPT_TOKENS), self._usage.get("output_tokens", 0)
        return End(ENDS.get(self._reason, "stop"), *counts, stop_sequence=self._sequence) if self._stopped else None

    def _finished(self, block: Json) -> Delta:
        if block.get("type") == "tool_use":
            function = {"name": block["name"], "arguments": block.get("partial_json") or block.get("input")}
            return Delta(calls=(read_call({"id": block["id"], "function": function}, "A tool call in the reply"),))
        return Delta(sealed=(block,) * (block.get("type") in THOUGHTS))
