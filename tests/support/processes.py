"""Starts real servers on free loopback ports."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

CACHE = user_cache_path("windowseat-tests", appauthor=False, ensure_exists=True)
WINDOWSEAT = str(Path(sys.executable).with_name("windowseat"))


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name, *packages, home=CACHE, installed_first=True):
    """From the PATH, or else from conda-forge."""
    prefix = home / packages[0].partition("=")[0]
    ours = os.pathsep.join([str(prefix / "bin"), str(prefix / "Library" / "bin")])
    if installed_first and (installed := shutil.which(name)):
        return installed
    with FileLock(CACHE / "install.lock"):
        if not shutil.which(name, path=ours) and shutil.which("micromamba"):
            subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages])
    found = shutil.which(name, path=ours) or shutil.which(name)
    return found or unavailable(f"This test needs {name} or micromamba on the PATH.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


@contextmanager
def listening(argv, port, log, env=None, start=subprocess.Popen, seconds=30):
    def answers():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as out, Path(os.devnull).open() as nothing:
        process = start(argv, stdin=nothing, stdout=out, stderr=out, env=os.environ | (env or {}))
    try:
        eventually(answers, seconds)
        yield process, f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait(30)
