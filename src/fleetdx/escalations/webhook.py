"""Calling the user's webhook, signed as Standard Webhooks lays down, until each call is taken."""

import hashlib
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Literal, NamedTuple

import httpx

from fleetdx.domain.errors import InputError
from fleetdx.escalations.signatures import signature, signing_keys
from fleetdx.ledger.outbox import Message, Outbox, Parcel

log = logging.getLogger(__name__)

CallKind = Literal["escalation", "repair", "withdrawal", "resolution"]
Call = tuple[CallKind, Message]

_TIMEOUT_SECONDS = 10
_CALLS_AT_ONCE = 16
_LONGEST_DELAY_SECONDS = 600
_LONGEST_PAUSE_SECONDS = 86_400  # whatever a receiver asks for
_GONE = "HTTP 410"
_NOT_ABOUT_THE_CALL = (
    "HTTP 429",
    "HTTP 502",
    "HTTP 503",
    "HTTP 504",
    _GONE,
    "ConnectError",
    "ConnectTimeout",
)


def event(kind: CallKind, message: Message) -> Message:
    """
    >>> event("repair", ("c1", b'{"case_id":"c1"}'))
    ('c1', b'{"type":"repair","data":{"case_id":"c1"}}')
    """
    case_id, data = message
    return case_id, b'{"type":"%b","data":%b}' % (kind.encode(), data)


class _Failure(NamedTuple):
    """The cause never holds the URL, which may be a secret."""

    cause: str
    retry_after: float = 0


class Webhook:
    """It makes no call while the receiver has asked for a pause, nor again after a 410. The calls wait."""

    def __init__(self, outbox: Outbox, url: str, secret: str, clock: Callable[[], float]) -> None:
        self._outbox = outbox
        self._clock = clock
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            raise InputError("FLEETDX_WEBHOOK_URL is not a valid URL") from None
        self._keys = signing_keys(secret)
        self._keys_taken = self._keys[0]  # those of the last call that was taken
        self._paused_until = 0.0
        self._client = httpx.Client(timeout=_TIMEOUT_SECONDS)

    def close(self) -> None:
        self._client.close()

    def deliver(self) -> bool:
        """Make the calls that are due. Returns whether any was taken, so that more may be worth trying."""
        if self._clock() < self._paused_until:
            return False
        parcels = self._outbox.take("webhook", _CALLS_AT_ONCE)
        keys = list(map(self._keys_for, parcels))
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as threads:
            results = list(zip(parcels, threads.map(self._call, parcels, keys), strict=True))
        failed = [(parcel, failure) for parcel, failure in results if failure]
        self._pause_for([failure for _, failure in failed])
        self._outbox.delivered([parcel for parcel, failure in results if not failure])
        self._outbox.postpone(
            [(p, max(min(2**p.attempts, _LONGEST_DELAY_SECONDS), f.retry_after), f.cause) for p, f in failed]
        )
        return len(failed) < len(parcels)

    def _pause_for(self, failures: list[_Failure]) -> None:
        if any(failure.cause == _GONE for failure in failures):
            self._paused_until = float("inf")
            log.error(
                "the webhook answered 410 Gone, so this process calls it no more; the calls are kept until "
                "it is restarted, with a new FLEETDX_WEBHOOK_URL if the address has changed"
            )
        elif failures:
            self._paused_until = self._clock() + max(failure.retry_after for failure in failures)
            log.warning(
                "%d webhook calls failed and will be tried again: %s", len(failures), failures[0].cause
            )

    def _call(self, parcel: Parcel, keys: list[bytes]) -> _Failure | None:
        [(_, body)] = parcel.messages
        call_id = f"msg_{parcel.id}_{hashlib.sha256(body).hexdigest()[:16]}"
        timestamp = str(int(self._clock()))
        headers = {
            "content-type": "application/json",
            "webhook-id": call_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": signature(keys, call_id, timestamp, body),
        }
        try:
            with self._client.stream("POST", self._url, content=body, headers=headers) as response:
                if not response.is_success:
                    asked = retry_after(response.headers.get("retry-after", ""), self._clock())
                    return _Failure(f"HTTP {response.status_code}", asked)
        except (httpx.HTTPError, UnicodeError) as error:
            return _Failure(type(error).__name__)
        self._keys_taken = keys
        return None

    def _keys_for(self, parcel: Parcel) -> list[bytes]:
        """Every other attempt at a call that was refused is signed the other way, if the secret has two."""
        usual = self._keys_taken
        if parcel.attempts % 2 and parcel.failure not in _NOT_ABOUT_THE_CALL:
            return next((keys for keys in self._keys if keys != usual), usual)
        return usual


def retry_after(header: str, now: float) -> float:
    """The seconds that a `Retry-After` header asks for, or 0 if it cannot be read.

    >>> retry_after("120", 0), retry_after("Thu, 01 Jan 1970 00:05:00 GMT", 100), retry_after("soon", 0)
    (120.0, 200.0, 0.0)
    """
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if header.isdecimal():
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    return min(max(seconds, 0.0), _LONGEST_PAUSE_SECONDS)
