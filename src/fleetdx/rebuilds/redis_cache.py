"""Redis as a cache of model files, and a bell that rings when the model in service changes.

Nothing here is trusted or needed. A file is kept under its digest and checked against it, and the bell
says only that the ledger is worth a look.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from fleetdx.domain.errors import InputError
from fleetdx.domain.redaction import redacted
from fleetdx.ledger.models import digest_of

log = logging.getLogger(__name__)

CHANNEL = "fleetdx:models"
_KEY = "fleetdx:model:{}"
_KEEP_SECONDS = 24 * 3600
_TIMEOUT_SECONDS = 1
_RECONNECT_SECONDS = 1
_LISTEN_SECONDS = 0.2


class RedisCache:
    """No method raises when Redis is down, full or hung."""

    def __init__(self, url: str) -> None:
        try:
            self._redis = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise InputError(
                "FLEETDX_REDIS_URL must be redis://HOST:PORT/DB or rediss://HOST:PORT/DB"
            ) from None
        self._trouble = ""

    def close(self) -> None:
        self._redis.close()

    def get(self, digest: str) -> bytes | None:
        with self._tolerantly():
            file = self._redis.get(_KEY.format(digest))
            if isinstance(file, bytes) and digest_of(file) == digest:
                return file
            if file is not None:
                log.warning("the model in Redis is damaged; reading the ledger's")
        return None

    def put(self, file: bytes) -> None:
        with self._tolerantly():
            self._redis.set(_KEY.format(digest_of(file)), file, ex=_KEEP_SECONDS)

    def ring(self) -> None:
        with self._tolerantly():
            self._redis.publish(CHANNEL, b"")

    def listen(self, on_ring: Callable[[], None], stopping: threading.Event) -> None:
        """Until `stopping` is set, and across Redis's restarts."""
        while not stopping.is_set():
            with self._tolerantly(), self._redis.pubsub() as bell:
                bell.subscribe(CHANNEL)
                while not stopping.is_set():
                    if bell.get_message(timeout=_LISTEN_SECONDS):
                        self._trouble = ""
                        on_ring()
            stopping.wait(_RECONNECT_SECONDS)

    @contextmanager
    def _tolerantly(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            trouble = redacted(str(error))
            if trouble != self._trouble:
                log.warning("models come from the ledger alone while Redis fails: %s", trouble)
            self._trouble = trouble
