"""OpenAI's /v1/responses, as a client speaks it to us, with the whole history in each request."""

from dataclasses import replace
from itertools import groupby

from windowseat.conversation import Attachment, Call, ChatRequest, Json, Message, Part, Text, arrange, compact
from windowseat.errors import InvalidRequest
from windowseat.wire.fields import (
    expect,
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
from windowseat.wire.responses_tools import FlatTools
from windowseat.wire.tools import allowed_only

READ = ("model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream", "max_output_tokens")
SAMPLING = ("temperature", "top_p")
STATEFUL = ("previous_response_id", "conversation", "prompt", "background")
NOT_STORED = "No responses are stored here, so send the whole history in `input`."
BOOKKEEPING = ("type", "id", "call_id", "status", "execution", "caller")


def read_request(body: Json) -> ChatRequest:
    refuse_any(body, *STATEFUL, remedy=NOT_STORED)
    items = body.get("input")
    items = [{"role": "user", "content": items}] if isinstance(items, str) else require_messages(items, "input")
    instructions = [Message.of("system", text) for text in [optional(body, "instructions", str)] if text]
    tools = FlatTools()
    warnings: list[str] = []
    tools.add(body.get("tools"), "tools")
    conversation = arrange([*instructions, *_read_items(items, tools, warnings)])
    choice = body.get("tool_choice")
    conversation = replace(conversation, tools=() if choice == "none" else (*tools.functions.values(), *tools.built_in))
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        conversation = allowed_only(conversation, choice)
        choice = choice.get("mode")
    elif isinstance(choice, dict):
        conversation = replace(conversation, forced_tool=tools.name_of(choice, "tool_choice"))
    optional(body, "include", list)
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
        extra=without(body, *READ, *SAMPLING, *STATEFUL),
        dialect="responses",
        native_tools=tools.native,
        warnings=tuple(warnings),
    )


def _read_items(items: list[object], tools: FlatTools, warnings: list[str]) -> list[Message]:
    """One reply's reasoning, text and calls are separate items here. Some items bring more tools."""
    read = []
    for at, (item, where) in enumerate(objects(items, "input")):
        kind = optional(item, "type", str, where) or "message"
        if kind == "additional_tools":
            tools.add(item.get("tools"), f"{where}.tools")
        elif message := _read_item(kind, item, where, tools):
            read.append(replace(message, sources=(at,), blocks=(item,) if message.role == "assistant" else ()))
        else:
            warnings.append(f"An input item of type {kind!r} cannot be translated, so it was left out.")
    runs = groupby(read, lambda message: message.role == "assistant")
    return [message for is_reply, run in runs for message in ([Message.joined(list(run))] if is_reply else run)]


def _read_item(kind: str, item: Json, where: str, tools: FlatTools) -> Message | None:
    match kind:
        case "message":
            role = read_role(item, where, ("system", "developer", "user", "assistant"))
            return Message(role, _read_parts(item.get("content"), f"{where}.content"))
        case "reasoning":
            parts = _read_parts(item.get("content") or item.get("summary"), f"{where}.summary")
            return Message("assistant", reasoning=Message("assistant", parts).text)
        case "function_call":
            return _call(item, where, tools, item.get("arguments"))
        case "tool_search_call" if item.get("call_id"):
            return _call(item, where, tools, item.get("arguments"))
        case "custom_tool_call":
            return _call(item, where, tools, {"input": item.get("input")})
        case "function_call_output" | "custom_tool_call_output":
            return _result(item, where, _read_parts(item.get("output"), f"{where}.output"))
        case "tool_search_output":
            found = ", ".join(tools.add(item.get("tools"), f"{where}.tools")) or "none"
            return (
                _result(item, where, (Text(f"Tools that can now be called: {found}."),))
                if item.get("call_id")
                else None
            )
        case "item_reference":
            raise InvalidRequest(f"{where} is an item_reference. {NOT_STORED}")
    # The client ran a built-in tool, such as a shell. What the provider ran has no call_id.
    if kind.endswith("_call") and item.get("call_id"):
        return _call(item, where, tools, without(item, *BOOKKEEPING))
    if kind.endswith("_call_output"):
        answered = {"call_id": item.get("call_id") or item.get("id")}
        return _result(answered, where, _read_output(item, where))
    return None


def _call(item: Json, where: str, tools: FlatTools, arguments: object) -> Message:
    function = {"name": tools.name_of(item, where), "arguments": arguments}
    return Message("assistant", calls=(read_call({"id": _call_id(item, where), "function": function}, where),))


def _result(item: Json, where: str, parts: tuple[Part, ...]) -> Message:
    return Message("tool", parts, answers=Call("", {}, _call_id(item, where)))


def _read_output(item: Json, where: str) -> tuple[Part, ...]:
    output = item.get("output") or item.get("status") or ""
    if isinstance(output, dict):
        return (_read_part(output, f"{where}.output"),)
    return (Text(output if isinstance(output, str) else compact(output)),)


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
        case {"type": "input_image" | "computer_screenshot", "image_url": str(url)}:
            return Attachment("image", url, None)
    return Attachment(expect(part.get("type"), str, f"{where}.type"), compact(part), None)
