"""Settings come from flags, then `WINDOWSEAT_*` variables, then one TOML file."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_config_path, user_data_path
from pydantic import Field, HttpUrl, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from windowseat.errors import InvalidRequest
from windowseat.fitting.budget import LEAST_WINDOW

DEFAULT_FILE = user_config_path("windowseat", appauthor=False) / "windowseat.toml"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WINDOWSEAT_", env_ignore_empty=True, frozen=True)

    upstream: str = "http://127.0.0.1:11434"
    port: int = Field(11435, ge=1, le=65535)
    window: int | None = Field(None, ge=LEAST_WINDOW)
    data_dir: Path = user_data_path("windowseat", appauthor=False)
    reasoning: Literal["move", "drop"] = "move"
    tool_bias: bool = False
    warm_up: bool = True

    @field_validator("upstream")
    @classmethod
    def _base_url(cls, given: str) -> str:
        """People paste `host:port`, as OLLAMA_HOST has it, or the URL that their OpenAI client uses."""
        url = HttpUrl(given if "://" in given else f"http://{given}")
        return str(url).rstrip("/").removesuffix("/v1").removesuffix("/api")


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    path = file or DEFAULT_FILE
    try:
        saved = tomllib.loads(path.read_text("utf-8-sig")) if file or path.exists() else {}
    except (OSError, ValueError) as error:
        raise InvalidRequest(f"Cannot read the settings file {path}: {error}. It must be TOML in UTF-8.") from None
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**saved | EnvSettingsSource(Settings)() | given)
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            known = ", ".join(Settings.model_fields)
            raise InvalidRequest(f"{path} has the unknown setting {name!r}. The settings are: {known}.") from None
        raise InvalidRequest(f"The setting {name} cannot be {fault['input']!r}. {fault['msg']}.") from None
