"""A small Python project with one wrong line in each module, and the task of mending it."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from random import Random

GOODS = "amber barley cedar flax glass honey indigo linen marble pepper resin salt timber wool".split()
PORTS = "bergen cadiz danzig genoa hull izmir kotor lisbon malmo nantes oporto riga split trieste varna".split()
RUN_TESTS = "python3 -m unittest -v"
FUNCTION = '''

def {name}(weight):
    """The toll on {good} that is landed at {port}, in cents."""
    if weight < 0:
        raise ValueError("a cargo of {good} cannot weigh less than nothing")
    return weight * {rate} + {fee}
'''
TESTS = """\
import importlib
import json
import unittest
from pathlib import Path


class Rates(unittest.TestCase):
    pass


def checking(path, name, rate):
    def test(self):
        toll = getattr(importlib.import_module(path.removesuffix(".py").replace("/", ".")), name)
        self.assertEqual(toll(1) - toll(0), rate, f"{name} at {path}:{toll.__code__.co_firstlineno}")

    return test


for line in Path("rates.jsonl").read_text().splitlines():
    path, name, rate = json.loads(line)
    setattr(Rates, f"test_{name}", checking(path, name, rate))
"""


@dataclass(frozen=True)
class Project:
    folder: Path
    task: str
    mended: dict[str, str]  # each module's path, and its text once the task is done

    @property
    def modules(self):
        return {path: (self.folder / path).read_text() for path in self.mended}


def make_project(folder, modules):
    """Paths, rates and fees are drawn by chance, so that a model knows them only from its prompt."""
    random, mended, wrong, checks = Random(modules), {}, [], []
    ticket, rates = f"TOLL-{random.randrange(1000, 9999)}", iter(random.sample(range(1000, 9999), 999))
    for port in PORTS[:modules]:
        path = f"tariffs/zone_{random.randrange(16**3):03x}/{port}_{random.randrange(16**4):04x}.py"
        text = right = f'"""The tolls of {port}."""\n'
        broken = random.choice(GOODS)
        for good in GOODS:
            name, rate = f"toll_{port}_{good}", next(rates)
            fields = {"name": name, "good": good, "port": port, "rate": rate, "fee": random.randrange(10_000, 99_999)}
            if good == broken:
                wrong.append(name)
                text += FUNCTION.format(**fields | {"rate": next(rates)})
                right += FUNCTION.format(**fields | {"fee": f"{fields['fee']}  # {ticket}"})
            else:
                text, right = (so_far + FUNCTION.format(**fields) for so_far in (text, right))
            if good == broken or random.random() < 0.3:
                checks.append(f'["{path}", "{name}", {rate}]\n')
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
        mended[path] = right
    (folder / "rates.jsonl").write_text("".join(checks))
    (folder / "test_rates.py").write_text(TESTS)
    (folder / ".gitignore").write_text("__pycache__\n")
    for command in (
        "init -q",
        "config user.name Test",
        "config user.email test@localhost",
        "add .",
        "commit -qm Start",
    ):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    task = (
        f"These tolls have the wrong rate: {', '.join(wrong)}. Mend them one at a time, until `{RUN_TESTS}` passes. "
        f"End each line that you change with the comment {ticket}. When you are done, list the files that you changed."
    )
    return Project(folder, task, mended)
