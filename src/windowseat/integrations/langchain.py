"""For LangChain's `create_agent`, which runs on LangGraph."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Unpack

from windowseat.conversation import Json, compact
from windowseat.integrations import _bridge as bridge
from windowseat.integrations._cuts import Sent

with bridge.needs("langchain", "langchain>=1.1"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.structured_output import AutoStrategy, ToolStrategy
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.messages.tool import tool_call
    from langchain_core.tools import BaseTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

__all__ = ["WindowseatMiddleware"]

ROLES = {SystemMessage: "system", HumanMessage: "user", AIMessage: "assistant", ToolMessage: "tool"}
CALL_BLOCKS = {"tool_call", "tool_use", "function_call", "invalid_tool_call"}  # they repeat `tool_calls`
THOUGHT_BLOCKS = {"reasoning", "reasoning_content", "thinking", "redacted_thinking"}


class WindowseatMiddleware(AgentMiddleware[Any, Any]):
    """Fits each model call into `window` tokens. Put it last, so that it counts what other middleware adds."""

    def __init__(self, window: int, **options: Unpack[bridge.Options]) -> None:
        self._fit = bridge.Fitter(window, **options)

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        request, sent = self._fitted(request)
        return self._checked(sent, handler(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        request, sent = self._fitted(request)
        return self._checked(sent, await handler(request))

    def _checked(self, sent: Sent, response: ModelResponse) -> ModelResponse:
        for reply in response.result:
            if isinstance(reply, AIMessage) and reply.usage_metadata:
                self._fit.check(sent, reply.response_metadata.get("model_name"), reply.usage_metadata["input_tokens"])
        return response

    def _fitted(self, request: ModelRequest) -> tuple[ModelRequest, Sent]:
        given = [request.system_message, *request.messages] if request.system_message else request.messages
        tools = [_read_tool(tool) for tool in request.tools]
        fixed = [tool for tool in tools if tool["type"] != "function" or _is_forced(tool, request.tool_choice)]
        free = [tool for tool in tools if tool not in fixed]
        changes, sent = self._fit([_read(message) for message in given], free, [*fixed, *_output_tools(request)])
        request = _with_window(request, self._fit.window, sent.reply_room)
        if changes is None:
            return request, sent
        messages = changes.written(_rewritten, with_system=True)
        system = messages.pop(0) if isinstance(messages[0], SystemMessage) else None
        names = [tool["function"]["name"] for tool in tools]
        offered = [  # the tool node finds a tool by name, so a dict can stand in for it
            {"type": "function", "function": changes.briefs[name]} if name in changes.briefs else tool
            for name, tool in zip(names, request.tools, strict=True)
            if name not in changes.left_out
        ]
        return request.override(system_message=system, messages=messages, tools=offered), sent  # type: ignore[arg-type]


def _with_window(request: ModelRequest, window: int, reply_room: int) -> ModelRequest:
    """Only Ollama's own client can set one. A reply without a limit would push the prompt's start out."""
    model: Any = request.model
    if "num_ctx" not in getattr(type(model), "model_fields", ()):
        return request
    num_ctx = max(model.num_ctx or 0, window)
    room = reply_room + num_ctx - window
    limit = model.num_predict if 0 < (model.num_predict or 0) < room else room
    return request.override(model=model.model_copy(update={"num_ctx": num_ctx, "num_predict": limit}))


def _read_tool(tool: BaseTool | Json) -> Json:
    """A provider's own kind of tool has a form that we do not know, so it is only counted."""
    read = tool if isinstance(tool, dict) else convert_to_openai_tool(tool)
    if read.get("type") == "function" and "function" in read:
        return read
    return {"type": "other", "function": read | {"name": read.get("name") or read.get("type") or "unnamed"}}


def _is_forced(tool: Json, choice: object) -> bool:
    """Providers nest the name in different ways."""
    return compact(tool["function"]["name"]) in compact(choice)


def _output_tools(request: ModelRequest) -> list[Json]:
    """LangChain adds these after all middleware has run."""
    strategy = request.response_format
    if isinstance(strategy, AutoStrategy):
        strategy = ToolStrategy(strategy.schema)
    specs = strategy.schema_specs if isinstance(strategy, ToolStrategy) else []
    return [bridge.tool(spec.name, spec.description, spec.json_schema) for spec in specs]


def _read(message: AnyMessage) -> Json:
    role = next((role for kind, role in ROLES.items() if isinstance(message, kind)), getattr(message, "role", "tool"))
    blocks = [message.content] if isinstance(message.content, str) else message.content
    fields: Json = {"role": role, "content": list(_parts(blocks))} | ({"name": message.name} if message.name else {})
    if isinstance(message, ToolMessage):
        fields["tool_call_id"] = message.tool_call_id
    if isinstance(message, AIMessage):
        thoughts = (block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning")
        fields["reasoning"] = "".join(thoughts) or message.additional_kwargs.get("reasoning_content") or ""
        calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        fields["tool_calls"] = [bridge.call(call, call["id"], call["name"] or "", call["args"]) for call in calls]
    return bridge.carrying([message], **fields)


def _parts(blocks: list[Any]) -> Iterator[Json]:
    for block in blocks:
        if isinstance(block, str):
            yield bridge.text(block, block)
        elif block.get("type") == "text":
            yield bridge.text(block, block["text"])
        elif block.get("type") not in CALL_BLOCKS | THOUGHT_BLOCKS:
            yield bridge.attachment(block)


def _rewritten(message: Json) -> list[AnyMessage]:
    (old,) = bridge.original(message) or [_blank(message)]
    update: Json = {"content": bridge.content(message, lambda text: {"type": "text", "text": text})}
    if isinstance(old, AIMessage):
        stale = {"tool_calls"} if message.get("reasoning") else {"tool_calls", "reasoning_content"}
        update["additional_kwargs"] = {key: value for key, value in old.additional_kwargs.items() if key not in stale}
        update["tool_calls"] = [_rewritten_call(call) for call in message.get("tool_calls", ())]
        update["invalid_tool_calls"] = []
    return [old.model_copy(update=update | {"name": message.get("name")})]


def _blank(message: Json) -> object:
    if message["role"] == "tool":
        return ToolMessage("", tool_call_id=message.get("tool_call_id", ""))
    return {"system": SystemMessage(""), "assistant": AIMessage("")}.get(message["role"], HumanMessage(""))


def _rewritten_call(call: Json) -> object:
    arguments = call["function"]["arguments"]
    if not isinstance(arguments, dict):  # a model's invalid call, or one that `fit` put before a stray result
        arguments = {"arguments": arguments} if bridge.original(call) else {}
    return tool_call(name=call["function"]["name"], args=arguments, id=call.get("id"))
