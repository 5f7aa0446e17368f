"""Settings come from flags, then `WINDOWSEAT_*` variables, then one TOML file."""

import json
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_config_path, user_data_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from windowseat.errors import InvalidRequest
from windowseat.fitting.budget import LEAST_WINDOW, RECALL_SECONDS

DEFAULT_FILE = user_config_path("windowseat", appauthor=False) / "windowseat.toml"

KEY_ENV = "WINDOWSEAT_UPSTREAM_KEY"
LEAST_INPUT = 1024
STORE_FILE = "memory.sqlite"
TEMPORARY = re.compile(r"\+temporary\b", re.IGNORECASE)  # no model of Ollama's can have a plus in its name

Kind = Literal["ollama", "llama.cpp", "vllm", "lmstudio", "koboldcpp", "openai", "anthropic"]
Keep = Literal["everything", "facts", "nothing"]
LongMessages = Literal["auto", "read", "excerpt", "refuse"]
MoveToEnd = Literal["nothing", "messages", "auto", "lines"]
PRESETS: dict[str | None, dict[str, Any]] = {
    None: {},
    "assistant": {"keep": "facts", "idle_reset": 2 * 3600, "max_messages": 200, "max_facts": 30, "tool_bias": True},
    "character": {"facts": False, "relationships": True},
    "agent": {"recall": 0.4, "top_k": 5},
}


@dataclass(frozen=True)
class Policy:
    """How one scope's chats are treated."""

    keep: Keep = "everything"
    idle_reset: float = 0
    max_messages: int = 0
    tool_bias: bool = False
    facts: bool = True
    relationships: bool = False
    max_facts: int = 0
    top_k: int = 0
    recall_seconds: float = RECALL_SECONDS
    memory_wait: float = 30
    pin_quota: int = 500
    long_messages: LongMessages = "auto"
    move_to_end: MoveToEnd = "auto"
    shared_playthroughs: bool = False
    read_user_memory: bool = False
    playthroughs: bool = False  # the scope holds many characters, and each chat is a story of its own
    recall: float = 1.0  # the share of the budget for recall


class Choices(BaseModel):
    """What can be set for all chats, or for one agent's. What is left unset follows the preset."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    preset: Literal["assistant", "character", "agent"] | None = None
    """A bundle of settings: assistant, character or agent."""
    keep: Keep | None = None
    """What reaches the disk: everything, facts or nothing."""
    idle_reset: float | None = Field(default=None, ge=0)
    """Seconds of silence after which a chat starts afresh."""
    max_messages: int | None = Field(default=None, ge=0)
    """The most messages that a chat holds."""
    tool_bias: bool | None = None
    """Tell the model to use its tools for anything current."""
    facts: bool | None = None
    """Learn facts about the user."""
    relationships: bool | None = None
    """Learn the user's relationship with the agent."""
    max_facts: int | None = Field(default=None, ge=0)
    """The most facts that are listed, and shown in every prompt."""
    top_k: int | None = Field(default=None, ge=0)
    """The most passages to recall."""
    recall_seconds: float | None = Field(default=None, gt=0, le=3600)
    """How long a reply may wait while the server reads recalled text."""
    memory_wait: float | None = Field(default=None, gt=0, le=3600)
    """Seconds for which a question waits for a busy memory."""
    pin_quota: int | None = Field(default=None, ge=0)
    """Tokens for all pins of one memory."""
    long_messages: LongMessages | None = None
    """What becomes of a message that is larger than the window."""
    move_to_end: MoveToEnd | None = None
    """Which system text that changes goes to the end of the prompt."""
    shared_playthroughs: bool | None = None
    """A new chat with a character recalls the earlier ones."""
    read_user_memory: bool | None = None
    """An agent also reads the user's own memory, which it never changes."""

    def chosen(self) -> dict[str, Any]:
        return self.model_dump(include=set(Choices.model_fields) - {"preset"}, exclude_none=True)


class Agent(Choices):
    """A named character: its model, its persona, and the choices that it makes its own way."""

    model: str | None = None
    persona: str | dict[Literal["compact", "standard", "full"], str] = {}

    @property
    def tiers(self) -> dict[str, str]:
        return {"full": self.persona} if isinstance(self.persona, str) else {**self.persona}  # type: ignore[dict-item]


def _as_url(given: str) -> str:
    """People paste `host:port`, as OLLAMA_HOST has it, or the URL that their OpenAI client uses."""
    return str(HttpUrl(given if "://" in given else f"http://{given}")).rstrip("/")


def _as_postgres(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("postgresql", "postgres://")):
        raise ValueError("not PostgreSQL")
    return url


def _listed(given: object) -> object:
    return given.replace(",", " ").split() if isinstance(given, str) else given


def _as_table(given: object) -> object:
    return json.loads(given) if isinstance(given, str) else given


AS_TABLE = BeforeValidator(_as_table)  # a flag gives a table as JSON

Url = Annotated[str, AfterValidator(_as_url)]
Patterns = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)]


class Server(BaseModel):
    """An upstream."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: Url
    kind: Kind | None = None
    key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    hosted: bool | None = None
    share_memory: bool = False  # its hosted models may be shown what was said to local ones
    models: tuple[str, ...] = ()
    window: int | None = Field(default=None, ge=LEAST_WINDOW)
    max_input_tokens: int | None = Field(default=None, ge=LEAST_INPUT)


class Settings(BaseSettings, Choices):
    """Every setting, from flags, the environment and the file. Its docstring is its flag's help."""

    model_config = SettingsConfigDict(env_prefix="WINDOWSEAT_", env_ignore_empty=True, frozen=True)

    upstream: Url = "http://127.0.0.1:11434"
    """The model server's address."""
    upstream_kind: Kind | None = None
    """What that server is, where it is not recognised."""
    upstreams: Annotated[dict[Annotated[str, Field(pattern=r"^[\w.-]+$")], Server], AS_TABLE] = {}
    """More model servers, by name."""
    upstream_share_memory: bool = False
    """Its hosted models may be shown what was said to local ones."""
    upstream_timeout: float = Field(default=900, gt=0)
    """Seconds for which a server may stay silent."""
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(default=11435, ge=1, le=65535)
    """The port to listen on."""
    window: int | None = Field(default=None, ge=LEAST_WINDOW)
    """Tokens in the window. Unless it is set, one is chosen for each model."""
    max_input_tokens: int | None = Field(default=None, ge=LEAST_INPUT)
    """The most tokens in a prompt, whatever the window."""
    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = user_data_path("windowseat", appauthor=False)
    """The folder that holds the store."""
    database: Annotated[SecretStr, AfterValidator(_as_postgres)] | None = None
    """A postgresql:// URL, to use in place of that folder."""
    reasoning: Literal["move", "drop"] = "move"
    """Whether a model's reasoning is moved to a field of its own, or dropped."""
    warm_up: bool = True
    """Have the server read a new prefix before the user types."""
    user: str = ""
    """Whose memory is used, where a request names nobody."""
    user_header: str = "X-Windowseat-User"
    """The header that names the user."""
    user_from_body: bool = False
    """Take the user from the request's body."""
    embedder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """The model that lets recall search by meaning, or none."""
    writer: str = "none"
    """A model that takes notes while the server is idle."""
    side_model: str = "none"
    """The model for titles, tags and other side requests."""
    agents: Annotated[dict[str, Agent], AS_TABLE] = {}
    """Named assistants, each with a model, a persona and a memory."""
    allow_anyone: bool = False
    """Ask for no key. Whoever reaches the port can read every memory."""
    allowed_hosts: Patterns = ()
    """More names by which this machine may be called."""
    allowed_origins: Patterns = ()
    """More web pages that may call the proxy."""
    log_text: bool = False
    """Log the start of each message."""
    max_body_mb: PositiveInt = 64
    """The largest request, in megabytes."""
    max_json_values: PositiveInt = 1_000_000
    """The most JSON values in a request."""
    max_nesting: int = Field(default=100, ge=8, le=200)
    """The deepest nesting in a request."""
    max_request_messages: PositiveInt = 50_000
    """The most messages in a request."""
    max_tools: PositiveInt = 1_000
    """The most tools in a request."""
    max_name_length: int = Field(default=200, ge=1, le=300)
    """The longest name of a user, an agent, a chat or a model."""
    max_waiting: PositiveInt = 512
    """The most requests in progress."""
    cache_mb: PositiveInt = 512
    """Megabytes of RAM for memories."""

    @property
    def servers(self) -> dict[str, Server]:
        """`upstream` comes first, unless it was left unset beside `upstreams`."""
        if self.upstreams and "upstream" not in self.model_fields_set:
            return self.upstreams
        key_env = KEY_ENV if os.environ.get(KEY_ENV) else None
        window = None if self.upstreams else self.window  # a lone server gets it even if it is hosted
        given = {"kind": self.upstream_kind, "share_memory": self.upstream_share_memory}
        lone = Server.model_validate({"url": self.upstream, "key_env": key_env, "window": window} | given)
        return {"default": lone} | self.upstreams

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "::1") or (
            self.host.startswith("127.") and self.host.replace(".", "").isdecimal()
        )

    @property
    def url(self) -> str:
        """The proxy's, for a client on this machine."""
        host = "localhost" if self.host in ("127.0.0.1", "0.0.0.0", "::") else self.host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    @property
    def store(self) -> str | Path:
        return self.database.get_secret_value() if self.database else self.data_dir / STORE_FILE

    def policy(self, agent_name: str) -> Policy:
        """An agent's preset replaces the general one, but cannot make `keep` keep more."""
        agent = self.agents.get(agent_name) or Agent()
        keep = {"keep": PRESETS[self.preset].get("keep", Policy.keep)}
        chosen = keep | PRESETS[agent.preset or self.preset] | self.chosen() | agent.chosen()
        return Policy(**chosen, playthroughs=self.preset == "character" and not agent_name)

    def agent_and_model(self, agent_name: str, model: str) -> tuple[str, str]:
        """A front end that can only pick a model picks an agent by naming it as the model."""
        model = TEMPORARY.sub("", model)
        name = agent_name or (model if model in self.agents else "")
        return name, TEMPORARY.sub("", self._model_of(name)) or model

    def is_temporary(self, agent_name: str, model: str) -> bool:
        """Whether the request's model, or the agent's, is named as in `qwen3:4b+temporary`."""
        return any(map(TEMPORARY.search, (model, self._model_of(agent_name))))

    def _model_of(self, agent_name: str) -> str:
        agent = self.agents.get(agent_name)
        return (agent and agent.model) or ""


def named_file(config: Path | None) -> Path | None:
    """The settings file, if a flag or a variable names one. Unlike the default one, it must exist."""
    return config or (Path(named) if (named := os.environ.get("WINDOWSEAT_CONFIG")) else None)


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    file = named_file(config)
    path = file or DEFAULT_FILE
    try:
        saved = tomllib.loads(path.read_text("utf-8-sig")) if file or path.exists() else {}
    except (OSError, ValueError) as error:
        raise InvalidRequest(f"Cannot read the settings file {path}: {error}. It must be TOML in UTF-8.") from None
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**saved | EnvSettingsSource(Settings)() | given)
    except ValidationError as error:
        fault = error.errors()[-1]
        name = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            tables: dict[str, type[BaseModel]] = {"agents": Agent, "upstreams": Server}
            known = ", ".join(tables.get(name.partition(".")[0], Settings).model_fields)
            raise InvalidRequest(f"There is no setting {name!r}. The settings are: {known}.") from None
        if fault["type"] == "missing":
            raise InvalidRequest(f"The setting {name} is missing. Add it to {path}.") from None
        if name.endswith("key_env"):  # it may be the key itself, which must not be printed
            raise InvalidRequest(f"{name} must be the name of a variable, such as OPENAI_API_KEY.") from None
        if name in ("agents", "upstreams"):  # a URL in it may hold a password
            raise InvalidRequest(f"{name} must be a table: in a flag, a JSON object. {fault['msg']}.") from None
        if name.startswith("database"):  # it may hold a password
            raise InvalidRequest("database must be a postgresql:// URL. For SQLite, set data_dir instead.") from None
        raise InvalidRequest(f"The setting {name} cannot be {fault['input']!r}. {fault['msg']}.") from None
    except SettingsError as error:
        raise InvalidRequest(f"A WINDOWSEAT_* variable that holds a table must be JSON: {error}.") from None
