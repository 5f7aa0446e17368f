"""The routes on which a model answers."""

import json
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from windowseat.conversation import ChatRequest, Json
from windowseat.engine import Engine, unfitted
from windowseat.engine.identify import is_lone
from windowseat.errors import WindowseatError
from windowseat.memory import Caller
from windowseat.server.callers import caller_of
from windowseat.server.chat import Answer, ReplyResponse, ReplyWriter, chat, completion, json_response
from windowseat.server.limits import read_json
from windowseat.server.models import load
from windowseat.server.relay import relay_to_owner
from windowseat.wire import anthropic, anthropic_reply, completions, ollama, openai, responses, responses_reply
from windowseat.wire.fields import given


@dataclass(frozen=True)
class Endpoint:
    """How one route's requests are read and answered, and its replies written."""

    read: Callable[[Json], ChatRequest]
    writer: Callable[[ChatRequest], ReplyWriter]
    answer: Callable[[Engine, ChatRequest, Caller], AbstractAsyncContextManager[Answer]] = chat
    only_loads: Callable[[Json], bool] = lambda _: False

    def parse(self, body: Json) -> ChatRequest | None:
        """None for a body that only loads or unloads its model."""
        if self.only_loads(body):
            return None
        request = self.read(body)
        _ = request.conversation.chain  # hashed now, since for a large history this runs on a thread
        return request


def _generate(engine: Engine, request: ChatRequest, caller: Caller) -> AbstractAsyncContextManager[Answer]:
    return completion(engine, request, caller) if is_lone(request) else chat(engine, request, caller)


ENDPOINTS = {
    "/api/chat": Endpoint(ollama.read_request, ollama.ReplyWriter, only_loads=ollama.only_loads),
    "/v1/chat/completions": Endpoint(openai.read_request, openai.ReplyWriter),
    "/v1/responses": Endpoint(responses.read_request, responses_reply.ReplyWriter),
    "/v1/messages": Endpoint(anthropic.read_request, anthropic_reply.ReplyWriter),
    "/api/generate": Endpoint(completions.read_generate, completions.GenerateWriter, _generate, completions.only_loads),
    "/v1/completions": Endpoint(completions.read_completion, completions.CompletionWriter, completion),
}
LLAMACPP = Endpoint(completions.read_llamacpp, completions.LlamaCppWriter, completion)


def answering_routes(engine: Engine) -> list[Route]:
    async def answer(endpoint: Endpoint, request: Request) -> Response:
        betas = given({"betas": request.headers.get("anthropic-beta")})
        body, asked = await read_json(request, lambda body: (body, endpoint.parse(body | betas)))
        return await respond(endpoint, request, body, asked)

    async def llamacpp(request: Request) -> Response:
        body = await read_json(request, dict)
        if completions.is_for_llamacpp_alone(body):
            return await relay_to_owner(engine, request, "completion", json.dumps(body).encode())
        if not body.get("model"):  # llama-server has just one
            body["model"] = next((entry["name"] for entry in await engine.fleet.listing()), "")
        return await respond(LLAMACPP, request, body, LLAMACPP.parse(body))

    async def respond(endpoint: Endpoint, request: Request, body: Json, asked: ChatRequest | None) -> Response:
        caller = caller_of(request, engine.settings, body)
        if asked is None:
            return json_response(await load(engine, caller, body, endpoint.writer))
        request.state.model = asked.model  # for the log, should it be refused
        return ReplyResponse(endpoint.answer(engine, asked, caller), endpoint.writer(asked), asked.stream)

    async def count_tokens(request: Request) -> Response:
        asked = await read_json(request, anthropic.read_request)
        caller = caller_of(request, engine.settings)
        tokens = await unfitted.count(engine, asked, caller)
        return json_response({"input_tokens": tokens})

    routes = [Route(path, partial(answer, endpoint), methods=["POST"]) for path, endpoint in ENDPOINTS.items()]
    others = {"/completion": llamacpp, "/v1/messages/count_tokens": count_tokens}
    return [*routes, *(Route(path, endpoint, methods=["POST"]) for path, endpoint in others.items())]


def write_error(request: Request, error: WindowseatError) -> Json:
    """In the caller's own protocol."""
    if "/v1/messages" in request.scope["path"] or "anthropic-version" in request.headers:
        return anthropic_reply.write_error(error)
    is_openais = "/v1/" in request.scope["path"] or request.scope["path"].endswith("/completion")
    return openai.write_error(error) if is_openais else ollama.write_error(error)
