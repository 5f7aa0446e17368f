"""`windowseat` as a fork of a process that has done the imports, which take most of a short command's time."""

import multiprocessing
import os
import subprocess
import sys
import time
from multiprocessing import reduction
from multiprocessing.context import ForkServerProcess

multiprocessing.set_forkserver_preload(["pytest", "psycopg", "uvicorn", "windowseat.cli.serve", "windowseat.cli.chat"])


class Fork(ForkServerProcess):
    """Takes the place of a `subprocess.Popen`, with files for its streams."""

    def __init__(self, argv, stdin, stdout, stderr, env):
        super().__init__(target=_main, args=(argv, [_Passed(file) for file in (stdin, stdout, stderr)], dict(env)))
        self.daemon = True
        self.start()

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        if self.exitcode is None:
            raise subprocess.TimeoutExpired("windowseat", timeout)
        return self.exitcode


class _Passed:
    """A file's descriptor, on its way to the fork."""

    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return _detach, (reduction.DupFd(self.file.fileno()),)


def _detach(passed):
    return passed.detach()


def _main(argv, streams, env):
    from windowseat.cli import app

    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    sys.argv, sys.stdin = argv, os.fdopen(0, encoding="utf-8")
    app()
