"""Settings: a flag, else a `FLEETDX_*` variable, else a file of that name, else the default.

Each part of fleetdx adds its own in a subclass. A setting that is secret as a whole is a `SecretStr`.
"""

import os
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from fleetdx.domain.errors import InputError

SECRETS_DIR = "FLEETDX_SECRETS_DIR"


class Settings(BaseSettings):
    """What every process that touches the ledger needs."""

    model_config = SettingsConfigDict(env_prefix="FLEETDX_", env_ignore_empty=True, frozen=True)

    database_url: str = Field(default="sqlite:///fleetdx.db", repr=False)
    redis_url: str | None = Field(default=None, repr=False)
    kafka_url: str | None = Field(default=None, repr=False)
    costs: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"

    @classmethod
    def load(cls, **flags: object) -> Self:
        """Read the variables and the files in `FLEETDX_SECRETS_DIR`. A flag that is None was not given."""
        given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
        folder = os.environ.get(SECRETS_DIR) or None
        if folder and not Path(folder).is_dir():
            raise InputError(f"{SECRETS_DIR}: {folder} is not a folder")
        try:
            return cls(**given, _secrets_dir=folder)  # type: ignore[call-arg]
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]).upper() if first["loc"] else "*"
            raise InputError(f"FLEETDX_{name} or its flag: {first['msg']}") from None
        except SettingsError as error:
            raise InputError(f"{error}: {error.__cause__}") from None

    def secrets(self) -> list[str]:
        """The values of the settings that are secret, and their long parts, such as each token of a list."""
        values = [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
        return values + [part for value in values for part in re.findall(r"[^\s,:/]{16,}", value)]
