"""The settings of the pipeline and the feedback loop."""

from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from fleetdx.domain.errors import InputError
from fleetdx.formats.fleet.sources import zone_of
from fleetdx.runtime.settings import Settings

_CENTURY_DAYS = 36_500


class ServiceSettings(Settings):
    """What `Service` needs. The settings of `serve` and `worker` extend these."""

    audit_rate: float = Field(default=0.02, ge=0, le=1)
    audit_budget: int = Field(default=2000, ge=0)  # audits a day
    time_zone: str | None = None  # of the days and months in reports; None keeps the ledger's
    shadow: bool = False  # diagnose and score, but raise no work
    claim_minutes: float = Field(default=30, gt=0, le=_CENTURY_DAYS)
    repeat_days: float = Field(default=7, ge=0, le=_CENTURY_DAYS)  # 0: never escalate a repeated fault
    retention_days: float = Field(default=400, ge=0, le=_CENTURY_DAYS)  # 0: keep every case
    patience_seconds: float = Field(default=10, ge=0, le=86_400)  # for a silent asset's next signal
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None

    @property
    def patience(self) -> float:
        return self.patience_seconds

    @field_validator("time_zone")
    @classmethod
    def _is_a_time_zone(cls, name: str | None) -> str | None:
        zone_of(name)
        return name

    @field_validator("webhook_url")
    @classmethod
    def _is_a_web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise InputError("it must start with http:// or https://")
        return url

    @model_validator(mode="after")
    def _webhook_is_signed(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise InputError("FLEETDX_WEBHOOK_URL needs FLEETDX_WEBHOOK_SECRET, to sign its calls")
        return self
