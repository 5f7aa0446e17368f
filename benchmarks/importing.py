"""Imports a generated ChatGPT export of 200 MB, and at once asks a proxy that was already running about it."""

import json
import random
import resource
import subprocess
import time

import lab
from stories import chatter

from support.chats import user
from support.exports import WHEN, chatgpt
from support.processes import WINDOWSEAT
from support.prompter import serving
from support.proxy import running_proxy
from support.stand_ins import StandIn

rng = random.Random(0)
with lab.folder() as folder, serving(StandIn()) as model:
    with (export := folder / "conversations.json").open("w") as file:
        file.write("[" + json.dumps(chatgpt([("user", "The periwinkle sail is torn.")])))
        while file.tell() < 200e6:
            lines = [line for _ in range(10) for line in (("user", chatter(rng, 4)), ("assistant", chatter(rng, 45)))]
            file.write("," + json.dumps(chatgpt(lines, WHEN + file.tell() // 100)))
        file.write("]")
    with running_proxy(folder, model.url, window=4096, embedder="none") as proxy:
        began = time.perf_counter()
        subprocess.run([WINDOWSEAT, "import", export, "--user", "me", "--data-dir", proxy.data], check=True)
        ended, peak = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
        proxy.chat([user("Which sail is torn?")], "/u/me").raise_for_status()
        print(f"{ended - began:.0f} s and {peak:.0f} MB. The first request took {time.perf_counter() - ended:.1f} s.")
    assert "periwinkle" in model.prompt
