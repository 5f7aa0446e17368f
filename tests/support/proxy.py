"""`windowseat serve`, as a user starts it."""

import json
from contextlib import contextmanager
from functools import cached_property

import anthropic
import httpx2
import ollama
import openai

from support import command
from support.processes import WINDOWSEAT, free_port, listening
from support.real_ollama import MODEL


class Proxy:
    def __init__(self, process, url, folder):
        self.process, self.url, self.log, self.data = process, url, folder / "proxy.log", folder / "data"
        self.http = httpx2.Client(base_url=url, timeout=300)

    @cached_property
    def ollama(self):
        return ollama.Client(self.url)

    @cached_property
    def openai(self):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key="unused", max_retries=0)

    @cached_property
    def anthropic(self):
        return anthropic.Anthropic(base_url=self.url, api_key="unused", max_retries=0)

    def chat(self, messages, base="", headers=None, **fields):
        body = {"model": MODEL, "messages": messages, "stream": False} | fields
        return self.http.post(f"{base}/api/chat", json=body, headers=headers)

    def report(self, response, base=""):
        assert response.is_success, response.text
        return self.http.get(f"{base}/windowseat/reports/{response.headers['X-Windowseat-Report']}").json()


@contextmanager
def running_proxy(folder, upstream, port=None, **settings):
    port = port or free_port()
    argv = [WINDOWSEAT, "serve", "--upstream", upstream, "--port", str(port)]
    settings = {"data_dir": folder / "data"} | settings
    env = {f"WINDOWSEAT_{k.upper()}": json.dumps(v) if type(v) is dict else str(v) for k, v in settings.items()}
    with listening(argv, port, folder / "proxy.log", env, command.Process) as (process, url):
        yield Proxy(process, url, folder)
    assert "Traceback" not in (log := (folder / "proxy.log").read_text("utf-8")), log[log.index("Traceback") :][:9000]
