"""Messages and tools as dicts. OpenAI's and Ollama's differ so little that one reader takes both."""

import json
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from windowseat.conversation import (
    Attachment,
    Call,
    Conversation,
    Json,
    Message,
    Part,
    Role,
    Text,
    Tool,
    arrange,
    compact,
)
from windowseat.errors import InvalidRequest
from windowseat.memo import memoized
from windowseat.wire.fields import expect, optional, without

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
MESSAGE_BYTES = 600
REASONING_FIELDS = ("thinking", "reasoning", "reasoning_content")


def read_conversation(messages: object, tools: object = None, tool_choice: object = None) -> Conversation:
    given = list(map(read_message, require_messages(messages), count()))
    offered = [_read_tool(tool, f"tools[{at}]") for at, tool in enumerate(expect(tools or [], list, "tools"))]
    forced = _read_tool(tool_choice, "tool_choice").name if isinstance(tool_choice, dict) else None
    return replace(arrange(given), tools=tuple(offered), forced_tool=forced)


def require_messages(messages: object, where: str = "messages") -> list[object]:
    if messages is None or messages == []:
        raise InvalidRequest('The message list is empty. Send at least one, such as {"role": "user", "content": "Hi"}.')
    return expect(messages, list, where)


def read_role(message: Json, where: str, known: Collection[str] = ROLES) -> Role:
    if (name := _role_name(message.get("role"))) not in known:
        fault = f"the unknown role {message['role']!r}" if "role" in message else "no role"
        raise InvalidRequest(f"{where} has {fault}. Use one of: {', '.join(known)}.")
    return ROLES[name]


def _role_name(role: object) -> str:
    return str(role).strip().lower()


def apart(parts: Sequence[Part]) -> tuple[Part, ...]:
    """Blocks of text become one, with a blank line between them."""
    texts = [part.text for part in parts if isinstance(part, Text)]
    others = tuple(part for part in parts if not isinstance(part, Text))
    return (Text("\n\n".join(texts)), *others) if texts else others


def read_message(given: object, at: int) -> Message:
    if type(given) is dict and len(given) == 2:
        role, content = given.get("role"), given.get("content")
        if role in ("user", "assistant") and type(content) is str:
            return _plain_message((content, role, at))
    return _any_message(given, at)


@partial(memoized, weigh=lambda key: len(key[0]) + MESSAGE_BYTES)
def _plain_message(key: tuple[str, Role, int]) -> Message:
    """Nearly all of a resent history. The same object comes back each turn, with its hash already made."""
    content, role, at = key
    return Message(role, _without_documents(Text(content)) if role == "user" else (Text(content),), sources=(at,))


def _without_documents(part: Text) -> tuple[Text, ...]:
    """Open WebUI puts retrieved documents before the user's words, and resends the message without them."""
    head, _, tail = part.text.rpartition("</user_query>" if "</user_query>" in part.text else "</context>")
    if not ("<context>" in head and "</source>" in head and (words := tail.lstrip())):
        return (part,)
    texts = {True: part.text.removesuffix(words), False: words}
    return tuple(Text(text, part.wire and part.wire | {"text": text}, pasted=pasted) for pasted, text in texts.items())


def _any_message(given: object, at: int) -> Message:
    where = f"messages[{at}]"
    message = expect(given, dict, where)
    role = read_role(message, where)
    parts = _read_content(message.get("content"), f"{where}.content")
    if role == "user" and parts and isinstance(parts[0], Text):
        parts = (*_without_documents(parts[0]), *parts[1:])
    images = optional(message, "images", list, where) or []
    calls = optional(message, "tool_calls", list, where) or []
    if calls and role != "assistant":
        raise InvalidRequest(f"{where} has tool_calls, which only an assistant message can have.")
    tool = optional(message, "tool_name", str, where) or optional(message, "name", str, where) or ""
    return Message(
        role,
        parts + tuple(Attachment("image", str(image), image) for image in images),
        calls=tuple(read_call(call, f"{where}.tool_calls[{n}]") for n, call in enumerate(calls)),
        answers=Call(tool, {}, optional(message, "tool_call_id", str, where) or "") if role == "tool" else None,
        reasoning=next((message[key] for key in REASONING_FIELDS if isinstance(message.get(key), str)), ""),
        sources=(at,),
        extra=without(message, *(key for key in ("content", "images", "tool_calls") if message.get(key))),
    )


def _read_content(content: object, where: str) -> tuple[Part, ...]:
    if content is None:
        return ()
    if isinstance(content, list):
        return tuple(_read_part(part, f"{where}[{at}]") for at, part in enumerate(content))
    return (Text(expect(content, str, where)),)


def _read_part(given: object, where: str) -> Part:
    part = expect(given, dict, where)
    kind = expect(part.get("type"), str, f"{where}.type")
    if kind == "text":
        return Text(expect(part.get("text"), str, f"{where}.text"), part)
    if kind == "image_url":
        image = part.get("image_url")
        url = image.get("url") if isinstance(image, dict) else image
        return Attachment("image", expect(url, str, f"{where}.image_url.url"), part)
    return other_part(kind, part)


def other_part(kind: str, part: Json) -> Attachment:
    """One that is neither plain text nor an image."""
    return Attachment(kind, compact(part), part, _as_text(part))


def _as_text(part: Json) -> str | None:
    """What a part says, if it is text in another form."""
    match part:
        case {"type": "tool_reference", "tool_name": str(name)}:
            return f"The tool {name} can now be called."
        case {"type": "refusal", "refusal": str(text)} | {"type": "compaction", "content": str(text)}:
            return text
        case {"type": "document", "source": {"type": "text", "data": body} | {"type": "content", "content": body}}:
            return _lines(part.get("title"), part.get("context"), body)
        case {"type": "search_result", "content": body}:
            return _lines(part.get("title"), part.get("source"), body)
        case {"type": "mcp_tool_result", "content": body}:
            return _lines(body)
    return None


def _lines(*values: object) -> str | None:
    """Each value is absent, a string or a list of blocks. None if any of them is not text."""
    blocks = [block for value in values if value for block in (value if isinstance(value, list) else [value])]
    texts = [block.get("text") if isinstance(block, dict) else block for block in blocks]
    return "\n".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else None


def read_call(given: object, where: str) -> Call:
    call = expect(given, dict, where)
    function = expect(call.get("function"), dict, f"{where}.function")
    arguments: Any = function.get("arguments") or {}
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    if not isinstance(arguments, dict):  # a model's one bad call must not end the chat for good
        arguments = {"arguments": arguments}
    name = expect(function.get("name"), str, f"{where}.function.name")
    return Call(name, arguments, optional(call, "id", str, where) or "", call)


def _read_tool(given: object, where: str) -> Tool:
    tool = expect(given, dict, where)
    function = expect(tool.get("function", tool), dict, f"{where}.function")
    return Tool(expect(function.get("name", tool.get("type")), str, f"{where}.function.name"), tool)


def write_messages(messages: Sequence[Message]) -> list[Json]:
    """Each in the form in which it came."""
    return [_write_message(message) for message in messages]


def _write_message(message: Message) -> Json:
    written: Json = message.extra | {"role": _role_name(message.extra.get("role", message.role))}
    if not message.reasoning:  # it may have given way
        written = without(
            written, *(key for key in REASONING_FIELDS if isinstance(written.get(key), str) and written[key])
        )
    listed = [part for part in message.parts if isinstance(part, Text) or isinstance(part.wire, dict)]
    if any(part.wire for part in listed):
        written["content"] = [_write_part(part) for part in listed]
    elif listed:
        written["content"] = message.text
    if images := [part.wire for part in message.attachments if not isinstance(part.wire, dict)]:
        written["images"] = images
    if message.calls:
        written["tool_calls"] = [call.wire or _write_added_call(call) for call in message.calls]
    if message.answers and message.answers.id:
        written["tool_call_id"] = message.answers.id
    return written


def _write_part(part: Part) -> Any:
    return (part.wire or {"type": "text", "text": part.text}) if isinstance(part, Text) else part.wire


def write_call(call: Call, arguments: str = "") -> Json:
    function = {"name": call.name, "arguments": arguments or compact(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


def write_models_call(call: Call) -> Json:
    """With the server's own fields, such as Gemini's signature."""
    return (call.opaque or {}) | write_call(with_id(call), call.as_written)


def _write_added_call(call: Call) -> Json:
    """OpenAI's results always carry an id, so one without is Ollama's, whose arguments are an object."""
    return write_call(call) if call.id else {"function": {"name": call.name, "arguments": call.arguments}}


def with_id(call: Call) -> Call:
    """Mistral's templates refuse an id that has not nine letters or digits."""
    return replace(call, id=call.id or secrets.token_hex(5)[:9])
