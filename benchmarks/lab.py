"""The tests' real servers, for benchmarks. Import this first."""

import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

TYPING_SECONDS = 6
ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))
for name in [name for name in os.environ if name.startswith("WINDOWSEAT_")]:
    del os.environ[name]
os.environ["WINDOWSEAT_CONFIG"] = os.devnull


@contextmanager
def folder():
    with tempfile.TemporaryDirectory() as path:
        yield Path(path)


@contextmanager
def ollama(**settings):
    from support.real_ollama import real_ollama

    with folder() as path, real_ollama(path, all_cores=True, **settings) as server:
        yield server


def smol(server, size, trained=None):
    """SmolLM2 in one of its sizes. With `trained`, Ollama lets it have a larger window than it can use well."""
    import httpx2

    from support.real_ollama import download_weights

    name = f"smol-{size.lower()}-{trained or 8192}"
    if httpx2.post(f"{server.url}/api/show", json={"model": name}).is_error:
        with folder() as path:
            shutil.copytree(download_weights(size), path, dirs_exist_ok=True)
            config = json.loads((path / "config.json").read_text()) | {"max_position_embeddings": trained or 8192}
            (path / "config.json").write_text(json.dumps(config))
            server.create(name, path)
    return name


def let_user_type():
    """The pause between two turns. It ends early once the servers are idle, since the rest would change nothing."""
    deadline = time.monotonic() + TYPING_SECONDS
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    while time.monotonic() < deadline:
        before = cpu_seconds(processes)
        time.sleep(0.1)
        if cpu_seconds(processes) - before < 0.015:  # the clock ticks each 10 ms
            return


def cpu_seconds(processes):
    seconds = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            seconds += times.user + times.system
    return seconds


def await_encoder(seat, model):
    from support.processes import eventually

    ask = [{"role": "user", "content": "Where is the key?"}]
    eventually(lambda: "embedding" not in str(seat.fit(model, ask, user="nobody").report["warnings"]), 900)


def await_vectors(data):
    """Until every stored message has been embedded."""
    from support.processes import eventually
    from support.stores import Backing

    embedded = "SELECT 1 FROM vectors v WHERE v.scope = m.scope AND v.link = m.link"
    missing = f"SELECT 1 FROM messages m WHERE text != '' AND NOT EXISTS ({embedded})"
    eventually(lambda: time.sleep(1) or not Backing(data).sql(f"{missing} LIMIT 1"), 3600)
