"""An agent that reads far more than its window holds, with its own client and `fit` before each call.

Usage: python examples/agent_loop.py MODEL, after `pip install ollama`
"""

import sys

import ollama

from windowseat import fit

PAGES, MOST_STEPS = 30, 60
NUMBER = {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]}
READ = {"type": "function", "function": {"name": "read_log", "description": "Reads one page.", "parameters": NUMBER}}


def read_log(page):
    lines = [f"{page:02}:{minute:02} pump running, pressure normal" for minute in range(40)]
    lines[20] = "ERROR: valve VLV-2291 is stuck" if str(page) == "3" else lines[20]
    return "\n".join(lines)


messages = [{"role": "user", "content": f"Read pages 1 to {PAGES} of the log, then tell me what failed."}]
for _ in range(MOST_STEPS):
    fitted = fit(messages, window=4096, tools=[READ])
    print("{original} tokens fitted into {prompt}".format_map(fitted.report["tokens"]))
    reply = ollama.chat(sys.argv[1], fitted.messages, tools=fitted.tools, options=fitted.options).message
    messages.append(reply)
    if not reply.tool_calls:
        break
    messages += [{"role": "tool", "content": read_log(c.function.arguments.get("page", 1))} for c in reply.tool_calls]
print(reply.content)
