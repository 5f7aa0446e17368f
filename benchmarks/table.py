"""Runs the parts of a benchmark. Each writes its own table in docs/results.md, under a line that tells of its run."""

import argparse
import os
import platform
import re
import time
from datetime import date
from pathlib import Path

import httpx2
import lab
from rivals import NAMES
from stories import generate, read_locomo


def main(script, parts, columns=("", *NAMES)):
    """`parts` has a function for each heading. It takes the server, the stories and the flags, and yields rows."""
    parser = argparse.ArgumentParser()
    names = [part.__name__ for part in parts.values()]
    parser.add_argument("--only", choices=names, action="append", help="run this part, and leave the other tables")
    parser.add_argument("--locomo", type=Path, help="a LoCoMo file, in place of the generated chat")
    parser.add_argument("--size", choices=["135M", "360M", "1.7B"], default="360M", help="of the model that answers")
    parser.add_argument("--questions", type=int, default=24, help="how many it is asked, at most")
    parser.add_argument("--out", type=Path, default=lab.ROOT / "docs", help="the folder for the tables and the plot")
    args = parser.parse_args()
    stories = list(read_locomo(args.locomo)) if args.locomo else [generate(seed=1)]
    with lab.ollama() as server:
        version = httpx2.get(f"{server.url}/api/version").json()["version"]
        setup = f"Ollama {version}, {os.cpu_count()} cores of {platform.machine()}"
        if args.locomo:
            setup += ", `--locomo`"
        for heading, part in parts.items():
            if args.only and part.__name__ not in args.only:
                continue
            began = time.monotonic()
            rows = [row_of(columns), "|---" + "|---:" * (len(columns) - 1) + "|"]
            for cells in part(server, stories, args):
                rows.append(row_of(cells))
                print(rows[-1], flush=True)
            print(f"{part.__name__} took {time.monotonic() - began:.0f} s", flush=True)
            about = f"Written by `make bench-{script}` on {date.today()}: {setup}."
            write_section(args.out / "results.md", heading, "\n".join([about, "", *rows]))


def row_of(cells):
    return f"| {' | '.join(cells)} |"


def write_section(page, heading, body):
    """In the place of the old one, or else at the end."""
    section = f"## {heading}\n\n{body}"
    old = page.read_text("utf-8") if page.exists() else "# Results\n"
    new, found = re.subn(rf"(?ms)^## {re.escape(heading)}\n.*?(?=\n\n## |\n\Z)", lambda _: section, old)
    page.write_text(new if found else f"{old}\n{section}\n", "utf-8")
