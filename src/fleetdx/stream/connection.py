"""Why no broker can be reached. aiokafka says "Unable to bootstrap" whatever the cause."""

import asyncio
import ssl

from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import (
    IllegalSaslStateError,
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)
from aiokafka.protocol.metadata import MetadataRequest

from fleetdx.domain.errors import FleetdxError, InputError, UnavailableError
from fleetdx.stream.settings import KafkaSettings

_PATIENCE_SECONDS = 5
_HUNG_UP = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ConnectionResetError, KafkaConnectionError)


async def cause_of(failure: Exception, settings: KafkaSettings) -> FleetdxError:
    """Tries each broker once more. An `InputError` says that one refuses the settings and none takes them."""
    hosts = collect_hosts(settings.brokers(), randomize=False)
    causes = await asyncio.gather(*(_try(host, port, settings) for host, port, _ in hosts))
    if None in causes:
        return unavailable(failure, settings)
    return min(filter(None, causes), key=lambda cause: isinstance(cause, UnavailableError))


def unavailable(failure: Exception | str, settings: KafkaSettings) -> UnavailableError:
    return UnavailableError(
        f"Kafka at {', '.join(settings.brokers())}: {str(failure) or 'no answer in time'}"
    )


async def _try(host: str, port: int, settings: KafkaSettings) -> FleetdxError | None:
    options = settings.client_options()
    del options["bootstrap_servers"]
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            connection = await create_conn(host, port, **options)
            try:
                await connection.send(MetadataRequest([]))
            finally:
                connection.close()
    except (OSError, KafkaError) as error:
        return _named(error, f"Kafka at {host}:{port}", settings)
    return None


def _named(error: BaseException, broker: str, settings: KafkaSettings) -> FleetdxError:
    if isinstance(error.__cause__, ssl.SSLError):  # TLS 1.3 refuses a client after the handshake
        error = error.__cause__
    if isinstance(error, SaslAuthenticationFailed):
        return InputError(
            f"{broker}: Authentication failed for {settings.kafka_username!r} by "
            f"{settings.kafka_sasl_mechanism}; check FLEETDX_KAFKA_USERNAME and FLEETDX_KAFKA_PASSWORD"
        )
    if isinstance(error, UnsupportedSaslMechanismError | IllegalSaslStateError):
        return InputError(
            f"{broker} takes no login by {settings.kafka_sasl_mechanism} on this port; "
            "check FLEETDX_KAFKA_SASL_MECHANISM"
        )
    if isinstance(error, ssl.SSLCertVerificationError):
        return InputError(
            f"{broker}: its TLS certificate is not trusted ({error.reason}: {error.verify_message}); "
            "check FLEETDX_KAFKA_CA_FILE, and the broker's name in FLEETDX_KAFKA_URL"
        )
    if isinstance(error, _HUNG_UP):  # as a proxy does with no broker behind it, so this may pass
        return UnavailableError(
            f"{broker} hung up; if it is running, this port and fleetdx's settings disagree about TLS, "
            "a client certificate or a login"
        )
    if isinstance(error, ssl.SSLError):
        return InputError(
            f"{broker}: TLS failed ({error.reason}); check that this port speaks TLS, and "
            "FLEETDX_KAFKA_CERT_FILE if it asks for a client certificate"
        )
    if isinstance(error, TimeoutError) and settings.client_options()["ssl_context"]:
        return UnavailableError(f"{broker}: no answer in time over TLS")
    return UnavailableError(f"{broker}: {str(error) or 'no answer in time'}")
