import re
from pathlib import Path

import pytest

from support.real_ollama import MODEL
from windowseat import Windowseat
from windowseat.settings import Settings

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(("page", "printed"), [("README.md", "Hello"), ("docs/library.md", "I live in Busan.")])
def test_the_examples_run(server, capsys, page, printed):
    for code in blocks(page, "python"):
        exec(code.replace("http://localhost:11434", server.url).replace("qwen3:4b", MODEL), {})
    assert printed in capsys.readouterr().out


def test_the_agents_example_works(prompter, tmp_path):
    (file := tmp_path / "agents.toml").write_text(blocks("docs/settings.md", "toml")[0].replace("qwen3:4b", MODEL))
    with Windowseat(prompter.url, config=file, window=2048) as seat:
        seat.session("clerk").say("Hi")
    assert prompter.prompt == "You keep my diary.\nHi"


def test_the_settings_page_lists_every_setting():
    first_cells = re.findall(r"^\| (`[\w`, ]+`) \|", (ROOT / "docs/settings.md").read_text("utf-8"), re.MULTILINE)
    assert {name for cell in first_cells for name in re.findall(r"`(\w+)`", cell)} == set(Settings.model_fields)
