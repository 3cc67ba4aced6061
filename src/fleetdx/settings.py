"""Settings: a flag, else a `FLEETDX_*` variable, else the default. Each part of fleetdx adds its own."""

from pathlib import Path
from typing import Self

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from fleetdx.errors import InputError


class Settings(BaseSettings):
    """What every process that touches the ledger needs."""

    model_config = SettingsConfigDict(env_prefix="FLEETDX_", env_ignore_empty=True, frozen=True)

    database_url: str = "sqlite:///fleetdx.db"
    redis_url: str | None = None
    kafka_url: str | None = None
    costs: Path | None = None

    @classmethod
    def load(cls, **flags: object) -> Self:
        """Read the variables. A flag that is None was not given."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})  # type: ignore[arg-type]
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]).upper() if first["loc"] else "*"
            raise InputError(f"FLEETDX_{name} or its flag: {first['msg']}") from None
