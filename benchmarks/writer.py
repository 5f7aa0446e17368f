"""What a writer model adds to the facts that are found without one.

The writer is SmolLM2-1.7B. The chats in writer.toml are model-written and model-labelled.
"""

import asyncio
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import lab

from windowseat import AsyncWindowseat

CHATS = tomllib.loads(Path(__file__).with_name("writer.toml").read_text("utf-8"))["chats"]
EVERY = 8  # messages


async def measure(upstream, model, writer):
    found = Counter()
    with tempfile.TemporaryDirectory() as data:
        settings = {"data_dir": data, "window": 4096, "writer": writer, "embedder": "none", "warm_up": False}
        async with AsyncWindowseat(upstream, **settings) as seat:
            for number, chat in enumerate(CHATS):
                who = f"user{number}"
                messages = [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(chat["turns"])]
                for end in range(EVERY, len(messages) + 1, EVERY):
                    fitted = await seat.fit(model, messages[: end - 1], user=who)
                    await seat.observe(fitted.id, messages[end - 1])
                    await seat._engine.housekeeping.idle.finished()
                facts = [fact["text"].casefold() for fact in await seat.memory(who).facts()]
                found["personal facts"] += sum(key.casefold() in " ".join(facts) for key in chat["personal"])
                found["facts stored"] += len(facts)
    return dict(found)


if __name__ == "__main__":
    print("personal facts to find:", sum(len(chat["personal"]) for chat in CHATS))
    with lab.ollama() as server:
        for writer in ("none", "chat"):
            print(f"writer = {writer}:", asyncio.run(measure(server.url, lab.smol(server, "1.7B"), writer)), flush=True)
