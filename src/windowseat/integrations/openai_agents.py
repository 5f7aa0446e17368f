"""For the OpenAI Agents SDK. Its filters cannot change the tools, so these are counted whole."""

from collections.abc import Iterator
from contextvars import ContextVar
from itertools import groupby
from typing import Any, Unpack

from windowseat.conversation import Json
from windowseat.integrations import _bridge as bridge
from windowseat.integrations._cuts import Sent
from windowseat.wire.fields import without

with bridge.needs("openai-agents", "openai-agents>=0.3"):
    from agents import Agent, AgentHooks, FunctionTool, ModelResponse, RunContextWrapper, handoff
    from agents.run import CallModelData, ModelInputData

__all__ = ["WindowseatFilter"]

# From the filter to the hook. A hook runs in a task of its own, so it empties the list and does not set the variable.
_awaiting: ContextVar[list[tuple[bridge.Fitter, Sent]]] = ContextVar("windowseat_awaiting")


class WindowseatFilter:
    """A `call_model_input_filter` that fits each model call into `window` tokens."""

    def __init__(self, window: int, **options: Unpack[bridge.Options]) -> None:
        self._fit = bridge.Fitter(window, **options)

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given = data.model_data
        head = [{"role": "system", "content": given.instructions}] if given.instructions else []
        changes, sent = self._fit([*head, *_read(given.input)], [], await _tools(data))
        _awaiting.set([(self._fit, sent)])
        if self._fit.notice_cuts and not isinstance(data.agent.hooks, _CheckingHooks):
            data.agent.hooks = _CheckingHooks(data.agent.hooks or AgentHooks())
        if changes is None:
            return given
        if not changes.system:
            return ModelInputData(changes.written(_rewritten), None)
        parts = changes.system["content"]
        instructions = parts if isinstance(parts, str) else "".join(part.get("text", "") for part in parts)
        return ModelInputData(changes.written(_rewritten), instructions)


class _CheckingHooks(AgentHooks[Any]):
    """An agent's own hooks, and a check of each reply's count. A filter never sees the reply."""

    def __init__(self, own: AgentHooks[Any]) -> None:
        self._own = own

    def __getattribute__(self, name: str) -> Any:
        is_ours = name in ("_own", "on_llm_end") or name.startswith("__")
        return super().__getattribute__(name) if is_ours else getattr(self._own, name)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        await self._own.on_llm_end(context, agent, response)
        if awaiting := _awaiting.get([]):
            fit, sent = awaiting.pop()
            fit.check(sent, str(getattr(agent.model, "model", agent.model)), response.usage.input_tokens)


async def _tools(data: CallModelData[Any]) -> list[Json]:
    tools = await data.agent.get_all_tools(RunContextWrapper(data.context))
    handoffs = [handoff(target) if isinstance(target, Agent) else target for target in data.agent.handoffs]
    return [
        *(bridge.tool(t.name, t.description, t.params_json_schema) for t in tools if isinstance(t, FunctionTool)),
        *(bridge.tool(h.tool_name, h.tool_description, h.input_json_schema) for h in handoffs),
    ]


def _read(items: list[Any]) -> Iterator[Json]:
    """One reply is several items: its reasoning, its words and each of its calls."""
    for role, run in groupby(items, key=_role):
        if role == "assistant":
            yield _reply(list(run))
        elif role == "tool":
            yield from (
                bridge.carrying([item], role=role, content=_parts(item.get("output")), tool_call_id=item["call_id"])
                for item in run
            )
        else:
            yield from (bridge.carrying([item], role=role, content=_parts(item["content"])) for item in run)


def _role(item: Json) -> str:
    is_result = item.get("call_id") and item.get("type", "").endswith("_output")
    return str(item.get("role") or ("tool" if is_result else "assistant"))


def _reply(items: list[Json]) -> Json:
    parts, calls, thoughts = [], [], []
    for item in items:
        if "role" in item:
            parts += [bridge.text(None, part.get("text", "")) for part in _parts(item["content"])]
        elif item.get("type") == "reasoning":
            thoughts += [part.get("text", "") for part in item.get("content") or item.get("summary") or ()]
        elif item.get("call_id"):
            arguments = item.get("arguments", without(item, "id", "call_id", "type"))
            calls.append(bridge.call(item, item["call_id"], item.get("name") or item["type"], arguments))
        else:
            parts.append(bridge.attachment(item))
    return bridge.carrying(items, role="assistant", content=parts, tool_calls=calls, reasoning="".join(thoughts))


def _parts(content: Any) -> list[Json]:
    if isinstance(content, str):
        return [bridge.text(content, content)]
    parts = content if isinstance(content, list) else [content or {}]
    return [bridge.text(part, part["text"]) if "text" in part else bridge.attachment(part) for part in parts]


def _rewritten(message: Json) -> list[Any]:
    if message["role"] == "assistant":
        return list(_rewritten_reply(message))
    content = bridge.content(message, lambda text: {"type": "input_text", "text": text})
    if message["role"] != "tool":
        return [{"role": "user", "content": content}]
    (old,) = bridge.original(message) or [{"type": "function_call_output", "call_id": message["tool_call_id"]}]
    return [old | {"output": content}]


def _rewritten_reply(message: Json) -> Iterator[Json]:
    """Without its item ids, which OpenAI accepts only beside the reasoning that led to them."""
    parts = message.get("content") or []
    parts = [{"text": parts}] if isinstance(parts, str) else parts
    yield from (bridge.original(part) for part in parts if "text" not in part)
    if text := "".join(part.get("text", "") for part in parts):
        yield {"role": "assistant", "content": text}
    for call in message.get("tool_calls", ()):
        old = bridge.original(call) or {"type": "function_call", "call_id": call["id"]}
        yield without(old, "id") | call["function"] if old["type"] == "function_call" else old
