"""Makes a request readable by its server, before anything is counted.

What the server cannot use becomes text, or is left out with a warning. It is refused only if the caller forces it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from windowseat.conversation import Attachment, ChatRequest, Conversation, Message, Part, Prompt, Text, Tool
from windowseat.errors import InvalidRequest
from windowseat.wire.outgoing import audio_data

# `pasted` keeps it out of the message's hash, which must not depend on the server.
FAILED = Text("Error: ", pasted=True)
OPENAI_ONLY_PARTS = ("file", "refusal")


def translate(request: ChatRequest, kind: str | None, hosted: bool) -> ChatRequest:
    """For a server of that kind."""
    dialect = kind if kind in ("ollama", "anthropic") else "openai"
    is_native = request.dialect == dialect != "ollama"

    def is_readable(part: Attachment) -> bool:
        if dialect == "ollama" and audio_data(part):
            return True
        return part.kind == "image" or (is_native and (hosted or part.kind not in OPENAI_ONLY_PARTS))

    # Claude's own tools answer in blocks that a reply cannot carry.
    conversation = request.conversation
    warnings = list(request.warnings)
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
    functions = tuple(filter(is_function, conversation.tools))
    forced = conversation.forced_tool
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
    if latest.attachments and not any(is_readable(part) or part.text for part in latest.attachments):
        raise InvalidRequest(
            f"The latest message holds only a part of type {latest.attachments[0].kind!r}, "
            "which this model's server cannot read. Send text or an image."
        )


def _with_text_for(message: Message, is_readable: Callable[[Attachment], bool], warnings: list[str]) -> Message:
    parts: list[Part] = [part for part in message.parts if isinstance(part, Text) or is_readable(part)]
    texts = []
    for part in message.attachments:
        if is_readable(part):
            continue
        if (text := part.text) is None:
            text = _left_out(part)
            warnings.append(f"This model's server cannot read a part of type {part.kind!r}, so it was left out.")
        texts.append(text)
    # A user's documents are not the user's own words.
    return replace(message, parts=(*parts, Text(_after(message, texts), pasted=message.role == "user")))


def perceived(prompt: Prompt, lacks: frozenset[str]) -> Prompt:
    """With a line in place of each part that the model has no sense for, which its server would refuse.

    This comes last, since a message's hash covers its pictures and must stay the same from one model to the next.
    """

    def readable(message: Message) -> Message:
        if not (lost := [part for part in message.attachments if part.sense in lacks]):
            return message
        lines = _after(message, map(_left_out, lost))
        return replace(message, parts=(*(part for part in message.parts if part not in lost), Text(lines)))

    return replace(prompt, messages=tuple(map(readable, prompt.messages))) if lacks else prompt


def _after(message: Message, texts: Iterable[str]) -> str:
    """The texts as paragraphs that follow the message's own."""
    paragraphs = "\n\n".join(texts)
    return f"\n\n{paragraphs}" if message.text else paragraphs


def _left_out(part: Attachment) -> str:
    return f"(A part of type {part.kind} was left out here.)"
