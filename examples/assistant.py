"""A personal assistant with tools. It remembers you from one run to the next.

Usage: python examples/assistant.py MODEL
"""

import json
import sys
from datetime import datetime

from windowseat import Windowseat

shopping: list[str] = []


def tell_time() -> str:
    """Tells the current date and time."""
    return datetime.now().strftime("%A %d %B %Y, %H:%M")


def add_to_list(item: str) -> str:
    """Adds one item to the shopping list."""
    shopping.append(item)
    return f"The list holds: {', '.join(shopping)}."


def described(function):
    properties = {name: {"type": "string"} for name in function.__annotations__ if name != "return"}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {
        "type": "function",
        "function": {"name": function.__name__, "description": function.__doc__, "parameters": parameters},
    }


def result_of(call):
    try:
        content = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    except (KeyError, TypeError) as error:
        content = f"Error: {error!r}"
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


TOOLS = {function.__name__: function for function in (tell_time, add_to_list)}

with Windowseat(preset="assistant") as seat:
    tools = [described(function) for function in TOOLS.values()]
    session = seat.session(sys.argv[1], user="me", system="You are a brief personal assistant.", tools=tools)
    print("Say something. Ctrl-D leaves.")
    for line in filter(str.strip, sys.stdin):
        reply = session.say(line)
        while reply.tool_calls:
            reply = session.say(*map(result_of, reply.tool_calls))
        print(reply.text)
    print("Remembered:", [fact["text"] for fact in seat.memory("me").facts()])
