"""For Pydantic AI. The fit comes last, so it counts all that the framework and other capabilities have added."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import groupby, takewhile
from typing import Any, Unpack

from windowseat.conversation import Json
from windowseat.integrations import _bridge as bridge
from windowseat.integrations._cuts import Sent

with bridge.needs("pydantic-ai", "pydantic-ai-slim>=2.64"):
    from pydantic_ai import RunContext, ToolDefinition
    from pydantic_ai import messages as m
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
    from pydantic_ai.models.wrapper import WrapperModel
    from pydantic_ai.settings import ModelSettings, ToolOrOutput

__all__ = ["WindowseatCapability"]

Messages = list[m.ModelMessage]
Piece = m.ModelRequestPart | m.ModelResponse  # each becomes one message on the wire


class WindowseatCapability(AbstractCapability[Any]):
    """Fits each model request into `window` tokens."""

    def __init__(self, window: int, **options: Unpack[bridge.Options]) -> None:
        self._fit = bridge.Fitter(window, **options)

    def get_wrapper_model(self, model: Model) -> Model:
        return _FittedModel(model, self._fit)

    @classmethod
    def get_serialization_name(cls) -> None:
        """A counter or a callback cannot be written in an agent's spec."""


class _FittedModel(WrapperModel):
    """A model whose requests are fitted before they reach it."""

    def __init__(self, wrapped: Model, fit: bridge.Fitter) -> None:
        super().__init__(wrapped)
        self._fit = fit

    async def request(
        self, messages: Messages, model_settings: ModelSettings | None, model_request_parameters: ModelRequestParameters
    ) -> m.ModelResponse:
        messages, parameters, sent = self._fitted(messages, model_settings, model_request_parameters)
        response = await super().request(messages, model_settings, parameters)
        self._check(sent, response)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: Messages,
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        messages, parameters, sent = self._fitted(messages, model_settings, model_request_parameters)
        async with super().request_stream(messages, model_settings, parameters, run_context) as stream:
            yield stream
        self._check(sent, stream.get())

    def _check(self, sent: Sent, response: m.ModelResponse) -> None:
        if self.system not in ("test", "function"):  # the framework's own stand-ins make their counts up
            self._fit.check(sent, response.model_name, response.usage.input_tokens)

    def _fitted(
        self, messages: Messages, settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> tuple[Messages, ModelRequestParameters, Sent]:
        settings, prepared = self.prepare_request(settings, parameters)
        pieces = [piece for message in messages for piece in _pieces(message)]
        prompts: list[Any] = list(takewhile(lambda piece: isinstance(piece, m.SystemPromptPart), pieces))
        system = "\n\n".join(part.content for part in [*prompts, *(prepared.instruction_parts or ())])
        head = [{"role": "system", "content": system}] if system else []
        forced = _forced(settings or {})
        fixed = [tool for tool in prepared.declared_function_tools if tool.name in forced or tool.tool_kind]
        free = [tool for tool in prepared.declared_function_tools if tool not in fixed]
        changes, sent = self._fit(
            head + _read(pieces[len(prompts) :]), _tools(free), _tools(fixed + prepared.output_tools)
        )
        if changes is None:
            return messages, parameters, sent

        notes = changes.system["content"].removeprefix(system) if changes.system else ""
        instructions = list(parameters.instruction_parts or ())
        if notes:  # on the end of the last system message, since strict templates refuse a further one
            holder = prompts if prompts and not instructions else instructions
            last = holder.pop() if holder else m.InstructionPart("")
            holder.append(replace(last, content=last.content + notes))
        tools = [tool for tool in parameters.function_tools if tool.name not in changes.left_out]
        tools = [_brief(tool, changes.briefs[tool.name]) if tool.name in changes.briefs else tool for tool in tools]
        pieces = prompts + changes.written(_rewritten)
        parameters = replace(parameters, instruction_parts=instructions, function_tools=tools)
        return list(_grouped(pieces, messages)), parameters, sent


def _forced(settings: ModelSettings) -> list[str]:
    choice = settings.get("tool_choice")
    if isinstance(choice, ToolOrOutput):
        return choice.function_tools
    return choice if isinstance(choice, list) else []


def _tools(tools: list[ToolDefinition]) -> list[Json]:
    return [bridge.tool(tool.name, tool.description, tool.parameters_json_schema) for tool in tools]


def _brief(tool: ToolDefinition, brief: Json) -> ToolDefinition:
    return replace(
        tool, description=brief["description"], parameters_json_schema=brief["parameters"], include_return_schema=False
    )


def _pieces(message: m.ModelMessage) -> Sequence[Piece]:
    return message.parts if isinstance(message, m.ModelRequest) else [message]


def _grouped(pieces: list[Any], given: Messages) -> Iterator[m.ModelMessage]:
    requests = {id(part): message for message in given if isinstance(message, m.ModelRequest) for part in message.parts}
    for is_response, run in groupby(pieces, key=lambda piece: isinstance(piece, m.ModelResponse)):
        parts = list(run)
        if is_response:
            yield from parts
        else:
            old = next((requests[id(part)] for part in parts if id(part) in requests), m.ModelRequest([]))
            yield old if old.parts == parts else replace(old, parts=parts)


def _read(pieces: list[Piece]) -> list[Json]:
    """A part that only records the framework's state stays or goes with the message before it."""
    read: list[Json] = []
    for piece in pieces:
        if fields := _fields(piece):
            read.append(bridge.carrying([piece], **fields))
        elif read:
            bridge.original(read[-1]).append(piece)
    return read


def _fields(piece: Piece) -> Json | None:
    match piece:
        case m.SystemPromptPart():
            return {"role": "system", "content": piece.content}
        case m.UserPromptPart():
            return {
                "role": "user",
                "content": _parts([piece.content] if isinstance(piece.content, str) else piece.content),
            }
        case m.RetryFeedbackPart():
            return {"role": "user", "content": piece.model_response()}
        case m.ToolReturnPart():
            parts = _parts([piece.model_response_str(wrap_if_error=False), *piece.files])
            return {"role": "tool", "content": parts, "tool_call_id": piece.tool_call_id, "tool_name": piece.tool_name}
        case m.ModelResponse():
            said = [part for part in piece.parts if not isinstance(part, m.ThinkingPart | m.ToolCallPart)]
            calls = [
                bridge.call(part, part.tool_call_id, part.tool_name, part.args_as_json_str())
                for part in piece.tool_calls
            ]
            return {
                "role": "assistant",
                "content": _parts(said),
                "tool_calls": calls,
                "reasoning": piece.thinking or "",
            }
    return None


def _parts(items: Sequence[object]) -> list[Json]:
    return [_part(item) for item in items]


def _part(item: object) -> Json:
    match item:
        case str(text) | m.TextPart(content=text) | m.TextContent(content=text):
            return bridge.text(item, text)
        case m.CachePoint():
            return bridge.text(item, "")
    return bridge.attachment(item)


def _rewritten(message: Json) -> list[Any]:
    old, *records = bridge.original(message) or [None]
    if message["role"] == "assistant":
        return [_response(message, old or m.ModelResponse([])), *records]
    content = bridge.content(message, str)
    if message["role"] != "tool":
        return [m.UserPromptPart(content), *records]
    if old is None or old.tool_kind:  # the framework's own tools have typed results, which text is not
        old = m.ToolReturnPart(message.get("tool_name", ""), "", message["tool_call_id"])
    return [replace(old, content=content), *records]


def _response(message: Json, old: m.ModelResponse) -> m.ModelResponse:
    thoughts = [part for part in old.parts if isinstance(part, m.ThinkingPart) and message.get("reasoning")]
    said = bridge.content(message, m.TextPart)
    if isinstance(said, str):
        said = [m.TextPart(said)] if said else []
    return replace(old, parts=[*thoughts, *said, *map(_rewritten_call, message.get("tool_calls", ()))])


def _rewritten_call(call: Json) -> m.ToolCallPart:
    """Without its item id, which OpenAI accepts only beside the reasoning that led to the call."""
    old = bridge.original(call) or m.ToolCallPart(call["function"]["name"], tool_call_id=call["id"])
    return replace(old, args=call["function"]["arguments"], id=None)
