"""OpenAI's /v1/responses, as a client speaks it to us, with the whole history in each request."""

from dataclasses import replace
from itertools import groupby

from windowseat.conversation import Attachment, Call, ChatRequest, Json, Message, Part, Text, Tool, arrange, compact
from windowseat.errors import InvalidRequest
from windowseat.wire.fields import (
    expect,
    given,
    model_name,
    objects,
    optional,
    positive,
    refuse_any,
    sampling,
    without,
)
from windowseat.wire.messages import apart, read_call, read_role, require_messages
from windowseat.wire.openai import read_effort

READ = ("model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream", "max_output_tokens")
SAMPLING = ("temperature", "top_p")
STATEFUL = ("previous_response_id", "conversation", "prompt", "background")


def read_request(body: Json) -> ChatRequest:
    refuse_any(body, *STATEFUL, remedy="No responses are stored here, so send the whole history in `input`.")
    items = body.get("input")
    items = [{"role": "user", "content": items}] if isinstance(items, str) else require_messages(items, "input")
    instructions = [Message.of("system", text) for text in [optional(body, "instructions", str)] if text]
    tools = [_read_tool(tool, where) for tool, where in objects(body.get("tools"), "tools")]
    choice = body.get("tool_choice")
    conversation = replace(
        arrange([*instructions, *_read_items(items)]),
        tools=() if choice == "none" else tuple(tools),
        forced_tool=_read_tool(choice, "tool_choice").name if isinstance(choice, dict) else None,
    )
    format = optional(optional(body, "text", dict) or {}, "format", dict, "text") or {}
    return ChatRequest(
        model_name(body),
        conversation,
        stream=bool(optional(body, "stream", bool)),
        max_tokens=positive(body, "max_output_tokens"),
        think=read_effort(body),
        format="json" if format.get("type") == "json_object" else optional(format, "schema", dict, "text.format"),
        must_call=choice == "required",
        one_call=body.get("parallel_tool_calls") is False,
        options=sampling(body, *SAMPLING),
        extra=without(body, *READ, *SAMPLING, *STATEFUL, "text", "reasoning"),
        dialect="responses",
    )


def _read_items(items: list[object]) -> list[Message]:
    """One reply's reasoning, text and calls are separate items here."""
    read = [_read_item(item, where, at) for at, (item, where) in enumerate(objects(items, "input"))]
    runs = groupby(read, lambda message: message.role == "assistant")
    return [message for is_reply, run in runs for message in ([Message.joined(list(run))] if is_reply else run)]


def _read_item(item: Json, where: str, at: int) -> Message:
    match item.get("type") or "message":
        case "message":
            role = read_role(item, where, ("system", "developer", "user", "assistant"))
            return Message(role, _read_parts(item.get("content"), f"{where}.content"), sources=(at,))
        case "function_call":
            function = {"name": expect(item.get("name"), str, f"{where}.name"), "arguments": item.get("arguments")}
            call = read_call({"id": _call_id(item, where), "function": function}, where)
            return Message("assistant", calls=(call,), sources=(at,))
        case "function_call_output":
            parts = _read_parts(item.get("output"), f"{where}.output")
            return Message("tool", parts, answers=Call("", {}, _call_id(item, where)), sources=(at,))
        case "reasoning":
            parts = _read_parts(item.get("content") or item.get("summary"), f"{where}.summary")
            return Message("assistant", reasoning=Message("assistant", parts).text, sources=(at,))
        case kind:
            remedy = "Send only messages, reasoning, function calls and their outputs."
            raise InvalidRequest(f"{where} has the type {kind!r}, which cannot be translated. {remedy}")


def _call_id(item: Json, where: str) -> str:
    return expect(item.get("call_id"), str, f"{where}.call_id")


def _read_parts(content: object, where: str) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (Text(content),)
    return apart([_read_part(part, place) for part, place in objects(content, where)])


def _read_part(part: Json, where: str) -> Part:
    match part:
        case {"text": str(text)} | {"refusal": str(text)}:
            return Text(text)
        case {"type": "input_image", "image_url": str(url)}:
            return Attachment("image", url, None)
    return Attachment(expect(part.get("type"), str, f"{where}.type"), compact(part), None)


def _read_tool(tool: Json, where: str) -> Tool:
    if tool.get("type") != "function":
        remedy = "Turn that tool off in your client: only functions can be offered to any model."
        raise InvalidRequest(f"{where} has the type {tool.get('type')!r}, which cannot be translated. {remedy}")
    function = given({key: tool.get(key) for key in ("name", "description", "parameters", "strict")})
    return Tool(expect(tool.get("name"), str, f"{where}.name"), {"type": "function", "function": function})
