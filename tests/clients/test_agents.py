"""The real coding agents, set up by their recipes, on a real folder."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from clients.agents import AGENTS, CLAUDE_CODE, CODEX, OPENCODE
from clients.coder import Coder, Lost
from clients.programs import environment
from clients.project import make_project
from support.prompter import serving
from support.real_ollama import MODEL
from windowseat.cli.recipes import KEY, RECIPES
from windowseat.store import Store
from windowseat.store.keys import create_key

MCP_PAGE = Path(__file__).parents[2] / "docs" / "mcp.md"
WANTED = f"crate {450 * 7919}"


@pytest.fixture
def set_up(tmp_path, dead_end):
    """Follows a recipe in an empty home folder. Gives a function that runs the agent, and returns what it printed."""
    variables, refused = dead_end

    def set_up(name, url, window, folder, key=KEY):
        agent, recipe, home = AGENTS[name], RECIPES[name], tmp_path / "home"
        setup = recipe.setup(url, MODEL, window)
        for path, text in setup.files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text.replace(KEY, key))
        own = {variable: value.replace(KEY, key) for variable, value in setup.variables.items()}
        program = agent.install(setup.command[0], recipe.version)
        env = environment(home, **own, **agent.variables, **variables)

        def run(arguments, typed="", flags=setup.command[1:]):
            argv = [program, *flags, *arguments]
            ran = subprocess.run(argv, cwd=folder, env=env, input=typed, capture_output=True, text=True, timeout=900)
            assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr[-2000:]
            assert not refused, "it called something other than the proxy"
            return ran.stdout + ran.stderr

        return run

    return set_up


@pytest.mark.parametrize("has_key", [False, True], ids=["least window", "twice that, as a user with a key"])
@pytest.mark.parametrize("name", RECIPES)
def test_a_long_task_gets_done(name, has_key, set_up, start_proxy, tmp_path):
    agent, window = AGENTS[name], RECIPES[name].least_window * (1 + has_key)
    project = make_project(tmp_path / "project", agent.modules)
    with serving(Coder(agent.next_step)) as model:
        proxy = start_proxy(model.url, window=window)
        key = create_key(Store(proxy.data / "memory.sqlite"), "me", "user") if has_key else KEY
        printed = set_up(name, proxy.url, window, project.folder, key)(*agent.asking(project))
    assert not model.lost and "Refused" not in proxy.log.read_text()
    assert project.modules == project.mended
    assert all(path in model.replies[-1] for path in project.mended) and model.replies[-1] in printed
    assert "pending" not in str([reply for reply in model.replies if "Repair" in str(reply)][-1:])
    assert len(model.replies) >= 30
    newest = model.chats[0] | {"messages": [chat["messages"][-1] for chat in model.chats]}
    assert max(map(model.count, model.chats)) <= window < model.count(newest)


@pytest.mark.parametrize(
    ("name", "arguments", "shown"),
    [
        ("codex", ["exec", "--skip-git-repo-check", "Hi"], '"model_context_window":19000'),  # it keeps 5% back
        ("claude-code", ["--output-format", "json", "--print", "Hi"], '"contextWindow":20000'),
        ("opencode", ["models", "windowseat", "--verbose"], '"context": 20000'),
        ("pi", ["--list-models"], " 20K "),
        ("aider", ["--no-git", "--message", "/tokens"], "20,000 tokens max"),
    ],
    ids=RECIPES,
)
def test_the_agent_knows_its_window(name, arguments, shown, set_up, start_proxy, tmp_path):
    with serving(Coder(lambda _: "Aye.")) as model:
        printed = set_up(name, start_proxy(model.url, window=20_000).url, 20_000, tmp_path)(arguments)
    assert shown in printed + "".join(log.read_text() for log in tmp_path.glob("home/.codex/sessions/**/*.jsonl"))


@pytest.mark.parametrize(
    ("name", "tools", "flags"),
    [
        ("codex", CODEX, []),
        ("claude-code", CLAUDE_CODE, ["--allowedTools", "mcp__windowseat"]),
        ("opencode", OPENCODE, []),
    ],
    ids=["codex", "claude-code", "opencode"],
)
def test_the_agent_reads_a_shortened_result_over_mcp(name, tools, flags, set_up, start_proxy, tmp_path):
    def next_step(prompt):
        if not prompt.last_call:
            return tools.run("python3 manifest.py") if prompt.tools else "A title"
        if prompt.last_call[0].endswith("read_result"):
            return prompt.last_result
        reader = next((tool for tool in prompt.tools if tool.endswith("read_result")), None)
        if not (reader and (mark := re.search(r"as ([0-9a-f]{12})]", prompt.last_result))):
            raise Lost("the tool read_result, or the result's id")
        return reader, {"id": mark[1], "first_line": 440, "last_line": 460}

    window, project = RECIPES[name].least_window, make_project(tmp_path / "project", 1)
    (project.folder / "manifest.py").write_text("for n in range(1, 650): print('crate', n * 7919)")
    with serving(Coder(next_step)) as model:
        url = start_proxy(model.url, window=window).url
        run = set_up(name, f"{url}/u/me", 100_000, project.folder)  # or Codex would summarise the result away
        command = RECIPES[name].setup(url, MODEL, window).command[0]
        (documented,) = re.findall(rf"^{command} (mcp add .+)", MCP_PAGE.read_text(), re.MULTILINE)
        run(shlex.split(documented.replace("http://localhost:11435", url)), flags=[])
        run([*flags, *AGENTS[name].asking(project)[0]])
    assert not model.lost and WANTED in model.replies[-1]
