"""Tools of other types as plain functions, which every model knows."""

from dataclasses import replace

from windowseat.conversation import Call, Conversation, Json, Tool
from windowseat.wire.fields import given, objects, optional

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
# Anthropic's tools that the client runs. Claude was trained on them, so a request gives no schema.
CLIENT_TOOLS: dict[str, tuple[str, Json]] = {
    "bash": ("Runs a command in a bash session.", {"command": STRING, "restart": {"type": "boolean"}}),
    "text_editor": (
        "Views, creates or edits a file. `old_str` must occur in it exactly once.",
        {
            "command": STRING | {"enum": ["view", "create", "str_replace", "insert"]},
            **dict.fromkeys(("path", "file_text", "old_str", "new_str", "insert_text"), STRING),
            "insert_line": INTEGER,
            "view_range": {"type": "array", "items": INTEGER},
        },
    ),
}


def function_tool(name: str, description: object, parameters: object, strict: object = None) -> Tool:
    function = given({"name": name, "description": description, "strict": strict, "parameters": parameters})
    return Tool(name, {"type": "function", "function": function})


def custom_as_function(name: str, custom: Json, where: str) -> Tool:
    """OpenAI's custom tool takes free text, which becomes the one argument."""
    format = optional(custom, "format", dict, where) or {}
    grammar = (optional(format, "grammar", dict, f"{where}.format") or format).get("definition")
    about = "The tool's whole input, as plain text." + (f" It must follow this grammar:\n{grammar}" if grammar else "")
    schema = {"type": "object", "properties": {"input": STRING | {"description": about}}, "required": ["input"]}
    return function_tool(name, custom.get("description"), schema)


def custom_input(call: Call) -> str:
    """A model may give the text another name, or none."""
    lone = next(iter(call.arguments.values())) if len(call.arguments) == 1 else call.arguments.get("input")
    return lone if isinstance(lone, str) else call.as_written


def allowed_only(conversation: Conversation, allowed: Json) -> Conversation:
    """Applies OpenAI's `allowed_tools`. A tool is named there as in Chat Completions, or as in Responses."""
    names = set()
    for tool, where in objects(allowed.get("tools"), "tool_choice.tools"):
        named = optional(tool, "function", dict, where) or optional(tool, "custom", dict, where) or tool
        names.add(optional(named, "name", str, where) or optional(tool, "type", str, where))
    return replace(conversation, tools=tuple(tool for tool in conversation.tools if tool.name in names))
