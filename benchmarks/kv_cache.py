"""The KV cache that sizing predicts, beside what Ollama and llama-server allocate. Fails if one is 10% off."""

import sys

import httpx2
import lab

from support.llama_server import allocated_cache
from support.miniatures import FOR_LLAMA_SERVER, METADATA, miniature_metadata, write_miniature
from support.real_ollama import MODEL, download_weights, real_ollama
from windowseat.backends.sizing import MIB, OllamaSettings, find_host, read_shape

WINDOWS, MINIATURE_WINDOWS = (2048, 4096, 8192), (2048, 8192, 32768)
SERVERS = [
    {},
    {"flash_attention": 1, "kv_cache_type": "q8_0", "num_parallel": 2},
    {"flash_attention": 1, "kv_cache_type": "q4_0"},
]


def error_of(name, window, predicted, allocated):
    error = predicted / allocated - 1
    print(f"{name:12} {window:6} {predicted / MIB:8.1f} MiB {allocated / MIB:8.1f} MiB {error:+7.1%}", flush=True)
    return abs(error)


def on_llama_server(folder, architecture, slots, cache_type):
    shape = read_shape(miniature_metadata(architecture, "llama-server") | {"general.architecture": architecture}, 0)
    weights = write_miniature(folder, architecture, "llama-server")
    slots = 1 if architecture in ("qwen35", "lfm2") else slots  # Ollama gives these no more
    for window in MINIATURE_WINDOWS:
        predicted = shape.cost(window, OllamaSettings(slots=slots, cache_type=cache_type)).cache
        yield error_of(architecture, window, predicted, allocated_cache(weights, window, slots, cache_type))


def compare(server, name, windows):
    shown = httpx2.post(f"{server.url}/api/show", json={"model": name, "verbose": True}, timeout=60).json()
    shape, tuning = read_shape(shown["model_info"], weights=0), find_host(server.url, "ollama").tuning
    for window in windows:
        yield error_of(name, window, shape.cost(window, tuning).cache, server.allocated_cache(name, window))


errors = []
with lab.folder() as folder:
    for slots, cache_type in ((1, "f16"), (2, "q8_0"), (1, "q4_0")):
        print(f"\nllama-server, {cache_type}, slots: {slots}\nmodel        window    predicted    allocated   error")
        for architecture in FOR_LLAMA_SERVER:
            errors += on_llama_server(folder, architecture, slots, cache_type)
    for settings in SERVERS:
        with real_ollama(folder, models=folder / "models", **settings) as server:
            if settings is SERVERS[0]:
                server.create("smol-360m", download_weights("360M"))
                for architecture in METADATA:
                    server.create(architecture, write_miniature(folder, architecture))
            print(f"\n{settings or 'Default settings'}\nmodel        window    predicted    allocated   error")
            for name in (MODEL, "smol-360m", *METADATA):
                errors += compare(server, name, MINIATURE_WINDOWS if name in METADATA else WINDOWS)
print(f"\nThe largest of {len(errors)} errors is {max(errors):.1%}.")
sys.exit(max(errors) > 0.1)
