"""The real coding agents, set up by their recipes, on a real folder."""

import subprocess

import pytest

from clients.agents import AGENTS
from clients.coder import Coder
from clients.programs import environment
from clients.project import make_project
from support.prompter import serving
from support.real_ollama import MODEL
from windowseat.cli.recipes import RECIPES


@pytest.fixture
def run_agent(tmp_path, dead_end):
    """Gives what the agent printed."""
    variables, refused = dead_end

    def run(name, url, window, project):
        agent, recipe, home = AGENTS[name], RECIPES[name], tmp_path / "home"
        setup = recipe.setup(url, MODEL, window)
        for path, text in setup.files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)
        (command, *flags), (arguments, typed) = setup.command, agent.asking(project)
        argv = [agent.install(command, recipe.version), *flags, *arguments]
        env = environment(home, **setup.variables, **agent.variables, **variables)
        ran = subprocess.run(
            argv, cwd=project.folder, env=env, input=typed, capture_output=True, text=True, timeout=900
        )
        assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr[-2000:]
        assert not refused, "it called something other than the proxy"
        return ran.stdout

    return run


@pytest.mark.parametrize("name", RECIPES)
def test_a_long_task_gets_done_in_the_least_window(name, run_agent, start_proxy, tmp_path):
    window, project = RECIPES[name].least_window, make_project(tmp_path / "project", AGENTS[name].modules)
    with serving(Coder(AGENTS[name].next_step)) as model:
        proxy = start_proxy(model.url, window=window, preset="agent")
        printed = run_agent(name, f"{proxy.url}/u/me", window, project)
    assert not model.lost
    assert project.modules == project.mended
    assert all(path in model.replies[-1] for path in project.mended) and model.replies[-1] in printed
    assert len(model.replies) >= 30
    assert max(map(model.count, model.chats)) <= window
    stored = proxy.http.get("/u/me/windowseat/memory/export").text
    assert len(stored) > 4 * window  # characters: the history was far longer than any prompt
