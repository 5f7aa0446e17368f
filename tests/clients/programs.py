"""Installs real programs at pinned versions, each in a folder of its own in the tests' cache."""

import os
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from filelock import FileLock

from support.processes import CACHE, program


def from_npm(command, package, *flags):
    """`from_npm("codex", "@openai/codex@0.177.3")` is the path of that command. Run it in `environment()`."""

    def install(folder):
        argv = ["npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--no-package-lock", *flags, package]
        subprocess.run(argv, env=os.environ | {"PATH": _path()}, check=True)

    return _installed(package, install) / "node_modules" / ".bin" / command


def from_pip(command, requirement, *more, without=()):
    """The same from PyPI. `more` are further arguments of `pip install`, and `without` names dependencies to skip."""

    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        pip = [folder / "bin" / "python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, requirement, *more, *["--no-deps"] * bool(without)], check=True)
        if without:
            site = map(str, folder.glob("lib/*/site-packages"))
            [package] = distributions(name=requirement.partition("==")[0], path=list(site))
            needs = [need for need in package.requires if re.match(r"[\w.-]+", need)[0] not in without]
            subprocess.run([*pip, "--no-warn-conflicts", *needs, *more], check=True)

    return _installed(requirement, install) / "bin" / command


def environment(home, **variables):
    """All that a program gets: an empty home folder, and none of the developer's settings or keys."""
    home.mkdir(parents=True, exist_ok=True)
    return {"HOME": str(home), "PATH": _path(), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"} | variables


def _path():
    return os.pathsep.join([str(Path(program("node", "nodejs=22")).parent), os.environ["PATH"]])


def _installed(pin, install):
    folder = CACHE / "clients" / re.sub(r"[^\w.]+", "-", pin).strip("-")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (done := folder / "installed").exists():
            install(folder)
            done.touch()
    return folder
