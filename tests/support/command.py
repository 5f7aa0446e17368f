import os
import subprocess

from support.processes import WINDOWSEAT


def run(*argv, stdin=b"", **env):
    env = os.environ | {"COLUMNS": "120", "PYTHONUTF8": "1"} | env
    done = subprocess.run([WINDOWSEAT, *map(str, argv)], input=stdin, capture_output=True, env=env)
    assert b"Traceback" not in done.stderr
    return done.returncode, done.stdout.decode(), done.stderr.decode()
