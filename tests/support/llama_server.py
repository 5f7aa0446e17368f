"""A real llama-server, and the tokenizer that comes with it."""

import json
import re
import subprocess
from contextlib import contextmanager

import httpx2

from support.processes import eventually, free_port, listening, program
from support.vocabularies import SAMPLES, trained_on, write_tiny_model

PACKAGE = "llama.cpp=9222=cpu*"


@contextmanager
def llama_server(weights, *flags):
    """Its address, once the model is loaded. Its log lies beside the weights."""
    port = free_port()
    argv = [program("llama-server", PACKAGE), "-m", weights, "--port", port, "-t", 1, "--no-warmup", *flags]
    with listening(list(map(str, argv)), port, weights.with_suffix(".log")) as (process, url), httpx2.Client() as http:
        eventually(lambda: process.poll() is not None or http.get(f"{url}/health").is_success)
        yield url


def write_babbler(folder):
    """A model that loads at once and says "a" until its limit."""
    fields = trained_on(SAMPLES["English"]) | {"tokenizer.ggml.pre": "llama-bpe"}
    return write_tiny_model(folder / "babbler.gguf", "llama", fields, says="a")


def allocated_cache(weights, window, slots=1, cache_type="f16"):
    """Starts it as Ollama does, and reads from the log how many bytes its caches took."""
    flags = ["-c", window * slots, "-np", slots, "-b", 512, "-ub", 512, "--flash-attn", "auto", "--fit", "off"]
    with llama_server(weights, *flags, "--cache-type-k", cache_type, "--cache-type-v", cache_type, "-lv", 4):
        log = weights.with_suffix(".log").read_text("utf-8", "replace")
    return sum(float(size) * 2**20 for size in re.findall(r"(?:KV|RS) buffer size = +([\d.]+) MiB", log))


def token_ids(weights, text):
    argv = [program("llama-tokenize", PACKAGE), "-m", weights, "--stdin", "--ids", "--no-escape", "--log-disable"]
    return json.loads(subprocess.run(argv, input=text.encode(), capture_output=True, check=True).stdout)
