import re
import tomllib
from datetime import datetime
from pathlib import Path

import pytest
from typer.main import get_command

from support.real_ollama import MODEL
from support.surface import commands
from windowseat import Windowseat
from windowseat.cli import app
from windowseat.settings import Agent, Choices, Policy, Server, Settings

ROOT = Path(__file__).parent.parent
PAGES = sorted(str(page.relative_to(ROOT)) for pattern in ("*.md", "docs/*.md") for page in ROOT.glob(pattern))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(("page", "printed"), [("README.md", "Hello"), ("docs/library.md", "I live in Busan.")])
def test_the_examples_run(server, capsys, page, printed):
    for code in blocks(page, "python"):
        exec(code.replace("http://localhost:11434", server.url).replace("qwen3:4b", MODEL), {})
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize("page", ["README.md", "README.ko.md"])
def test_what_the_readme_says_in_one_chat_is_known_in_the_next(seat, prompter, clock, page):
    clock.now = datetime(2026, 5, 21, 12).timestamp()
    for line in re.findall(r'ollama run \S+ "(.*)"', "".join(blocks(page, "sh"))):
        seat.session(MODEL, user="me").say(line)
    assert prompter.prompt.startswith(blocks(page, "text")[0])


def test_the_prompt_on_its_page_is_a_real_one(seat, prompter, clock):
    def chat(month, day, exchanges):
        clock.now = datetime(2026, month, day, 12).timestamp()
        session = seat.session(MODEL, user="ana", system="You are a helpful assistant.")
        for said, reply in exchanges.items():
            prompter.script = [reply]
            session.say(said)

    march = {
        "I live in Busan.": "Noted. Any allergies?",
        "peanuts": "I will keep that in mind.",
        "Remember that my sister's name is Ines.": "I will.",
    }
    april = {
        "We moved to Seoul.": "Congratulations!",
        "Where can we eat noodles?": "Try Mapo Noodle House, by the river.",
    }
    review = "is a small place with a short menu. It gets loud after eight, and it takes no bookings for groups."
    today = {
        "Help me plan Saturday's dinner.": "Shall we book a table for six at seven?",
        "Yes, do that.": "Good.",
        "In this chat, never pick a place that needs a car.": "Understood.",
        **{f"What about restaurant number {n} in the guide?": f"Number {n} {review}" for n in range(1, 41)},
        "Which noodle house did you suggest?": "Mapo.",
    }
    chat(3, 2, march)
    chat(4, 18, april)
    chat(5, 21, today)

    *system, last_turn, question = blocks("docs/prompt.md", "text")
    assert prompter.prompt.startswith("\n".join(system))
    assert prompter.prompt.endswith(last_turn + question.rstrip())


def test_the_agents_example_works(prompter, tmp_path):
    (file := tmp_path / "agents.toml").write_text(blocks("docs/settings.md", "toml")[0].replace("qwen3:4b", MODEL))
    with Windowseat(prompter.url, config=file, window=2048) as seat:
        seat.session("clerk").say("Hi")
    assert prompter.prompt == "You keep my diary.\nHi"


def test_the_settings_page_lists_every_setting():
    first_cells = re.findall(r"^\| (`[\w`, ]+`) \|", (ROOT / "docs/settings.md").read_text("utf-8"), re.MULTILINE)
    assert {name for cell in first_cells for name in re.findall(r"`(\w+)`", cell)} == set(Settings.model_fields)


def test_the_sample_file_has_every_setting_and_changes_nothing():
    sample = (ROOT / "examples/windowseat.toml").read_text("utf-8")
    assert tomllib.loads(sample) == {}
    uncommented = re.sub(r"^#(?=\S)", "", sample, flags=re.MULTILINE)
    given = Settings(**(values := tomllib.loads(uncommented)))
    assert set(values) == set(Settings.model_fields)
    assert {name for table in values["upstreams"].values() for name in table} == set(Server.model_fields)
    assert {name for table in values["agents"].values() for name in table} >= {*Agent.model_fields} - {
        *Choices.model_fields
    }

    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    defaults |= {name: value for name, value in vars(Policy()).items() if name in defaults}
    examples = re.findall(r"^(\w+) = .* # for example$", uncommented, re.MULTILINE)
    assert {name for name in values if getattr(given, name) != defaults[name]} == {*examples, "agents", "upstreams"}


def test_the_fleet_example_routes_its_agent(prompter, tmp_path):
    example = blocks("docs/upstreams.md", "toml")[0].replace("http://localhost:11434", prompter.url)
    (file := tmp_path / "fleet.toml").write_text(example.replace("qwen3:4b", MODEL))
    with Windowseat(config=file, window=2048) as seat:
        assert seat.session("mira").say("Hi").text == "Aye."


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_command_exists(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text("utf-8")):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
    offered = set(commands("windowseat", get_command(app)))
    for line in re.findall(r"\bwindowseat [a-z].*", "".join(blocks(page, "sh"))):
        words = line.removeprefix("windowseat ").split()
        command = " ".join(["windowseat", *words[: 1 + (words[0] in ("memory", "keys"))]])
        assert {command, *(f"{command} {word}" for word in words if word.startswith("--"))} <= offered
