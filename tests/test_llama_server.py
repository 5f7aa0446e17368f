"""Real llama-server: with strict templates, also as the renderer behind newer Ollama, and with its default slots."""

import json
from concurrent.futures import ThreadPoolExecutor, wait

import httpx2
import pytest
from starlette.responses import JSONResponse

from support.chats import PERSONA, assistant, small_talk, step, system, tool, user
from support.llama_server import llama_server, write_babbler
from support.prompter import serving
from support.real_ollama import MODEL
from support.scripted_ollama import ScriptedOllama
from support.vocabularies import template_file
from windowseat import Windowseat

STRICT = ["Mistral-Small-3.2-24B-Instruct-2506", "mistralai-Mistral-Nemo-Instruct-2407", "google-gemma-2-2b-it"]
LONG = [PERSONA, user("Never moor at pier 9."), assistant("Aye."), *small_talk(150), system("It is noon."), user("Hm.")]
RUN = [PERSONA, user("Find the reef."), *(m for n in range(40) for m in step("Sand. " * 40, f"step{n:05}", query=n))]
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="


class JinjaOllama:
    """From 0.30, Ollama has llama-server render a model without a Go template, and passes on the template's errors."""

    def __init__(self, llama_url):
        self.llama_url, self.ollama = llama_url, ScriptedOllama()
        self.ollama.render = self.render

    def render(self, body):
        messages = [
            m | {"tool_calls": list(map(_typed, m["tool_calls"]))} if "tool_calls" in m else m for m in body["messages"]
        ]
        chat = {"messages": messages, "tools": body.get("tools", [])}
        answer = httpx2.post(f"{self.llama_url}/apply-template", json=chat)
        if answer.is_error:
            raise ValueError(answer.text)
        return answer.json()["prompt"]

    async def handle(self, request):
        if request.url.path == "/api/version":
            return JSONResponse({"version": "0.33.0"})
        try:
            return self.ollama.answer(request.url.path, json.loads(await request.body() or "{}"))
        except ValueError as error:
            return JSONResponse({"error": str(error)}, 500)


def _typed(call):
    return call | {"type": "function"}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_babbler(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module", params=[*STRICT, "Qwen3.5-4B"])
def strict(request, weights):
    with llama_server(weights, "-c", 4096, "--jinja", "--chat-template-file", template_file(request.param)) as url:
        yield url, request.param


@pytest.mark.parametrize("behind_ollama", [False, True], ids=["alone", "behind Ollama"])
def test_a_strict_template_takes_short_chats_long_chats_and_long_runs(strict, behind_ollama, tmp_path):
    url, template = strict
    chats = [([user("Hello")], None), (LONG, None)] + [(RUN, [tool("lookup")])] * ("gemma" not in template)
    with (
        serving(JinjaOllama(url)) as ollama,
        Windowseat(ollama.url if behind_ollama else url, window=4096, data_dir=tmp_path) as seat,
    ):
        for chat, tools in chats:
            report = seat.chat(MODEL, chat, tools=tools, max_tokens=2).report
            assert report["counting"] == "exact" and report["tokens"]["prompt"] == report["reply"]["prompt_tokens"]
            assert bool(report["stages"]) == (len(chat) > 1)


@pytest.mark.parametrize("flags", [[], ["-np", 2, "--kv-unified"]], ids=["default slots", "two that share"])
def test_long_chats_at_once_take_turns_in_a_shared_pool(weights, tmp_path, flags):
    def chat(n):
        story = user(f"Story {n}: " + "the wind had backed, " * 150)
        return seat.chat("any", [story], max_tokens=300).report["reply"]

    with (
        llama_server(weights, "-c", 4096, "--chat-template", "chatml", *flags) as url,
        Windowseat(url, data_dir=tmp_path) as seat,
        ThreadPoolExecutor() as threads,
    ):
        if flags:  # that these share a pool shows only when it first runs full
            wait([threads.submit(chat, n) for n in range(3, 6)])
        replies = list(threads.map(chat, range(3)))
    assert all(reply["tokens"] == 300 and reply["prompt_tokens"] > 2048 for reply in replies)
    assert flags or "Context size has been exceeded" not in weights.with_suffix(".log").read_text("utf-8", "replace")


def test_a_short_chat_does_not_wait_for_another(weights, tmp_path):
    with (
        llama_server(weights, "-c", 8192, "--chat-template", "chatml") as url,
        Windowseat(url, data_dir=tmp_path, upstream_timeout=600) as seat,
        ThreadPoolExecutor() as threads,
    ):
        running = seat.stream("any", [user("Go on for ever.")])
        next(running)
        try:
            assert threads.submit(seat.chat, "any", [user("Hi")], max_tokens=2).result(20).text == "aa"
        finally:
            running.close()


def test_old_pictures_neither_fail_nor_crowd_a_model_that_cannot_see(weights, tmp_path):
    chat = [m for n in range(3) for m in (user("What is this?") | {"images": [PIXEL]}, assistant(f"Shackle {n}."))]
    with (
        llama_server(weights, "-c", 2048, "--chat-template", "chatml") as url,
        Windowseat(url, data_dir=tmp_path) as seat,
    ):
        report = seat.chat("any", [*chat, user("Thanks.")], max_tokens=2).report
    assert (report["stages"], report["counting"]) == ([], "exact") and "'image'" in str(report["warnings"])
