"""How to point each coding agent at the proxy. `make test-clients` runs the real programs with just these settings.

Each tells the agent the true window, and keeps it from calling anything but the proxy. Where it can, it also
keeps the agent from summarising its history, which fitting does for less and without losing the task.
"""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field

KEY = "unused"  # any will do, until the proxy has keys


@dataclass(frozen=True)
class Setup:
    """The files, by their paths in the home folder, and the command with its variables."""

    command: list[str]
    files: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        files = [f"# ~/{path}\n{text}" for path, text in self.files.items()]
        variables = [f"{name}={shlex.quote(value)} \\\n" for name, value in self.variables.items()]
        return "\n\n".join([*files, f"# In your project's folder\n{''.join(variables)}{shlex.join(self.command)}"])


@dataclass(frozen=True)
class Recipe:
    """One agent, at the version that was run."""

    title: str
    version: str
    least_window: int
    setup: Callable[[str, str, int], Setup]  # from the proxy's URL, the model and its window


def _codex(url: str, model: str, window: int) -> Setup:
    config = f"""\
model = {_json(model)}
model_provider = "windowseat"
model_context_window = {window}
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.windowseat]
name = "Windowseat"
base_url = {_json(f"{url}/v1")}
http_headers.Authorization = "Bearer {KEY}\""""
    return Setup(["codex"], {".codex/config.toml": config})


def _claude_code(url: str, model: str, window: int) -> Setup:
    variables = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_AUTH_TOKEN": KEY,
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(window),
        "CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE": "100000000",  # else it refuses to send to so small a window
        "DISABLE_COMPACT": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    return Setup(["claude", "--model", model], variables=variables)


def _opencode(url: str, model: str, window: int) -> Setup:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {model: {"limit": {"context": window, "output": window // 4}}},
    }
    config = {"model": f"windowseat/{model}", "provider": {"windowseat": provider}}
    rest = {"compaction": {"auto": False, "prune": False}, "autoupdate": False, "share": "disabled"}
    return Setup(
        ["opencode"], {".config/opencode/opencode.json": _json(config | rest)}, {"OPENCODE_DISABLE_MODELS_FETCH": "1"}
    )


def _pi(url: str, model: str, window: int) -> Setup:
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY}
    models = [{"id": model, "contextWindow": window, "maxTokens": window // 4}]
    files = {
        ".pi/agent/models.json": _json({"providers": {"windowseat": provider | {"models": models}}}),
        ".pi/agent/settings.json": _json({"compaction": {"enabled": False}}),
    }
    return Setup(["pi", "--offline", "--provider", "windowseat", "--model", model], files)


def _aider(url: str, model: str, window: int) -> Setup:
    name = f"openai/{model}"
    config = f"""\
model: {_json(name)}
openai-api-base: {_json(f"{url}/v1")}
openai-api-key: {KEY}
edit-format: diff
max-chat-history-tokens: 1000000
analytics-disable: true
check-update: false
show-release-notes: false"""
    limits = {"max_input_tokens": window, "litellm_provider": "openai", "mode": "chat"}
    files = {".aider.conf.yml": config, ".aider.model.metadata.json": _json({name: limits})}
    return Setup(["aider"], files, {"LITELLM_LOCAL_MODEL_COST_MAP": "True"})


def _json(value: object) -> str:
    """A JSON string is also one of TOML and of YAML."""
    return json.dumps(value, indent=2, ensure_ascii=False)


RECIPES = {
    "codex": Recipe("Codex", "0.177.3", 12_288, _codex),
    "claude-code": Recipe("Claude Code", "2.1.358", 10_240, _claude_code),
    "opencode": Recipe("opencode", "1.19.5", 6144, _opencode),
    "pi": Recipe("pi", "0.73.1", 4096, _pi),
    "aider": Recipe("aider", "0.86.2", 12_288, _aider),
}
