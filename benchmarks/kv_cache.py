"""The KV cache that sizing predicts, beside what a real Ollama's log says it allocated. Fails if one is 10% off."""

import sys

import httpx2
import lab

from support.miniatures import METADATA, write_miniature
from support.real_ollama import MODEL, download_weights, real_ollama
from windowseat.backends.sizing import MIB, find_host, read_shape

WINDOWS, MINIATURE_WINDOWS = (2048, 4096, 8192), (2048, 8192, 32768)
SERVERS = [
    {},
    {"flash_attention": 1, "kv_cache_type": "q8_0", "num_parallel": 2},
    {"flash_attention": 1, "kv_cache_type": "q4_0"},
]


def compare(server, name, windows):
    shown = httpx2.post(f"{server.url}/api/show", json={"model": name, "verbose": True}, timeout=60).json()
    shape, tuning = read_shape(shown["model_info"], weights=0), find_host(server.url).tuning
    for window in windows:
        predicted, allocated = shape.cost(window, tuning).cache, server.allocated_cache(name, window)
        error = predicted / allocated - 1
        print(f"{name:12} {window:6} {predicted / MIB:8.1f} MiB {allocated / MIB:8.1f} MiB {error:+7.1%}", flush=True)
        yield abs(error)


errors = []
with lab.folder() as folder:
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
