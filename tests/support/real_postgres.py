"""A real PostgreSQL that also has pgvector, which a store of format 1 used."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg

from support.processes import CACHE, eventually, free_port, program

AS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0  # PostgreSQL refuses that, so it then runs as nobody
OWNER = {"user": "nobody", "cwd": "/"} if AS_ROOT else {}


class RealPostgres:
    def __init__(self, folder):
        home = Path(tempfile.gettempdir()) / "windowseat-tests" if AS_ROOT else CACHE
        # One that is already installed seldom has pgvector.
        self._binary = Path(program("postgres", "postgresql=18", "pgvector", home=home, installed_first=False))
        self._data, self._port, self._numbers = folder / "data", free_port(), count()
        initdb = [self._binary.with_name("initdb"), "--no-sync", "-U", "seat", "-E", "UTF8", "--locale=C", self._data]
        subprocess.run(initdb, check=True, capture_output=True, **OWNER)

    def url(self, name):
        return f"postgresql://seat:hunter2@127.0.0.1:{self._port}/{name}"

    def new_database(self):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'store{next(self._numbers)}')}")
        return self.url(name)

    def start(self):
        def answers():
            with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
                return True

        argv = [self._binary, "-D", self._data, "-p", str(self._port), "-h", "127.0.0.1", "-k", "", "-F"]
        self._process = subprocess.Popen(argv, stderr=subprocess.DEVNULL, **OWNER)
        eventually(answers)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(30)


@contextmanager
def real_postgres():
    with tempfile.TemporaryDirectory() as folder:
        if AS_ROOT:
            shutil.chown(folder, "nobody")
        server = RealPostgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
