import json
import tomllib
from pathlib import Path

import pytest

from support.command import run
from support.processes import free_port
from support.real_ollama import MODEL
from windowseat.cli.recipes import RECIPES


def findings(*flags):
    status, out, _ = run("doctor", *flags, "--json")
    return status, json.loads(out)


def test_it_shows_each_models_window_its_cost_and_the_room_that_is_left(server, tmp_path):
    (prompt := tmp_path / "persona.txt").write_text("You are Bosun. " * 20, "utf-16")
    status, found = findings(MODEL, "--upstream", server.url, "--system-file", prompt)
    (model,) = found["upstreams"][0]["models"]
    assert (status, model["window"], model["server_window"], model["counting"]) == (0, 3072, 3072, "vocabulary")
    assert model["memory"]["cache"] == 3072 * 30 * 3 * 128 * 2  # layers, heads, key and value, bytes
    assert 100 < model["room"]["system"] < 160 and sum(model["room"].values()) == 3072
    assert any("OLLAMA_CONTEXT_LENGTH" in problem["problem"] for problem in found["problems"])
    assert found["hardware"]["ram"]["free"] > 0


def test_a_system_prompt_that_cannot_fit_is_an_error_with_a_remedy(server, tmp_path):
    (prompt := tmp_path / "persona.txt").write_text("You are Bosun. " * 900)
    status, out, _ = run("doctor", MODEL, "--upstream", server.url, "--system-file", prompt)
    assert status == 1 and "every request would be refused" in out and "give it tiers" in out


def test_a_server_that_is_down_is_an_error_with_a_remedy():
    status, found = findings("--upstream", f"127.0.0.1:{free_port()}")
    assert status == 1 and "ollama serve" in found["problems"][0]["remedy"]


def test_it_prints_an_agents_settings_with_the_true_window(prompter):
    flags = "--upstream", prompter.url, "--window", 100_000  # more than the model was trained for
    status, out, _ = run("doctor", "--recipe", "pi", *flags, WINDOWSEAT_PORT="4321")
    assert status == 0 and out == f"{RECIPES['pi'].setup('http://localhost:4321', f'{MODEL}:latest', 8192)}\n"
    status, out, complaint = run("doctor", MODEL, "--recipe", "codex", "--json", *flags[:3], 2048)
    assert tomllib.loads(json.loads(out)["files"][".codex/config.toml"])["model_context_window"] == 2048
    assert status == 1 and f"needs a window of {RECIPES['codex'].least_window}" in complaint


def test_a_recipe_needs_a_known_agent_and_a_server():
    assert "The recipes are: codex" in run("doctor", "--recipe", "emacs")[2]
    assert "ollama serve" in run("doctor", "--recipe", "pi")[2]


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_the_docs_give_each_recipe_as_it_is_run(recipe):
    page = (Path(__file__).parents[1] / "docs" / "clients.md").read_text("utf-8")
    assert f"```text\n{recipe.setup('http://localhost:11435', 'qwen3:4b', 16_384)}\n```" in page
    assert f"| {recipe.title} {recipe.version} | {recipe.least_window:,} |" in page
