"""Anthropic's /v1/messages, as a client speaks it to us."""

import re
from collections.abc import Iterator
from dataclasses import replace

from windowseat.conversation import Attachment, Call, ChatRequest, Json, Message, Part, Text, Tool, arrange
from windowseat.wire.fields import (
    expect,
    given,
    model_name,
    objects,
    optional,
    positive,
    sampling,
    without,
)
from windowseat.wire.messages import apart, other_part, read_role, require_messages
from windowseat.wire.tools import CLIENT_TOOLS, function_tool

READ = ("model", "messages", "system", "tools", "tool_choice", "stream", "max_tokens", "stop_sequences")
SAMPLING = ("temperature", "top_p", "top_k")
PROVIDER_SIDE = ("mcp_servers", "container")
THOUGHTS = ("thinking", "redacted_thinking")
# Claude Code puts this before its system prompt. It changes with each request, and would void any cache.
BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*\n*")


def read_request(body: Json) -> ChatRequest:
    choice = optional(body, "tool_choice", dict) or {}
    thinking = optional(body, "thinking", dict) or {"type": "disabled"}
    format = optional(optional(body, "output_config", dict) or {}, "format", dict, "output_config") or {}
    messages = [read for at, given in enumerate(require_messages(body.get("messages"))) for read in _read(given, at)]
    offered = list(objects(body.get("tools"), "tools"))
    tools = [_read_tool(tool, where) for tool, where in offered]
    conversation = replace(
        arrange([*_read_system(body.get("system")), *messages]),
        tools=() if choice.get("type") == "none" else tuple(tools),
        forced_tool=optional(choice, "name", str, "tool_choice"),
    )
    return ChatRequest(
        model_name(body),
        conversation,
        stream=bool(optional(body, "stream", bool)),
        max_tokens=1 if body.get("max_tokens") == 0 else positive(body, "max_tokens"),
        only_warms=body.get("max_tokens") == 0,
        think=thinking.get("type") != "disabled",
        format=optional(format, "schema", dict, "output_config.format"),
        must_call=choice.get("type") == "any",
        one_call=bool(choice.get("disable_parallel_tool_use")),
        options=sampling(body, *SAMPLING) | given({"stop": optional(body, "stop_sequences", list)}),
        extra=without(body, *READ, *SAMPLING, *PROVIDER_SIDE, "cache_control") | _read_cache_control(body),
        dialect="anthropic",
        native_tools={tool.name: native for tool, (native, _) in zip(tools, offered, strict=True)},
        warnings=tuple(
            f"`{key}` cannot be used through the proxy, so it was left out." for key in PROVIDER_SIDE if body.get(key)
        ),
    )


def _read_cache_control(body: Json) -> Json:
    """Fitting moves the breakpoints, so all get the longest life that any of the caller's asked for."""
    lists = [body.get("system"), body.get("tools"), *(message.get("content") for message in body["messages"])]
    for holder in (body, *(block for blocks in lists if isinstance(blocks, list) for block in blocks)):
        match holder:
            case {"cache_control": {"ttl": "1h"}}:
                return {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    return {}


def _read_system(system: object) -> list[Message]:
    texts = [part.text for part in _read_parts(system, "system") if isinstance(part, Text)]
    text = BILLING_LINE.sub("", "".join(texts))
    return [Message.of("system", text)] if text else []


def _read(given: object, at: int) -> Iterator[Message]:
    """A user's message may hold tool results, which become messages of their own."""
    where = f"messages[{at}]"
    message = expect(given, dict, where)
    role = read_role(message, where, ("user", "assistant", "system"))
    parts: list[Part] = []
    calls = []
    thoughts = []
    results = []
    blocks = list(_blocks(message.get("content"), f"{where}.content"))
    for block, place in blocks:
        match block.get("type"), role:
            case "tool_use", "assistant":
                name, id = (expect(block.get(key), str, f"{place}.{key}") for key in ("name", "id"))
                calls.append(Call(name, optional(block, "input", dict, place) or {}, id))
            case "tool_result", "user":
                call = Call("", {}, expect(block.get("tool_use_id"), str, f"{place}.tool_use_id"))
                content = _read_parts(block.get("content"), f"{place}.content")
                failed = block.get("is_error")
                extra = {"is_error": True} if failed else {}
                results.append(Message("tool", content, answers=call, sources=(at,), extra=extra))
            case kind, "assistant" if kind in THOUGHTS:
                optional(block, "thinking", str, place)
                thoughts.append(block)
            case _:
                parts.append(_read_part(block, place))
    yield from results
    if parts or not results:
        reasoning = "".join(block.get("thinking") or "" for block in thoughts)
        as_sent = tuple(without(block, "cache_control") for block, _ in blocks if role == "assistant")
        yield Message(role, apart(parts), tuple(calls), reasoning=reasoning, blocks=as_sent, sources=(at,))


def _blocks(content: object, where: str) -> Iterator[tuple[Json, str]]:
    return objects([{"type": "text", "text": content}] if isinstance(content, str) else content, where)


def _read_parts(content: object, where: str) -> tuple[Part, ...]:
    return apart([_read_part(block, place) for block, place in _blocks(content, where)])


def _read_part(block: Json, where: str) -> Part:
    kind = expect(block.get("type"), str, f"{where}.type")
    if kind == "text":
        return Text(expect(block.get("text"), str, f"{where}.text"))
    source = block.get("source")
    match kind, source:
        case "image", {"type": "base64", "media_type": str(media_type), "data": str(data)}:
            return Attachment("image", f"data:{media_type};base64,{data}", None)
        case "image", {"type": "url", "url": str(url)}:
            return Attachment("image", url, None)
    return replace(other_part("stored image" if kind == "image" else kind, block), wire=without(block, "cache_control"))


def _read_tool(tool: Json, where: str) -> Tool:
    kind = optional(tool, "type", str, where) or "custom"
    if kind == "custom":
        name = expect(tool.get("name"), str, f"{where}.name")
        schema = expect(tool.get("input_schema"), dict, f"{where}.input_schema")
        return function_tool(name, tool.get("description"), schema, tool.get("strict"))
    name = optional(tool, "name", str, where) or kind
    if known := CLIENT_TOOLS.get(kind.rpartition("_")[0]):  # the type ends in a date
        return function_tool(name, known[0], {"type": "object", "properties": known[1]})
    return Tool(name, {"type": kind})
