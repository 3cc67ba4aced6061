"""How to reach Kafka, what the topics are called, and the worker's own port."""

import re
import ssl
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr

from fleetdx.domain.errors import InputError
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.runtime.settings import Settings

METADATA_SECONDS = 2  # between two questions to Kafka about its brokers and partitions

_BROKER = re.compile(r"(?:kafka://)?((?:[\w.-]+|\[[\da-fA-F:]+\]))(:\d{1,5})?/?")
_KAFKA_NAME = r"^[a-zA-Z0-9._-]{1,200}$"


class KafkaSettings(Settings):
    topic_prefix: str = Field(default="fleetdx", pattern=_KAFKA_NAME)
    kafka_create_topics: bool = True
    kafka_partitions: int = Field(default=12, ge=1, le=10_000)
    kafka_replication: int | None = Field(default=None, ge=1, le=100)
    kafka_message_bytes: int = Field(default=1_000_000, ge=100_000)  # Kafka's own default is 1,048,588
    kafka_tls: bool = False
    kafka_ca_file: Path | None = None
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None

    def brokers(self) -> list[str]:
        """
        >>> KafkaSettings(kafka_url="kafka://one:9093,two").brokers()
        ['one:9093', 'two:9092']
        """
        found = [_BROKER.fullmatch(part.strip()) for part in re.split("[,;]", self.kafka_url or "")]
        if not all(found):
            raise InputError(
                "FLEETDX_KAFKA_URL or its flag must be kafka://host:port, with commas between several "
                "brokers; a login goes in FLEETDX_KAFKA_USERNAME and FLEETDX_KAFKA_PASSWORD"
            )
        return [broker[1] + (broker[2] or ":9092") for broker in found if broker]

    def client_options(self) -> dict[str, Any]:
        """What every aiokafka client is given."""
        tls = self._tls()
        options = {
            "bootstrap_servers": self.brokers(),
            "client_id": "fleetdx",
            "request_timeout_ms": 20_000,
            "security_protocol": "SSL" if tls else "PLAINTEXT",
            "ssl_context": tls,
        }
        if self.kafka_username and self.kafka_password:
            return options | {
                "security_protocol": "SASL_SSL" if tls else "SASL_PLAINTEXT",
                "sasl_mechanism": self.kafka_sasl_mechanism,
                "sasl_plain_username": self.kafka_username,
                "sasl_plain_password": self.kafka_password.get_secret_value(),
            }
        if self.kafka_username or self.kafka_password:
            raise InputError("FLEETDX_KAFKA_USERNAME and FLEETDX_KAFKA_PASSWORD go together; set both")
        return options

    def _tls(self) -> ssl.SSLContext | None:
        """Naming a certificate turns TLS on. The broker's certificate and name are always checked."""
        files = [file for file in (self.kafka_ca_file, self.kafka_cert_file, self.kafka_key_file) if file]
        if not (self.kafka_tls or files):
            return None
        if self.kafka_key_file and not self.kafka_cert_file:
            raise InputError("FLEETDX_KAFKA_KEY_FILE needs FLEETDX_KAFKA_CERT_FILE")
        try:
            context = ssl.create_default_context(cafile=self.kafka_ca_file)
            if self.kafka_cert_file:
                context.load_cert_chain(self.kafka_cert_file, self.kafka_key_file, password="")
        except OSError as error:
            cause = f"Kafka's TLS files must be readable, unencrypted PEM: {error.strerror}"
            raise InputError.at(", ".join(map(str, files)), None, cause) from None
        return context


class WorkerSettings(KafkaSettings, ServiceSettings):
    kafka_group: str | None = Field(default=None, pattern=_KAFKA_NAME)
    kafka_session_seconds: float = Field(default=15, ge=1, le=300)  # Kafka refuses under 6 by default
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(default=None, ge=1, le=65_535)
    stall_seconds: float = Field(default=60, gt=0)

    @property
    def group(self) -> str:
        return self.kafka_group or self.topic_prefix

    @property
    def patience(self) -> float:
        """A partition may go unread for a session and a rebalance, which is not its assets' silence."""
        return self.patience_seconds + 2 * self.kafka_session_seconds
