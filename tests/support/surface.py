"""All that a program can rely on, one line each. Run as a module, it prints tests/released/surface.txt."""

import dataclasses
import inspect
from importlib import import_module

from starlette.routing import Route
from typer.main import get_command

import windowseat
from windowseat import settings
from windowseat.cli import app
from windowseat.engine import Engine
from windowseat.integrations._bridge import Options
from windowseat.library.blocking import Memory, Session
from windowseat.library.seat import Ask, AsyncSession
from windowseat.memory.handle import AsyncMemory
from windowseat.server import create_app
from windowseat.server.chat import HEADERS
from windowseat.server.metrics import Metrics

ADAPTERS = ["langchain", "openai_agents", "pydantic_ai"]
RETURNED = [Session, AsyncSession, Memory, AsyncMemory]  # they cannot be imported, but their methods are public
PRIVATE_ROUTES = ("/windowseat/inspector/", "/windowseat/page/")


def parameters(name, function):
    for at, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name != "self" and not parameter.name.startswith("_"):
            place = f"at {at}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else parameter.kind.description
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            yield f"{name}({parameter.name}{default}) {place}"


def members(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield from parameters(name, thing)
    elif inspect.isclass(thing):
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
        elif "__init__" in vars(thing) and thing not in RETURNED and not issubclass(thing, Exception):
            yield from parameters(name, thing.__init__)
        for member, value in vars(thing).items():
            if not member.startswith("_"):
                yield from members(f"{name}.{member}", value)


def library():
    for name in windowseat.__all__:
        yield from members(f"windowseat.{name}", getattr(windowseat, name))
    for returned in RETURNED:
        yield from members(returned.__name__, returned)
    for module in (import_module(f"windowseat.integrations.{name}") for name in ADAPTERS):
        for name in module.__all__:  # their methods are the framework's
            yield from parameters(f"{module.__name__}.{name}", getattr(module, name).__init__)
    yield from (f"keyword of a chat: {name}" for name in Ask.__annotations__)
    yield from (f"keyword of an adapter: {name}" for name in Options.__annotations__)
    yield from (f"windowseat.ContextOverflow.{name}" for name in vars(windowseat.ContextOverflow(0, {}, "")))
    for name, value in windowseat.fit([{"role": "user", "content": "Hi"}], window=4096).report.items():
        yield f"report: {name}"
        yield from (f"report: {name}.{inner}" for inner in (value if isinstance(value, dict) else ()))


def commands(name, command):
    yield name
    shown = (param for param in command.params if not param.hidden)  # each command hides the other settings' flags
    yield from (f"{name} {flag}" for param in shown for flag in (*param.opts, *param.secondary_opts))
    for inner, value in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {inner}", value)


def routes():
    yield from (f"header of a reply: {name}" for name in HEADERS)
    engine = Engine.of(settings.Settings())
    metrics = Metrics(engine.traces.stats).registry.collect()
    yield from (f"metric: {metric.name}" for metric in metrics if "windowseat" in metric.name)
    for route in create_app(engine).routes:
        if isinstance(route, Route) and not route.path.startswith(PRIVATE_ROUTES):
            yield from (f"{method} {route.path}" for method in route.methods - {"HEAD"})
        elif not isinstance(route, Route):
            yield f"all routes under {route.path}"


def surface():
    tables = {"": settings.Settings, "agents.NAME.": settings.Agent, "upstreams.NAME.": settings.Server}
    named = (f"setting: {table}{name}" for table, model in tables.items() for name in model.model_fields)
    return {*library(), *commands("$ windowseat", get_command(app)), *routes(), *named}


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
