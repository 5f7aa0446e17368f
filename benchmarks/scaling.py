"""How the time of `fit()` grows with the history. Every run gets new text, so no cache helps it."""

import random
import statistics
import time

from windowseat import fit

WORDS = "the tide rope berth keel mast we decided never remind me to pier 14 paint oak by Friday is a of and".split()
REPEATED = [
    *'.*"<{[ a1가\n',
    "<recalled>\n",
    "<think>",
    "<a>",
    "<ab>",
    "```",
    '{"a":',
    "Do:\n- a\n",
    "a and I ",
    "Dr. ",
    "From: a\n",
]
SIZES, RUNS = (2_000, 20_000), 3


def chat(texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def agent_loop(texts):
    messages = chat(texts[:1])
    for text in texts[1::2]:
        call = {"function": {"name": "read", "arguments": {"page": len(messages)}}}
        messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": f"{text}\n" * 8}]
    return messages


def seconds(shape, size, seed):
    rng = random.Random(f"{shape.__name__} {size} {seed}")
    messages = shape([". ".join(" ".join(rng.choices(WORDS, k=9)) for _ in range(2)) for _ in range(size + 1)])
    start = time.process_time()
    fit(messages, window=4096)
    return time.process_time() - start


for shape in (chat, agent_loop):
    runs = [[seconds(shape, size, seed) for size in SIZES] for seed in range(RUNS)]  # in turns, as machines drift
    small, large = map(statistics.median, zip(*runs, strict=True))
    print(
        f"{shape.__name__}: {SIZES[0]:,} messages {small:.2f} s, {SIZES[1]:,} {large:.2f} s, ratio {large / small:.1f}"
    )


def seconds_of_repeating(piece, times):
    messages = chat([piece * times, "Aye.", *["The tide is out."] * 999])
    start = time.process_time()
    fit(messages, window=2048)
    return time.process_time() - start


ratios = {piece: seconds_of_repeating(piece, 40_000) / seconds_of_repeating(piece, 4_000) for piece in REPEATED}
worst = max(ratios, key=ratios.get)
print(f"one message that repeats a piece, ten times as long: at worst {ratios[worst]:.1f}, for {worst!r}")
