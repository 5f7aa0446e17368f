"""Machines and models that the tests do not have."""

import json
import os
import tomllib
from pathlib import Path

from starlette.responses import JSONResponse

from support.prompter import Prompter
from windowseat.backends.sizing import GIB, Machine, Memory, read_shape

KNOWN_MODELS = tomllib.loads(Path(__file__).with_name("known_models.toml").read_text("utf-8"))


def known_shape(name):
    model = KNOWN_MODELS[name]
    flat = {f"{key}.{inner}": value for key in model if type(model[key]) is dict for inner, value in model[key].items()}
    metadata = {f"{model['architecture']}.{key}": value for key, value in (model | flat).items()}
    return read_shape(metadata | {"general.architecture": model["architecture"]}, int(model["gb"] * 1e9))


def machine(*gpus, taken=0, ram=32):
    """All in GiB."""
    cards = tuple(Memory("GPU", int(size * GIB), int((size - taken) * GIB)) for size in gpus)
    return Machine(Memory("RAM", int(ram * GIB), int(ram * GIB)), cards)


def install_command(folder, monkeypatch, name, output):
    (script := folder / name).write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


class Card(Prompter):
    """Answers loads and /api/ps as an Ollama with a GPU would. Each token of the window takes `per_token` bytes."""

    def reset(self):
        super().reset()
        self.vram, self.per_token, self.fails_above, self.failure = 24 * GIB, 2**15, 2**30, ""
        self.loads, self.window, self.version = [], None, "0.24.0"

    async def handle(self, request):
        if request.url.path == "/api/version":
            return JSONResponse({"version": self.version})
        if request.url.path == "/api/ps":
            size = GIB // 8 + (self.window or 0) * self.per_token
            runner = {"size": size, "size_vram": min(size, self.vram), "context_length": self.window}
            return JSONResponse({"models": [runner | {"name": self.model}] if self.window else []})
        if request.url.path == "/api/chat":
            body = json.loads(await request.body())
            self.model, window = f"{body['model'].removesuffix(':latest')}:latest", body["options"].get("num_ctx", 5000)
            if window != self.window:
                self.loads.append(window)
                self.window = window if window <= self.fails_above else None
            if not self.window:
                return JSONResponse({"error": self.failure}, 500)
            if not body["messages"] or body.get("_debug_render_only"):
                return JSONResponse({"done": True})
        return await super().handle(request)
