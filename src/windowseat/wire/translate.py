"""Makes a request readable by its server, before anything is counted.

What the server cannot use becomes text, or is left out with a warning. It is refused only if the caller forces it.
"""

from collections.abc import Callable
from dataclasses import replace

from windowseat.conversation import Attachment, ChatRequest, Conversation, Message, Part, Text, Tool
from windowseat.errors import InvalidRequest

# `pasted` keeps it out of the message's hash, which must not depend on the server.
FAILED = Text("Error: ", pasted=True)
OPENAI_ONLY_PARTS = ("file", "refusal")


def translate(request: ChatRequest, kind: str | None, hosted: bool) -> ChatRequest:
    """For a server of that kind."""
    dialect = kind if kind in ("ollama", "anthropic") else "openai"
    is_native = request.dialect == dialect != "ollama"

    def is_readable(part: Attachment) -> bool:
        return part.kind == "image" or (is_native and (hosted or part.kind not in OPENAI_ONLY_PARTS))

    # Claude's own tools answer in blocks that a reply cannot carry.
    conversation, warnings = request.conversation, list(request.warnings)
    if not (is_native and hosted and dialect == "openai"):
        conversation = _with_functions_only(request, warnings)
    _refuse_unreadable_question(conversation, is_readable)

    def translated(message: Message) -> Message:
        if not all(map(is_readable, message.attachments)):
            message = _with_text_for(message, is_readable, warnings)
        if message.extra.get("is_error") and dialect != "anthropic":  # only that format has a flag for it
            message = replace(message, parts=(FAILED, *message.parts))
        return message

    system = conversation.system and translated(conversation.system)
    changed = {at: translated(message) for at, message in conversation.with_extras.items()}
    if (system, changed) != (conversation.system, conversation.with_extras):  # else its cached hashes stay
        messages = tuple(changed.get(at, message) for at, message in enumerate(conversation.messages))
        conversation = replace(conversation, system=system, messages=messages)
    return replace(request, conversation=conversation, warnings=tuple(dict.fromkeys(warnings)))


def is_function(tool: Tool) -> bool:
    return "function" in tool.wire or ("name" in tool.wire and tool.wire.get("type") in (None, "function"))


def _with_functions_only(request: ChatRequest, warnings: list[str]) -> Conversation:
    conversation = request.conversation
    built_in = [tool.name for tool in conversation.tools if not is_function(tool)]
    if not built_in:
        return conversation
    functions, forced = tuple(filter(is_function, conversation.tools)), conversation.forced_tool
    if (forced and all(tool.name != forced for tool in functions)) or (request.must_call and not functions):
        raise InvalidRequest(
            f"tool_choice forces the built-in tool {forced or built_in[0]!r}, which cannot be used through the proxy. "
            "Offer it as a function that your client runs, or leave the choice to the model."
        )
    warnings += (
        f"The built-in tool {name!r} cannot be used through the proxy, so it was left out." for name in built_in
    )
    return replace(conversation, tools=functions)


def _refuse_unreadable_question(conversation: Conversation, is_readable: Callable[[Attachment], bool]) -> None:
    """Without its only content, the latest message would leave nothing to answer."""
    *earlier, latest = conversation.messages[-2:]
    if latest.role != "user" or latest.text.strip() or (earlier and earlier[0].role == "tool"):
        return
    if latest.attachments and not any(is_readable(part) or as_text(part) for part in latest.attachments):
        raise InvalidRequest(
            f"The latest message holds only a part of type {latest.attachments[0].kind!r}, "
            "which this model's server cannot read. Send text or an image."
        )


def _with_text_for(message: Message, is_readable: Callable[[Attachment], bool], warnings: list[str]) -> Message:
    parts: list[Part] = [part for part in message.parts if isinstance(part, Text) or is_readable(part)]
    texts = [""] * bool(message.text)
    for part in message.attachments:
        if is_readable(part):
            continue
        if (text := as_text(part)) is None:
            text = f"(A part of type {part.kind} was left out here.)"
            warnings.append(f"This model's server cannot read a part of type {part.kind!r}, so it was left out.")
        texts.append(text)
    # A user's documents are not the user's own words.
    return replace(message, parts=(*parts, Text("\n\n".join(texts), pasted=message.role == "user")))


def as_text(part: Attachment) -> str | None:
    """What the part says, if it is text in another form."""
    match part.wire:
        case {"type": "tool_reference", "tool_name": str(name)}:
            return f"The tool {name} can now be called."
        case {"type": "refusal", "refusal": str(text)} | {"type": "compaction", "content": str(text)}:
            return text
        case {"type": "document", "source": {"type": "text", "data": body} | {"type": "content", "content": body}}:
            return _lines(part.wire.get("title"), part.wire.get("context"), body)
        case {"type": "search_result", "content": body}:
            return _lines(part.wire.get("title"), part.wire.get("source"), body)
        case {"type": "mcp_tool_result", "content": body}:
            return _lines(body)
    return None


def _lines(*values: object) -> str | None:
    """Each value is absent, a string or a list of blocks. None if any of them is not text."""
    blocks = [block for value in values if value for block in (value if isinstance(value, list) else [value])]
    texts = [block.get("text") if isinstance(block, dict) else block for block in blocks]
    return "\n".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else None
