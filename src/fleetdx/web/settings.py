"""The settings of `fleetdx serve`."""

from pathlib import Path

from pydantic import Field, SecretStr

from fleetdx.runtime.periodic_rebuilds import RebuildSettings
from fleetdx.runtime.service_settings import ServiceSettings


class ServeSettings(ServiceSettings, RebuildSettings):
    host: str = "127.0.0.1"
    port: int = Field(default=8300, ge=0, le=65535)  # 0 takes any free one
    tokens: SecretStr | None = None  # `name:role:secret,...`, beside those in the ledger
    code_descriptions: Path | None = None
    glossary: Path | None = None
