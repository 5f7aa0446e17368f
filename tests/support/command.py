"""The `windowseat` command, in a process of its own."""

import os
import subprocess
from contextlib import suppress
from tempfile import TemporaryFile

from support.processes import WINDOWSEAT

Process = subprocess.Popen  # conftest.py puts a quicker one in its place; benchmarks measure this one


def run(*argv, stdin=b"", **env):
    env = os.environ | {"COLUMNS": "120", "PYTHONUTF8": "1"} | env
    reading, writing = os.pipe()
    with TemporaryFile() as out, TemporaryFile() as err:
        with os.fdopen(reading, "rb") as pipe:
            process = Process([WINDOWSEAT, *map(str, argv)], stdin=pipe, stdout=out, stderr=err, env=env)
        with suppress(BrokenPipeError), os.fdopen(writing, "wb") as pipe:
            pipe.write(stdin)
        status = process.wait()
        printed, complaints = (file.seek(0) or file.read().decode() for file in (out, err))
    assert "Traceback" not in complaints, complaints
    return status, printed, complaints
