"""The tools of a request to /v1/responses, as one flat list."""

from itertools import count

from windowseat.conversation import Json, Tool
from windowseat.wire.fields import expect, given, objects, optional
from windowseat.wire.tools import custom_as_function, function_tool

LONGEST_NAME = 64  # OpenAI's limit
CLIENT_SEARCH = ("tool_search", "client")


class FlatTools:
    """Gives each tool one name for the model, and remembers how the caller knows it."""

    def __init__(self) -> None:
        self.functions: dict[str, Tool] = {}
        self.built_in: list[Tool] = []
        self.native: dict[str, Json] = {}
        self._names: dict[tuple[str | None, str], str] = {}
        self._numbers = count(2)

    def add(self, tools: object, where: str) -> list[str]:
        """Gives the names of these tools. One that is known already stays as it was."""
        names = []
        for tool, place in objects(tools, where):
            if tool.get("type") != "namespace":
                names.append(self._add(tool, place))
                continue
            namespace = expect(tool.get("name"), str, f"{place}.name")
            about = optional(tool, "description", str, place) or ""
            for member, inner in objects(tool.get("tools"), f"{place}.tools"):
                own = optional(member, "description", str, inner) or ""
                described = member | {"description": f"{own}\n\nOne of the {namespace} tools. {about}".strip()}
                names.append(self._add(described, inner, namespace))
                about = ""  # it can be long, so only the first member tells it
        return names

    def name_of(self, item: Json, where: str) -> str:
        """The model's name for the tool that a call or a choice means."""
        name = _own_name(item, where)
        return self._names.get((optional(item, "namespace", str, where), name), name)

    def _add(self, tool: Json, where: str, namespace: str | None = None) -> str:
        own = _own_name(tool, where)
        if tool["type"] not in ("function", "custom") and (tool["type"], tool.get("execution")) != CLIENT_SEARCH:
            self.built_in.append(Tool(own, {"type": own}))
            return own
        if (namespace, own) not in self._names:
            name = self._names[namespace, own] = self._free_name(own, namespace)
            self.functions[name] = _as_function(name, tool, where)
            self.native[name] = given({"type": tool["type"], "name": own, "namespace": namespace})
        return self._names[namespace, own]

    def _free_name(self, own: str, namespace: str | None) -> str:
        """Its own name wherever that is free, since the caller's instructions use it."""
        name = own if own not in self.functions else f"{namespace or 'functions'}__{own}"[-LONGEST_NAME:]
        while name in self.functions:
            name = f"{own[: LONGEST_NAME - 8]}_{next(self._numbers)}"
        return name


def _own_name(item: Json, where: str) -> str:
    """A built-in tool has only a type."""
    kind = expect(item.get("type"), str, f"{where}.type").removesuffix("_call")
    return expect(item.get("name"), str, f"{where}.name") if kind in ("function", "custom", "custom_tool") else kind


def _as_function(name: str, tool: Json, where: str) -> Tool:
    if tool["type"] == "custom":
        return custom_as_function(name, tool, where)
    return function_tool(name, tool.get("description"), tool.get("parameters"), tool.get("strict"))
