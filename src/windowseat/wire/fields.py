"""Reads untrusted JSON, so that each fault is named with its place."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest

T = TypeVar("T")

NAMES: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    type(None): "null",
}


def read_body(raw: bytes) -> Json:
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"The request body is not valid JSON: {error}.") from None
    return expect(body, dict, "The request body")


def expect(value: object, kind: type[T], where: str) -> T:
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise InvalidRequest(f"{where} must be {NAMES[kind]}, not {NAMES.get(type(value), type(value).__name__)}.")
    return value


def optional(holder: Mapping[str, Any], key: str, kind: type[T], where: str = "") -> T | None:
    value = holder.get(key)
    return None if value is None else expect(value, kind, f"{where}.{key}" if where else key)


def objects(value: object, where: str) -> Iterator[tuple[Json, str]]:
    """Each object of a list that may be absent, with its place."""
    for at, item in enumerate(expect([] if value is None else value, list, where)):
        yield expect(item, dict, f"{where}[{at}]"), f"{where}[{at}]"


def refuse_any(body: Json, *keys: str, remedy: str) -> None:
    if used := [key for key in keys if body.get(key)]:
        raise InvalidRequest(f"The field {used[0]!r} cannot be translated. {remedy}")


def sampling(holder: Json, *keys: str) -> Json:
    numbers = given({key: holder.get(key) for key in keys})
    return {key: value if isinstance(value, int) else expect(value, float, key) for key, value in numbers.items()}


def model_name(body: Json) -> str:
    if not (name := optional(body, "model", str)):
        raise InvalidRequest('The request names no model. Add "model" with a name from the list at /v1/models.')
    return name


def positive(holder: Json, key: str) -> int | None:
    """A limit. Zero and negative numbers mean that there is none."""
    value = holder.get(key)
    if isinstance(value, float) and value.is_integer():  # sliders in front ends send 2048.0
        value = int(value)
    return value if value is not None and expect(value, int, key) > 0 else None


def without(holder: Mapping[str, Any], *keys: str) -> Json:
    return {key: value for key, value in holder.items() if key not in keys}


def given(fields: Mapping[str, Any]) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def named_events(events: Iterable[Json]) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
