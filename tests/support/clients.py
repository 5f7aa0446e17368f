"""The official clients behind one shape: each takes a history in its own form, and gives the text and the calls."""

import json

import pytest

from support.chats import tool

LOOKUP = tool("lookup")["function"]


def by_ollama(proxy, model, history, stream, tools):
    offered = [tool("lookup")] if tools else None
    reply = proxy.ollama.chat(model, history, tools=offered, stream=stream, options={"num_predict": 60})
    messages = [chunk.message for chunk in (reply if stream else [reply])]
    calls = [call for message in messages for call in message.tool_calls or ()]
    history += [{"role": "assistant", "tool_calls": calls}, *({"role": "tool", "content": "High."} for _ in calls)]
    return "".join(m.content or "" for m in messages), [(c.function.name, c.function.arguments) for c in calls]


def by_chat_completions(proxy, model, history, stream, tools):
    ask = {"model": model, "messages": history, "max_tokens": 60} | ({"tools": [tool("lookup")]} if tools else {})
    if stream:
        with proxy.openai.chat.completions.stream(**ask) as events:
            list(events)
            message = events.current_completion_snapshot.choices[0].message
    else:
        message = proxy.openai.chat.completions.create(**ask).choices[0].message
    calls = message.tool_calls or ()
    history += [message, *({"role": "tool", "tool_call_id": call.id, "content": "High."} for call in calls)]
    return message.content, [(call.function.name, json.loads(call.function.arguments)) for call in calls]


def by_responses(proxy, model, history, stream, tools):
    ask = {"model": model, "input": history, "max_output_tokens": 60, "tools": [{"type": "function"} | LOOKUP] * tools}
    if stream:
        with proxy.openai.responses.stream(**ask) as events:
            *_, last = events
        response = last.response
    else:
        response = proxy.openai.responses.create(**ask)
    calls = [item for item in response.output if item.type == "function_call"]
    history += [
        *response.output,
        *({"type": "function_call_output", "call_id": c.call_id, "output": "High."} for c in calls),
    ]
    return response.output_text, [(call.name, json.loads(call.arguments)) for call in calls]


def by_anthropic(proxy, model, history, stream, tools):
    offered = [{"name": "lookup", "input_schema": LOOKUP["parameters"]}] * tools
    ask = {"model": model, "messages": history, "max_tokens": 60, "tools": offered}
    if stream:
        with proxy.anthropic.messages.stream(**ask) as events:
            blocks = events.get_final_message().content
    else:
        blocks = proxy.anthropic.messages.create(**ask).content
    calls = [block for block in blocks if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": "High."} for call in calls]
    history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    return "".join(block.text for block in blocks if block.type == "text"), [(call.name, call.input) for call in calls]


def every_client(test):
    clients = pytest.mark.parametrize("ask", [by_ollama, by_chat_completions, by_responses, by_anthropic])
    return clients(pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])(test))
