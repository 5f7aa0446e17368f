"""Our own export, as `windowseat memory export` writes it. The fields that have a default are newer than the rest."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from windowseat.conversation import Json, Role
from windowseat.errors import InvalidRequest

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Id = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]
Offset = Annotated[int, Field(ge=0, lt=2**31)]
Chance = Annotated[float, Field(ge=0, le=1)]


class Source(BaseModel):
    """Who said something, and in which chat."""

    origin: Literal["chat", "model", "manual"]
    chat: Text | None
    speaker: Role
    name: Text = ""


class ItemHashes(BaseModel):
    """Those of the message that an item came from, if any."""

    link: Hash | None
    digest: Hash | None


class MessageHashes(BaseModel):
    """A message's place in its chat's tree, and its own hash."""

    link: Hash
    digest: Hash
    parent: Hash | None


class ExportedItem(BaseModel):
    """A statement of the log."""

    id: Id
    kind: Literal["fact", "todo", "plan", "news", "pin", "relationship", "statement"]
    slot: Text
    text: Text
    time: AwareDatetime
    ended: Literal["superseded", "evicted", "unpinned", "set_aside"] | None
    source: Source
    hashes: ItemHashes
    span: tuple[Offset, Offset] | None = None
    pin: Id | None = None
    replaced_by: Id | None = None
    dated: bool = True
    corrected: bool = False
    place: Offset = 0
    worth: Chance = 1
    edited: float | None = Field(default=None, allow_inf_nan=False)
    links: list[tuple[Id, Chance, Chance]] | None = None
    frame: tuple[Id, ...] = ()


class ExportedMessage(BaseModel):
    """A stored message."""

    text: Text
    time: AwareDatetime
    source: Source
    hashes: MessageHashes
    abandoned: bool = False
    job: Chance = 0


class ExportedScope(BaseModel):
    """All that is stored of one agent, or of the user alone."""

    agent: str | None
    items: list[ExportedItem]
    messages: list[ExportedMessage]
    forgotten: list[Hash]
    redactions: list[tuple[Annotated[str, Field(pattern=r"^(40)?[0-9a-f]{64}$")], Offset, Offset]] = []


class Export(BaseModel):
    """One user's memory."""

    version: Literal[1]
    user: str
    scopes: list[ExportedScope]


def read_export(value: Json) -> Export:
    """The only place that knows the export's versions."""
    if str(value["version"]) != "1":
        raise InvalidRequest("It is an export of a newer Windowseat. Upgrade this one.")
    try:
        return Export.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidRequest(f"In this export, {'.'.join(map(str, fault['loc']))} is wrong: {fault['msg']}.") from None
