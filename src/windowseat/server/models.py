"""The models of all upstreams and the agents as one list, and what Ollama's clients ask about any of them."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from hashlib import sha256

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from windowseat.backends.ollama import full_name
from windowseat.conversation import ChatRequest, Delta, End, Json, Prompt
from windowseat.engine import Engine
from windowseat.engine.identify import as_agent
from windowseat.errors import NotFound
from windowseat.memory import Caller
from windowseat.server.chat import ReplyWriter, json_response
from windowseat.server.limits import read_json
from windowseat.server.relay import relay
from windowseat.settings import TEMPORARY
from windowseat.wire import ollama
from windowseat.wire.fields import model_name, without

# Ollama's clients expect these of every model.
DETAILS = dict.fromkeys(("parent_model", "format", "family", "parameter_size", "quantization_level"), "")
UNKNOWN = {"modified_at": "1970-01-01T00:00:00Z", "size": 0, "details": DETAILS | {"families": []}}
# For a fleet without an Ollama. The version is that of the API which we speak.
WITHOUT_OLLAMA: dict[str, Json] = {"api/version": {"version": "0.24.0"}, "api/ps": {"models": []}}


def model_routes(engine: Engine) -> list[Route]:
    async def listing() -> list[Json]:
        entries = await engine.fleet.listing()
        by_name = {full_name(entry["name"]): entry for entry in entries}
        for name in (name for name, agent in engine.settings.agents.items() if agent.model):
            its_model = by_name.get(full_name(engine.settings.agent_and_model(name, "")[1]), {})
            entries.append(without(its_model, "digest") | {"name": name, "model": name, "upstream": "windowseat"})
        return list(map(_filled_in, entries))

    async def tags(_: Request) -> Response:
        return json_response({"models": await listing()})

    async def models(_: Request) -> Response:
        data = [_as_v1(entry) for entry in await listing()]
        ends = {"first_id": data[0]["id"] if data else None, "last_id": data[-1]["id"] if data else None}
        return json_response({"object": "list", "data": data, "has_more": False} | ends)

    async def model(request: Request) -> Response:
        name = TEMPORARY.sub("", request.path_params["name"])
        for entry in await listing():
            if entry["name"] in (name, f"{name}:latest"):
                return json_response(_as_v1(entry))
        raise NotFound(f"There is no model {name!r}. Pick one from /v1/models.")

    async def show(request: Request) -> Response:
        body = await read_json(request, dict)
        _, name = engine.settings.agent_and_model("", model_name({"model": body.get("model") or body.get("name")}))
        upstream, name = await engine.fleet.locate(name)
        if upstream.server.kind == "ollama":
            return json_response(await upstream.api.call("/api/show", body | {"model": name}))
        # Other servers do not tell, and clients hide what is not listed.
        return json_response(UNKNOWN | {"model_info": {}, "capabilities": ["completion", "tools", "vision"]})

    def ollamas(path: str) -> Route:
        async def endpoint(request: Request) -> Response:
            if upstream := await engine.fleet.first_ollama():
                return await relay(upstream, request, path)
            return json_response(WITHOUT_OLLAMA[path])

        return Route(f"/{path}", endpoint)

    return [
        Route("/api/tags", tags),
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", model),
        Route("/api/show", show, methods=["POST"]),
        *map(ollamas, WITHOUT_OLLAMA),
    ]


async def load(engine: Engine, caller: Caller, body: Json, writer: Callable[[ChatRequest], ReplyWriter]) -> Json:
    """Loads a model with the window that its chats will have, or unloads it. Only an Ollama needs either."""
    asked = ollama.read_request(body | {"messages": [{"role": "user"}], "stream": False})
    model, request = await engine.fleet.open(as_agent(asked, caller, engine.settings)[0])
    if model.upstream.server.kind == "ollama":
        if not request.unloads:
            request, _ = await model.resolve(request, model.upstream.server.window)
        await model.upstream.api.call("/api/chat", ollama.write_request(request, Prompt(())))
    return writer(asked).whole(Delta(), End("unload" if request.unloads else "load", 0, 0))


def _filled_in(entry: Json) -> Json:
    """`ollama list` crashes on a model without a digest."""
    return UNKNOWN | entry | {"digest": entry.get("digest") or sha256(ascii(entry["name"]).encode()).hexdigest()}


def _as_v1(entry: Json) -> Json:
    """With OpenAI's fields and Anthropic's, since both ask on the same route."""
    created = 0
    with suppress(ValueError, OverflowError):  # a date that cannot be read is no reason to hide the model
        created = int(datetime.fromisoformat(entry["modified_at"]).timestamp())
    theirs = {"type": "model", "display_name": entry["name"], "created_at": entry["modified_at"]}
    return {"id": entry["name"], "object": "model", "created": created, "owned_by": entry["upstream"]} | theirs
