"""Taking Ollama's place."""

import plistlib
import re
import shlex
import shutil
import subprocess

import httpx2
import pytest
from starlette.responses import Response

from support.chats import on_disk, user
from support.command import run
from support.processes import free_port, listening, unavailable
from support.prompter import serving
from support.real_ollama import MODEL

DEFAULTS = {"WINDOWSEAT_UPSTREAM": ""}  # nothing is started with these


def read_unit(file):
    """Its command and its variables."""
    lines = [line.replace("%%", "%").partition("=") for line in file.read_text("utf-8").splitlines()]
    (argv,) = (shlex.split(value) for key, _, value in lines if key == "ExecStart")
    return argv, dict(shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment")


def test_by_default_it_takes_ollamas_port_and_moves_ollama(tmp_path):
    code, out, _ = run("service", "--manager", "systemd", "--user", "me", XDG_CONFIG_HOME=str(tmp_path), **DEFAULTS)
    _, env = read_unit(tmp_path / "systemd/user/windowseat.service")
    assert (code, env["WINDOWSEAT_PORT"], env["WINDOWSEAT_UPSTREAM"]) == (0, "11434", "127.0.0.1:11436")
    assert re.search("OLLAMA_HOST=127.0.0.1:11436.*restart ollama.*restart windowseat.*linger", out, re.DOTALL)


def test_systemd_accepts_the_unit_and_its_command_serves(tmp_path, prompter):
    port, data = free_port(), tmp_path / '100% "my" $data\\'
    flags = ["--port", port, "--upstream", prompter.url, "--user", "me", "--data-dir", data, "--no-warm-up"]
    code, out, _ = run("service", "--manager", "systemd", "--folder", tmp_path, "--window", 2048, *flags)
    unit = tmp_path / "windowseat.service"
    assert code == 0 and "Move Ollama" not in out and unit.stat().st_mode & 0o077 == 0
    argv, env = read_unit(unit)
    with listening(argv, port, tmp_path / "log", env) as (_, url):
        httpx2.post(f"{url}/api/chat", json={"model": MODEL, "messages": [user("I live in Ghent.")]}, timeout=60)
    assert b"Ghent" in on_disk(data)
    analyze = shutil.which("systemd-analyze") or unavailable("This test needs systemd-analyze.")
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, verified.stderr) == (0, "")


def test_launchd_gets_a_job_for_each(tmp_path):
    code, out, _ = run("service", "--manager", "launchd", HOME=str(tmp_path), OLLAMA_KEEP_ALIVE="-1", **DEFAULTS)
    files = [tmp_path / f"Library/LaunchAgents/{label}.plist" for label in ("windowseat", "windowseat.ollama")]
    ours, ollamas = (plistlib.loads(file.read_bytes())["EnvironmentVariables"] for file in files)
    assert code == 0 and all(f"bootstrap gui/$UID {file}" in out for file in files)
    assert ours["WINDOWSEAT_UPSTREAM"] == ollamas["OLLAMA_HOST"] and ollamas["OLLAMA_KEEP_ALIVE"] == "-1"
    assert "--user NAME" in out


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--host", "0.0.0.0"], "Make a key first"), (["--upstream", "localhost:11434"], "itself")]
)
def test_no_service_is_written_that_could_not_start(tmp_path, flags, cause):
    code, _, err = run("service", "--manager", "systemd", "--folder", tmp_path, "--data-dir", tmp_path, *flags)
    assert code == 2 and cause in err and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("host", "upstream"), [("127.0.0.1", "localhost"), ("0.0.0.0", "127.0.0.1"), ("localhost", "0.0.0.0")]
)
def test_a_proxy_whose_upstream_is_itself_does_not_start(host, upstream):
    port = free_port()
    code, _, err = run("serve", "--host", host, "--port", port, "--upstream", f"{upstream}:{port}/v1")
    assert code == 2 and "Windowseat itself" in err


class Forwarder:
    def __init__(self, port):
        self.target = f"http://127.0.0.1:{port}"

    async def handle(self, request):
        async with httpx2.AsyncClient(base_url=self.target, timeout=30) as http:
            sent = {"headers": request.headers.raw, "content": await request.body()}
            answer = await http.request(request.method, request.url.path, **sent)
        return Response(answer.content, answer.status_code)


def test_a_way_back_through_another_server_is_named(start_proxy):
    port = free_port()
    with serving(Forwarder(port)) as forwarder:
        response = start_proxy(forwarder.url, port=port).chat([user("Hi")])
    assert response.status_code == 508 and "leads back to Windowseat itself" in response.text
