"""`windowseat service`: writes what systemd or launchd needs to run the proxy in Ollama's place."""

import os
import plistlib
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_config_path

from windowseat.cli.options import Flags
from windowseat.cli.serve import asks_for_keys, check_upstreams, is_own_address
from windowseat.errors import InvalidRequest
from windowseat.settings import DEFAULT_FILE, Settings, load_settings, named_file
from windowseat.store import Store

OLLAMAS_PORT = 11434
BEHIND = "127.0.0.1:11436"  # not 11435, where a client that was set up for Windowseat would get past it
MANAGERS = {"linux": "systemd", "darwin": "launchd"}
OLLAMA_DROP_IN = "/etc/systemd/system/ollama.service.d"
OLLAMA_IN_APP = "/Applications/Ollama.app/Contents/Resources/ollama"
SERVE = (sys.executable, "-P", "-m", "windowseat", "serve")  # -P: no file in the home folder passes for a module

UNIT = """\
[Unit]
Description=Windowseat, in front of the model server

[Service]
ExecStart={command}
{environment}
Restart=on-failure
RestartSec=5

[Install]
WantedBy=default.target
"""


@dataclass(frozen=True)
class Step:
    """Something that is left for the user to do."""

    words: str
    commands: tuple[str, ...] = ()


def run(flags: Flags, manager: str | None, folder: Path | None) -> None:
    manager = manager or MANAGERS.get(sys.platform)
    if not manager:
        raise InvalidRequest("This system has neither systemd nor launchd. To write for another, pass --manager.")
    flags = _in_ollamas_place(flags)
    settings = load_settings(**flags)
    check_upstreams(settings)
    with closing(Store(settings.store)) as store:
        has_keys = asks_for_keys(settings, store)
    moves_ollama = any(server.url == f"http://{BEHIND}" for server in settings.servers.values())
    write = _for_systemd if manager == "systemd" else _for_launchd
    steps = write(folder, _environment(flags, settings), moves_ollama)
    steps.append(Step("Check it. The status should be ok.", (f"curl {settings.url}/windowseat/health",)))
    for number, step in enumerate(steps, 1):
        print(f"\n{number}. {step.words}", *step.commands, sep="\n     ")
    for note in _notes(flags, settings, has_keys):
        print(f"\n{note}")


def _in_ollamas_place(flags: Flags) -> Flags:
    """Takes Ollama's port and moves Ollama, as far as the user has not chosen otherwise."""
    if "port" not in load_settings(**flags).model_fields_set:
        flags = flags | {"port": OLLAMAS_PORT}
    settings = load_settings(**flags)
    is_in_the_way = settings.port == OLLAMAS_PORT and is_own_address(settings, settings.upstream)
    return {"upstream": BEHIND} | flags if is_in_the_way and not settings.upstreams else flags


def _environment(flags: Flags, settings: Settings) -> dict[str, str]:
    """A service has neither this shell's variables nor its folder. No password may stand in a command line."""
    keys = {server.key_env for server in settings.servers.values()}
    variables = {name: value for name, value in os.environ.items() if name.startswith("WINDOWSEAT_") or name in keys}
    variables |= {f"WINDOWSEAT_{name.upper()}": str(value) for name, value in flags.items()}
    if file := named_file(flags.get("config")):
        variables["WINDOWSEAT_CONFIG"] = str(file.absolute())
    if "WINDOWSEAT_DATA_DIR" in variables or not settings.data_dir.is_absolute():
        variables["WINDOWSEAT_DATA_DIR"] = str(settings.data_dir.absolute())
    return variables | {name: os.environ[name] for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME") if name in os.environ}


def _notes(flags: Flags, settings: Settings, has_keys: bool) -> Iterator[str]:
    if "upstream" in flags and settings.port == OLLAMAS_PORT:
        file = named_file(flags.get("config")) or DEFAULT_FILE
        yield f'So that `windowseat chat` and `doctor` find the server, put upstream = "{flags["upstream"]}" in {file}.'
    if has_keys:
        yield "Each request needs a key, which Ollama's own command line cannot send."
    elif not settings.user:
        yield "Nothing is remembered of a client that names no user. To change that, run this again with --user NAME."
    if settings.is_loopback:
        yield "Only this machine can reach it. For your home network, run this again with --host 0.0.0.0."


def _for_systemd(folder: Path | None, environment: dict[str, str], moves_ollama: bool) -> list[Step]:
    """A user's service, so that it shares its settings and its store with that user's other commands."""
    lines = (f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items())
    unit = UNIT.format(command=" ".join(map(_quoted, SERVE)), environment="\n".join(lines))
    file = _write((folder or user_config_path("systemd") / "user") / "windowseat.service", unit.encode())
    move = (
        f"sudo mkdir -p {OLLAMA_DROP_IN}",
        f"printf '[Service]\\nEnvironment=OLLAMA_HOST={BEHIND}\\n' | sudo tee {OLLAMA_DROP_IN}/windowseat.conf",
        "sudo systemctl daemon-reload && sudo systemctl restart ollama",
    )
    start = (
        f"systemctl --user enable {shlex.quote(str(file)) if folder else 'windowseat'}",
        "systemctl --user restart windowseat",
        'sudo loginctl enable-linger "$USER"',
    )
    steps = [Step(f"Move Ollama to {BEHIND}.", move)] if moves_ollama else []
    return [
        *steps,
        Step("Start Windowseat, now and at every boot. `journalctl --user -u windowseat` has its log.", start),
    ]


def _quoted(word: str) -> str:
    """As systemd.syntax(7) has it."""
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"}
    return '"' + "".join(escapes.get(character, character) for character in word) + '"'


def _for_launchd(folder: Path | None, environment: dict[str, str], moves_ollama: bool) -> list[Step]:
    """Ollama gets a job of its own. `launchctl setenv` would move the `ollama` command too, and end at a restart."""
    folder = folder or Path.home() / "Library" / "LaunchAgents"
    steps = []
    if moves_ollama:
        own = {name: value for name, value in os.environ.items() if name.startswith("OLLAMA_")}
        argv = (shutil.which("ollama") or OLLAMA_IN_APP, "serve")
        start = _write_job(folder, "windowseat.ollama", argv, own | {"OLLAMA_HOST": BEHIND})
        words = "Quit Ollama's app and take it out of Login Items, or run `brew services stop ollama`."
        steps.append(Step(f"{words} Then start it on {BEHIND}.", start))
    start = _write_job(folder, "windowseat", SERVE, environment)
    return [*steps, Step("Start Windowseat, now and at every login. Its log is in ~/Library/Logs.", start)]


def _write_job(folder: Path, label: str, argv: tuple[str, ...], environment: dict[str, str]) -> tuple[str, ...]:
    """Returns the commands that start it, in place of an earlier one."""
    log = str(Path.home() / "Library" / "Logs" / f"{label}.log")
    job = {
        "Label": label,
        "ProgramArguments": argv,
        "EnvironmentVariables": environment,
        "RunAtLoad": True,
        "KeepAlive": True,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    file = _write(folder / f"{label}.plist", plistlib.dumps(job))
    return f"launchctl bootout gui/$UID/{label} 2>/dev/null", f"launchctl bootstrap gui/$UID {shlex.quote(str(file))}"


def _write(file: Path, content: bytes) -> Path:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        file.chmod(0o600)  # it may hold a key, or a database's password
        file.write_bytes(content)
    except OSError as error:
        raise InvalidRequest(f"Cannot write {file}: {error.strerror}. Choose another place with --folder.") from None
    print(f"Wrote {file}")
    return file.absolute()
