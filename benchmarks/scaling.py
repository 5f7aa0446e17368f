"""How the time of `fit()` grows with the history. Every run gets new text, so no cache helps it."""

import random
import statistics
import time

from windowseat import fit

WORDS = "the tide rope berth keel mast we decided never remind me to pier 14 paint oak by Friday is a of and".split()
SIZES, RUNS = (2_000, 20_000), 5


def seconds(size, seed):
    rng = random.Random(f"{size} {seed}")
    texts = (". ".join(" ".join(rng.choices(WORDS, k=9)) for _ in range(2)) for _ in range(size + 1))
    chat = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    start = time.process_time()
    fit(chat, window=4096)
    return time.process_time() - start


small, large = (statistics.median(seconds(size, seed) for seed in range(RUNS)) for size in SIZES)
print(f"{SIZES[0]:,} messages: {small:.2f} s, {SIZES[1]:,} messages: {large:.2f} s, ratio {large / small:.1f}")
