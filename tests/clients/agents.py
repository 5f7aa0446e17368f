"""The five coding agents: how each is installed, how it runs without a terminal, and what its tools take."""

from collections.abc import Callable
from dataclasses import dataclass, field

from clients.coder import ALL_PASS, Tools, with_tools, without_tools
from clients.programs import from_npm, from_pip
from clients.project import RUN_TESTS


@dataclass(frozen=True)
class Agent:
    package: str
    flags: list[str]  # the task follows them
    next_step: Callable
    variables: dict[str, str] = field(default_factory=dict)
    modules = 10  # three or four steps each

    def install(self, command, version):
        return from_npm(command, f"{self.package}@{version}")

    def asking(self, project):
        """The arguments, and what is typed."""
        return [*self.flags, project.task], ""


class Aider(Agent):
    modules = 15  # two steps each

    def install(self, command, version):
        return from_pip(command, f"{self.package}=={version}")

    def asking(self, project):
        return self.flags, "\n".join([project.task, *[f"/test {RUN_TESTS}"] * len(project.mended), ALL_PASS, ""])


def _lines(first, count):
    return {"offset": first, "limit": count} if first else {}


def _patch(path, old, new):
    return f"apply_patch <<'END'\n*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\nEND"


def _shell(command):
    return "exec_command", {"cmd": command, "yield_time_ms": 30_000}


CODEX = Tools(
    run=_shell,
    read=lambda path, first=0, count=0: _shell(f"sed -n {first},+{count}p {path}" if first else f"cat {path}"),
    edit=lambda path, old, new: _shell(_patch(path, old, new)),
    plan=lambda todos: ("update_plan", {"plan": [{"step": text, "status": status} for text, status in todos]}),
)
CLAUDE_CODE = Tools(
    run=lambda command: ("Bash", {"command": command}),
    read=lambda path, first=0, count=0: ("Read", {"file_path": path} | _lines(first, count)),
    edit=lambda path, old, new: ("Edit", {"file_path": path, "old_string": old, "new_string": new}),
    plan=lambda todos: (
        "TodoWrite",
        {"todos": [{"content": text, "status": status, "activeForm": "Repairing"} for text, status in todos]},
    ),
)
OPENCODE = Tools(
    run=lambda command: ("bash", {"command": command}),
    read=lambda path, first=0, count=0: ("read", {"filePath": path} | _lines(first, count)),
    edit=lambda path, old, new: ("edit", {"filePath": path, "oldString": old, "newString": new}),
    plan=lambda todos: (
        "todowrite",
        {"todos": [{"content": text, "status": status, "priority": "high"} for text, status in todos]},
    ),
)
PI = Tools(
    run=lambda command: ("bash", {"command": command}),
    read=lambda path, first=0, count=0: ("read", {"path": path} | _lines(first, count)),
    edit=lambda path, old, new: ("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]}),
)
AGENTS = {
    "codex": Agent(
        "@openai/codex",
        ["exec", "--sandbox", "workspace-write", "--config", "tools.update_plan.enabled=true"],
        with_tools(CODEX),
    ),
    "claude-code": Agent(
        "@anthropic-ai/claude-code",
        ["--allowedTools", "Bash,Edit,Read", "--print"],
        with_tools(CLAUDE_CODE),
        {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "CLAUDE_CODE_ENABLE_TASKS": "0"},
    ),
    # It would fetch the package that plugins are written against.
    "opencode": Agent("opencode-ai", ["run"], with_tools(OPENCODE), {"npm_config_offline": "true"}),
    "pi": Agent("@mariozechner/pi-coding-agent", ["--print"], with_tools(PI)),
    "aider": Aider("aider-chat", ["--yes-always", "--no-pretty", "--no-fancy-input"], without_tools),
}
