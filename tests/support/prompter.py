"""Stands before an Ollama, real or scripted, and puts words in the model's mouth. The rest is that Ollama's answer."""

import asyncio
import json
import socket
import threading
from contextlib import contextmanager
from itertools import pairwise

import httpx2
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from support.chats import assistant, text_of
from support.processes import eventually
from support.scripted_ollama import ScriptedOllama, render

HANG, BREAK_OFF = object(), object()


class Prompter:
    """With no URL, it stands before the scripted Ollama."""

    def __init__(self, ollama_url=None):
        self.ollama_url, self.url = ollama_url, None
        self.reset()

    def reset(self):
        self.script = ["Aye."]  # text, a whole event, seconds to wait, HANG or BREAK_OFF
        self.first = []  # scripts for the next chats, before `script` applies
        self.refusals = []
        self.chats, self.completions, self.warm_ups, self.headers = [], [], [], []
        self.writer_script, self.writer_calls = ["{}"], []
        self.prompt_tokens, self.reading_seconds = 0, 0
        self.show = lambda shown: shown
        self.can_render, self.has_vocabulary = True, True
        self.hung_up = threading.Event()
        self._scripted = ScriptedOllama()

    def unload(self):
        self._scripted.window = None

    @property
    def prompt(self):
        return text_of(self.chats[-1]["messages"])

    def rendered(self, body):
        if not self.ollama_url:
            return render(body)
        probe = body | {"stream": False, "_debug_render_only": True}
        answer = httpx2.post(f"{self.ollama_url}/api/chat", content=json.dumps(probe), timeout=60)
        return answer.json()["_debug_info"]["rendered_template"]

    async def handle(self, request):
        raw = await request.body()
        if request.url.path == "/hosted/v1/chat/completions":
            self.writer_calls.append(json.loads(raw) | {"key": request.headers.get("authorization")})
            return JSONResponse(
                {"choices": [{"message": assistant("".join(self.writer_script)), "finish_reason": "stop"}]}
            )
        body = json.loads(raw) if request.url.path in ("/api/chat", "/api/show", "/api/embed") else {}
        self.headers.append(request.headers)
        if not self.can_render:
            body.pop("_debug_render_only", None)
        if not self.has_vocabulary:
            body.pop("verbose", None)
        if request.url.path == "/api/generate" and self.script is not None:
            body = json.loads(raw)
            (self.warm_ups if body["options"].get("num_predict") == 1 else self.completions).append(body)
            return StreamingResponse(self.events([{"response": s} if isinstance(s, str) else s for s in self.script]))
        if not body.get("messages") or body.get("_debug_render_only") or self.script is None:
            answer = await self._ollamas_answer(request, body)
            if request.url.path == "/api/show" and not body.get("verbose") and answer.status_code == 200:
                return JSONResponse(self.show(json.loads(answer.body)))
            return answer
        self._scripted.window = body["options"].get("num_ctx")
        if body["options"].get("num_predict") == 1:
            self.warm_ups.append(body)
            return StreamingResponse(self.events([]))
        if "labels" in str(body.get("format")):
            self.writer_calls.append(body)
            return StreamingResponse(self.events(self.writer_script))
        self.chats.append(body)
        if body.get("stream") is False:
            (line, *_) = self.first.pop(0) if self.first else self.script
            return JSONResponse((line if isinstance(line, dict) else {"message": assistant(line)}) | {"done": True})
        if self.refusals:
            return JSONResponse({"error": self.refusals.pop()}, 400)
        return StreamingResponse(self.events(self.first.pop(0) if self.first else self.script))

    async def _ollamas_answer(self, request, body):
        if not self.ollama_url:
            return self._scripted.answer(request.url.path, body)
        async with httpx2.AsyncClient(
            base_url=self.ollama_url, timeout=300, verify=False
        ) as ollama:  # no certificates to load
            content = json.dumps(body) if body else await request.body()
            answer = await ollama.request(request.method, request.url.path, content=content)
        return Response(answer.content, answer.status_code, media_type=answer.headers.get("content-type"))

    async def events(self, script):
        for line in script:
            if line is BREAK_OFF:
                return
            if isinstance(line, float):
                await asyncio.sleep(line)
                continue
            if line is HANG:
                try:
                    await asyncio.sleep(60)
                finally:
                    self.hung_up.set()
            event = line if isinstance(line, dict) else {"message": {"role": "assistant", "content": line}}
            yield json.dumps(event, ensure_ascii=False) + "\n"
        yield (
            json.dumps(
                {
                    "done": True,
                    "done_reason": "stop",
                    "eval_count": len(script),
                    "prompt_eval_count": self.prompt_tokens,
                    "prompt_eval_duration": int(self.reading_seconds * 1e9),
                }
            )
            + "\n"
        )


@contextmanager
def serving(prompter):
    app = Starlette(routes=[Route("/{path:path}", prompter.handle, methods=["GET", "POST", "DELETE"])])
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        prompter.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        yield prompter
        server.should_exit = True
        thread.join(10)


def in_common(one, other):
    return one[: next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(other))]


def rereadings(prompts):
    """How often the server could use less than half of what it had cached."""
    return sum(len(in_common(before, after)) < len(before) / 2 for before, after in pairwise(prompts))
