"""Runs the parts of a comparison, and writes their rows under one heading of docs/results.md."""

import argparse
import os
import platform
import re
from pathlib import Path

import httpx2
import lab
from rivals import NAMES
from stories import generate, read_locomo


def main(heading, script, *parts):
    """Each part takes the server, the stories and the flags, and yields rows."""
    parts = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", choices=parts, action="append", help="print the rows of this part, and write no file")
    parser.add_argument("--locomo", type=Path, help="a LoCoMo file, in place of the generated chat")
    parser.add_argument("--size", choices=["135M", "360M", "1.7B"], default="360M", help="of the model that answers")
    parser.add_argument("--questions", type=int, default=24, help="how many it is asked, at most")
    parser.add_argument("--out", type=Path, default=lab.ROOT / "docs", help="the folder for the table and the plot")
    args = parser.parse_args()
    stories = list(read_locomo(args.locomo)) if args.locomo else [generate(seed=1)]
    rows = []
    with lab.ollama() as server:
        version = httpx2.get(f"{server.url}/api/version").json()["version"]
        for row in (row for name in args.only or parts for row in parts[name](server, stories, args)):
            rows.append(f"| {' | '.join(row)} |")
            print(rows[-1], flush=True)
    if args.only:  # the heading tells of one run, so all the rows under it come from that run
        return
    machine, data = f"{os.cpu_count()} cores of {platform.machine()}", "LoCoMo" if args.locomo else "generated chats"
    about = f"Written by `make bench-{script}`: Ollama {version}, {machine}, {data}."
    section = "\n".join([f"## {heading}\n", f"{about}\n", f"| | {' | '.join(NAMES)} |", "|---|---:|---:|---:|", *rows])
    page = args.out / "results.md"
    old = page.read_text("utf-8") if page.exists() else "# Results\n"
    new, found = re.subn(rf"(?ms)^## {heading}\n.*?(?=\n\n## |\n\Z)", lambda _: section, old)
    page.write_text(new if found else f"{old}\n{section}\n", "utf-8")
