"""Kinds of model, and versions of Ollama, that differ from the one that runs here."""

import asyncio
import hashlib
import json
import os
import re
import subprocess
import time
from contextlib import aclosing
from types import SimpleNamespace

import httpx2
import pytest
from starlette.responses import JSONResponse, Response
from tokenizers import Tokenizer, models

from support.chats import small_talk, user
from support.llama_server import write_babbler
from support.machines import machine
from support.miniatures import write_miniature, write_safetensors
from support.prompter import serving
from support.vocabularies import SAMPLES, trained_on, write_tiny_model
from windowseat import Windowseat
from windowseat.backends import ollama, ollama_store
from windowseat.backends.fleet import Fleet
from windowseat.backends.sizing import Host, OllamaSettings, find_store
from windowseat.conversation import ChatRequest, Message, Prompt, arrange
from windowseat.errors import PromptRefused
from windowseat.settings import Settings

TURNS = "{{ range .Messages }}[{{ .Role }}]{{ .Content }}{{ end }}[assistant]"


class Relay:
    """Passes requests on to a real Ollama, apart from the routes in `answers`, and edits what it says."""

    def __init__(self, ollama_url):
        self.ollama_url, self.answers, self.edits = ollama_url, {}, {}

    async def handle(self, request):
        if answer := self.answers.get(request.url.path):
            return answer
        async with httpx2.AsyncClient(base_url=self.ollama_url, timeout=300) as real:
            answer = await real.request(request.method, request.url.path, content=await request.body())
        text = answer.text
        for old, new in self.edits.items():
            text = text.replace(old, new)
        return Response(text, answer.status_code, media_type=answer.headers.get("content-type"))


@pytest.fixture
def relay(server):
    with serving(Relay(server.url)) as relay:
        yield relay


@pytest.fixture
def import_safetensors(server, tmp_path):
    """Ollama imports and shows such a model on any machine, though only MLX runs it."""
    name = f"on-mlx-{os.getpid()}"

    def create(folder):
        (modelfile := tmp_path / "Modelfile").write_text(f"FROM {folder}", "utf-8")
        env = os.environ | {"OLLAMA_HOST": server.url, "OLLAMA_MODELS": str(find_store(server.url))}
        argv = [server.binary, "create", name, "-f", modelfile, "--experimental"]
        subprocess.run(argv, env=env, check=True, capture_output=True)
        return name

    yield create
    httpx2.request("DELETE", f"{server.url}/api/delete", json={"model": name})


def with_model(url, name, use):
    async def run():
        async with aclosing(Fleet(Settings(upstream=url))) as fleet:
            return await use(await (await fleet.locate(name))[0].model(name))

    return asyncio.run(run())


async def rewinds(model):
    return model.rewinds


def create_tiny(server, folder, name, template, bos="<bos>"):
    fields = trained_on(SAMPLES["English"]) | {"tokenizer.ggml.pre": "llama-bpe", "tokenizer.ggml.add_bos_token": True}
    fields["tokenizer.ggml.tokens"][-2] = bos
    return server.create(name, write_tiny_model(folder / "tiny.gguf", "llama", fields), template)


@pytest.mark.parametrize(("bos", "renderer", "dropped"), [("<bos>", "", 1), ("<|go|>", "lfm2", 1), ("<|go|>", "", 0)])
def test_a_bos_that_the_template_writes_counts_as_each_version_reads_it(
    server, relay, tmp_path, bos, renderer, dropped
):
    model = create_tiny(server, tmp_path, "tiny-bos", bos + TURNS, bos)
    with Windowseat(server.url, window=2048, data_dir=tmp_path) as seat:
        old = seat.chat(model, [user("Hi")], options={"num_predict": 1}).report
    assert old["tokens"]["prompt"] == old["reply"]["prompt_tokens"]  # Ollama 0.24 does read it twice
    relay.answers["/api/version"] = JSONResponse({"version": "0.33.0"})
    relay.edits['"model_info"'] = f'"renderer": "{renderer}", "model_info"'
    with Windowseat(relay.url, window=2048, data_dir=tmp_path) as seat:
        assert seat.fit(model, [user("Hi")]).report["tokens"]["prompt"] == old["tokens"]["prompt"] - dropped


def test_a_date_in_the_template_is_not_frozen(server, relay, tmp_path, monkeypatch):
    dated = "{{ if not .System }}[system]Today is DATE.{{ end }}" + TURNS
    model, clock = create_tiny(server, tmp_path, "tiny-dated", dated), SimpleNamespace(monotonic=time.monotonic)
    monkeypatch.setattr(ollama, "time", clock)
    midnight = 20_000 * 86_400 - 345 * 60  # in Kathmandu
    with Windowseat(relay.url, window=2048, data_dir=tmp_path) as seat:
        for now, date in ((midnight - 1, "Monday"), (midnight, "Tuesday")):
            clock.time, relay.edits["DATE"] = lambda now=now: now, date
            assert (
                seat.fit(model, [*small_talk(100), user("Hi")]).messages[0]["content"].startswith(f"Today is {date}.")
            )


@pytest.mark.parametrize(("architecture", "expected"), [("qwen3", True), ("lfm2", False), ("gemma3", False)])
def test_only_full_attention_rewinds(server, tmp_path, architecture, expected):
    model = server.create("rewinding", write_miniature(tmp_path, architecture, "llama-server"))
    assert with_model(server.url, model, rewinds) == expected


@pytest.mark.parametrize(
    ("architecture", "attending", "cached_layers", "can_rewind"),
    [("qwen3", range(4), 4, True), ("qwen3_5", [3], 1, False), ("gemma3", range(4), None, False)],
)
def test_a_safetensors_model_is_sized_from_its_tensors(
    server, import_safetensors, tmp_path, architecture, attending, cached_layers, can_rewind
):
    name = import_safetensors(write_safetensors(tmp_path, architecture, attending))

    async def look(model):
        host = Host(machine(24), OllamaSettings(slots=4, cache_type="q4_0"))
        return model.rewinds, await model.window.forecast(None, host)

    is_rewound, forecast = with_model(server.url, name, look)
    assert is_rewound == can_rewind
    if cached_layers:
        assert (forecast.window, forecast.source) == (65536, "hardware")
        assert forecast.cost.cache == 65536 * cached_layers * 2 * 128 * 2  # key and value, their width, bytes
    else:
        assert (forecast.window, forecast.source, forecast.cost) == (32768, "server", None)


def test_a_safetensors_models_vocabulary_is_read_from_the_store(server, relay, import_safetensors, tmp_path):
    folder, tokenizer = (
        write_safetensors(tmp_path, "qwen3", [0]),
        Tokenizer(models.BPE({"a": 0, "aa": 1}, [("a", "a")])),
    )
    tokenizer.add_special_tokens(["<|go|>"])
    tokenizer.enable_truncation(2)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"add_bos_token": true}')

    async def count(model):
        return model.vocabulary and model.vocabulary.count_prompt("<|go|>aaaaaaa")

    name = import_safetensors(folder)
    assert with_model(server.url, name, count) == 1 + 1 + 4
    assert with_model(relay.url, name, count) is None  # as through a tunnel


def test_a_vocabulary_is_found_through_a_list_of_manifests(tmp_path, monkeypatch):
    def blob(content):
        digest = hashlib.sha256(content.encode()).hexdigest()
        (tmp_path / "blobs" / f"sha256-{digest}").write_text(content)
        return {"digest": f"sha256:{digest}"}

    (tmp_path / "blobs").mkdir()
    tokenizer = blob(Tokenizer(models.BPE({"a": 0, "aa": 1}, [("a", "a")])).to_str()) | {"name": "tokenizer.json"}
    child = blob(json.dumps({"layers": [tokenizer]})) | {"runner": "mlx"}
    listing = json.dumps({"manifests": [{"digest": "sha256:00", "runner": "not pulled"}, child]})
    (tag := tmp_path / "manifests-v2/ollama.com/library/m/latest").parent.mkdir(parents=True)
    tag.write_text(listing)
    monkeypatch.setattr(ollama_store, "find_store", lambda _: tmp_path)
    for digest in (hashlib.sha256(listing.encode()).hexdigest(), child["digest"].removeprefix("sha256:")):
        assert ollama_store.stored_vocabulary("", digest).count("aaaa") == 2


def test_a_model_with_several_runners_is_listed_once(relay, start_proxy):
    relay.answers["/api/tags"] = JSONResponse({"models": [{"name": "m:latest", "runner": r} for r in ("mlx", "ggml")]})
    assert [model.id for model in start_proxy(relay.url).openai.models.list()] == ["m:latest"]


@pytest.mark.parametrize(("argv", "said"), [(["show"], "architecture"), (["run", "Hi"], "aaa"), (["stop"], "")])
def test_ollamas_own_command_line(server, live, tmp_path, argv, said):
    model = server.create("terse-babbler", write_babbler(tmp_path), more="PARAMETER num_predict 3")
    command, env = [server.binary, argv[0], model, *argv[1:]], os.environ | {"OLLAMA_HOST": live.url}
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 and said in re.sub(r"\x1b\[[?\d]*\w", "", done.stdout), done.stderr


def test_the_figures_of_an_overflow_on_mlx_are_read(server, relay, tmp_path):
    error = "input length (5000 tokens) exceeds the model's maximum context length (4096 tokens)"
    relay.answers["/api/chat"] = Response(json.dumps({"error": error}), 400, media_type="application/json")
    hello = Message.of("user", "Hi")

    async def chat(model):
        async with model.chat(ChatRequest(model.name, arrange([hello])), Prompt((hello,))):
            pass

    with pytest.raises(PromptRefused) as refusal:
        with_model(relay.url, create_tiny(server, tmp_path, "tiny-plain", TURNS), chat)
    assert (refusal.value.tokens, refusal.value.window) == (5000, 4096)
