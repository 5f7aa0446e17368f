"""What a writer model adds to the notes that need no model, and how much of its work the check drops.

The writer is SmolLM2-1.7B. The chats in agreements.toml are model-written and model-labelled.
"""

import logging
import re
import tempfile
import threading
import tomllib
from collections import Counter
from pathlib import Path

import lab

from windowseat import Windowseat

CHATS = tomllib.loads(Path(__file__).with_name("agreements.toml").read_text("utf-8"))["chats"]
FILLER = [{"role": "user", "content": "Hm."}, {"role": "assistant", "content": "Quite so. " * 30}] * 60
BLOCK = 8


class Tally(logging.Handler):
    def __init__(self):
        super().__init__()
        self.totals, self.written = Counter(), threading.Semaphore(0)

    def emit(self, record):
        if found := re.search(r"kept (\d+) items and dropped (\d+)", record.getMessage()):
            self.totals.update(kept=int(found[1]), dropped=int(found[2]))
        if "writer model" in record.getMessage():
            self.totals.update(calls=1, failed=not found)
            self.written.release()


def measure(upstream, model, writer, tally):
    found = Counter()
    with tempfile.TemporaryDirectory() as data:
        settings = {"data_dir": data, "window": 4096, "writer": writer, "embedder": "none", "warm_up": False}
        with Windowseat(upstream, **settings) as seat:
            for number, chat in enumerate(CHATS):
                who = f"user{number}"
                messages = [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(chat["turns"])]
                for end in range(BLOCK, len(messages) + 1, BLOCK):
                    seat.observe(seat.fit(model, messages[: end - 1], user=who).id, messages[end - 1])
                    if writer != "none":
                        assert tally.written.acquire(timeout=400), "the writer was not called"
                later = seat.fit(model, [*messages, *FILLER, FILLER[0]], user=who)
                notes = " ".join(note["text"] for note in later.report["notes"]).casefold()
                facts = " ".join(fact["text"] for fact in seat.memory(who).facts()).casefold()
                found["agreements"] += sum(key.casefold() in notes for key in chat["agreements"])
                found["personal facts"] += sum(key.casefold() in facts for key in chat["personal"])
                found["facts stored"] += len(seat.memory(who).facts())
                found["tokens of notes"] += later.report["tokens"]["notes"]
    return dict(found)


if __name__ == "__main__":
    tally = Tally()
    logging.getLogger("windowseat").addHandler(tally)
    logging.getLogger("windowseat").setLevel(logging.INFO)
    print("to find:", {name: sum(len(chat[name]) for chat in CHATS) for name in ("agreements", "personal")})
    with lab.ollama() as server:
        for writer in ("none", "chat"):
            print(f"writer = {writer}:", measure(server.url, lab.smol(server, "1.7B"), writer, tally), flush=True)
    print("the model's work:", dict(tally.totals))
