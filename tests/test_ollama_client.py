"""Ollama's own command line, through the proxy, before a real Ollama."""

import json
import os
import re
import subprocess
from hashlib import sha256
from pathlib import Path

import pexpect
import pytest
from starlette.responses import JSONResponse, Response

from support.chats import on_disk
from support.prompter import serving
from support.real_ollama import MODEL, VERSION, download_weights

SIGN_IN = "http://127.0.0.1/connect?key=abc"


@pytest.fixture
def client(server, tmp_path):
    def ollama(url, *words, stdin=""):
        env = {"OLLAMA_HOST": url, "HOME": str(tmp_path), "PATH": str(tmp_path)}  # so it finds no browser to open
        ran = subprocess.run([server.binary, *map(str, words)], env=env, input=stdin, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr[-300:]
        return ran.stdout

    return ollama


def test_it_shows_what_ollama_shows(client, live, server):
    assert VERSION in client(live.url, "--version")
    assert f"{MODEL}:latest" in client(live.url, "list")
    for flags in ([], ["--verbose"], ["--template"]):
        shown, direct = (client(url, "show", MODEL, *flags) for url in (live.url, server.url))
        assert sorted(shown.split()) == sorted(direct.split())  # Ollama gives the parameters in any order


def test_a_prompt_on_the_command_line_is_remembered_unless_it_is_temporary(client, live, terse):
    url = f"{live.url}/u/shell"
    assert client(url, "run", terse, "I am allergic to quinces.").strip()
    assert client(url, "run", terse, "--verbose", stdin="I live in Tromsø.").strip()
    assert client(url, "run", f"{terse}+temporary", "I have shingles.").strip()
    assert client(f"{url}/temporary", "run", terse, "I have shingles.").strip()
    response = live.http.post("/u/shell/api/generate", json={"model": terse, "prompt": "Hi", "stream": False})
    assert {entry["text"] for entry in live.report(response, "/u/shell")["memory"]} >= {"I am allergic to quinces."}
    assert response.json()["context"]  # with which a client goes on
    assert b"Troms" in on_disk(live.data) and b"shingles" not in on_disk(live.data)


def test_the_interactive_chat(client, live, server, terse, tmp_path):
    env = os.environ | {"OLLAMA_HOST": f"{live.url}/u/typist", "HOME": str(tmp_path)}
    terminal = pexpect.spawn(server.binary, ["run", terse], env=env, encoding="utf-8", timeout=120)

    def type_(line):
        terminal.send(f"{line}\r")
        terminal.expect("\n")
        terminal.expect("Send a message")
        assert "error" not in terminal.before.lower()
        return terminal.before

    terminal.expect("Send a message")
    type_("I am allergic to celery.")
    type_("/set system You are a pirate.")
    type_("I live in Ghent.")
    assert "architecture" in type_("/show info")
    assert "Created new model" in type_("/save typed")
    type_("/load typed")
    terminal.send("/bye\r")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    client(live.url, "rm", "typed")
    assert re.search("celery.*Ghent", live.http.get("/u/typist/windowseat/memory/export").text)


def test_it_manages_models(client, live, tmp_path):
    (modelfile := tmp_path / "Modelfile").write_text(f"FROM {MODEL}\nPARAMETER num_predict 2")
    client(live.url, "create", "made", "-f", modelfile)
    client(live.url, "cp", "made", "copied")
    client(live.url, "run", "copied", "Hi")
    assert re.search(r"(made|copied|smol|terse):latest .* 2048", client(live.url, "ps"))
    client(live.url, "stop", "copied")
    client(live.url, "rm", "made", "copied")
    assert "copied" not in client(live.url, "list")


def test_it_takes_agents_and_the_models_of_other_servers(client, start_proxy, server, stand_in):
    other = stand_in()
    upstreams, agents = {"other": {"url": other.url}}, {"mira": {"model": MODEL}, "clerk": {"model": "big"}}
    proxy = start_proxy(server.url, upstreams=upstreams, agents=agents, window=2048)
    listed = client(proxy.url, "list")
    assert re.search(r"^mira +\w{12} +\d+ MB", listed, re.MULTILINE) and "\nbig " in listed
    assert "llama" in client(proxy.url, "show", "mira")
    for name in ("big", "clerk"):
        assert "completion" in client(proxy.url, "show", name)
        assert client(proxy.url, "run", name, f"Hello, {name}.").strip() and f"Hello, {name}." in other.prompt
        client(proxy.url, "stop", name)


def test_it_embeds(client, live, embedding_model):
    assert len(json.loads(client(live.url, "run", embedding_model, "Hello"))) == 384


def test_a_file_is_uploaded_whether_or_not_ollama_has_it(live, server):
    blob = os.urandom(20_000_000)
    route = f"/api/blobs/sha256:{sha256(blob).hexdigest()}"
    try:
        assert [live.http.post(route, content=blob).status_code for _ in range(2)] == [201, 200]
    finally:
        Path(server.weights_file()).with_name(f"sha256-{sha256(blob).hexdigest()}").unlink()


@pytest.mark.slow
def test_it_uploads_weights(client, live, tmp_path):
    (modelfile := tmp_path / "Modelfile").write_text(f"FROM {Path(download_weights())}")
    client(live.url, "create", "uploaded", "-f", modelfile)
    assert "llama" in client(live.url, "show", "uploaded")
    client(live.url, "rm", "uploaded")


class SignedOut:
    """Answers as Ollama's server does before `ollama signin`."""

    async def handle(self, request):
        if request.url.path in ("/", "/api/signout"):
            return Response()
        return JSONResponse({"error": "unauthorized", "signin_url": SIGN_IN}, 401)


def test_it_signs_in_and_out(client, start_proxy):
    with serving(SignedOut()) as upstream:
        proxy = start_proxy(upstream.url, upstream_kind="ollama")
        assert SIGN_IN in client(proxy.url, "signin")
        assert "signed out" in client(proxy.url, "signout")
