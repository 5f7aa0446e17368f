"""`windowseat serve`, as a user starts it."""

from contextlib import contextmanager

import httpx2
import ollama
import openai

from support.processes import WINDOWSEAT, free_port, listening
from support.real_ollama import MODEL


class Proxy:
    def __init__(self, url, folder):
        self.url, self.log, self.data = url, folder / "proxy.log", folder / "data"
        self.http = httpx2.Client(base_url=url, timeout=300)
        self.ollama = ollama.Client(url)
        self.openai = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)

    def chat(self, messages, base="", headers=None, **fields):
        body = {"model": MODEL, "messages": messages, "stream": False} | fields
        return self.http.post(f"{base}/api/chat", json=body, headers=headers)

    def report(self, response, base=""):
        assert response.is_success, response.text
        return self.http.get(f"{base}/windowseat/reports/{response.headers['X-Windowseat-Report']}").json()


@contextmanager
def running_proxy(folder, upstream, **settings):
    port = free_port()
    argv = [WINDOWSEAT, "serve", "--upstream", upstream, "--port", str(port), "--data-dir", folder / "data"]
    env = {f"WINDOWSEAT_{name.upper()}": str(value) for name, value in settings.items()}
    with listening(argv, port, folder / "proxy.log", env) as url:
        yield Proxy(url, folder)
    assert "Traceback" not in (folder / "proxy.log").read_text("utf-8")
