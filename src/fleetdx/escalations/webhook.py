"""Calling the user's webhook, signed as Standard Webhooks lays down, until each call is taken."""

import base64
import binascii
import hashlib
import hmac
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import httpx

from fleetdx.domain.errors import InputError
from fleetdx.ledger.outbox import Message, Outbox, Parcel

log = logging.getLogger(__name__)

CallKind = Literal["escalation", "repair", "withdrawal", "resolution"]
Call = tuple[CallKind, Message]

_TIMEOUT_SECONDS = 10
_CALLS_AT_ONCE = 16
_LONGEST_DELAY_SECONDS = 600


def event(kind: CallKind, message: Message) -> Message:
    """
    >>> event("repair", ("c1", b'{"case_id":"c1"}'))
    ('c1', b'{"type":"repair","data":{"case_id":"c1"}}')
    """
    case_id, data = message
    return case_id, b'{"type":"%b","data":%b}' % (kind.encode(), data)


class Webhook:
    def __init__(self, outbox: Outbox, url: str, secret: str, clock: Callable[[], float]) -> None:
        self._outbox = outbox
        self._clock = clock
        try:
            self._url = httpx.URL(url)
            encoded = secret.removeprefix("whsec_")
            self._key = secret.encode() if encoded == secret else base64.b64decode(encoded, validate=True)
        except httpx.InvalidURL:
            raise InputError("FLEETDX_WEBHOOK_URL is not a valid URL") from None
        except binascii.Error:
            raise InputError(
                "FLEETDX_WEBHOOK_SECRET starts with whsec_, so the rest must be base64"
            ) from None
        self._client = httpx.Client(timeout=_TIMEOUT_SECONDS)

    def close(self) -> None:
        self._client.close()

    def deliver(self) -> bool:
        """Make the calls that are due. Returns whether any was taken, so that more may be worth trying."""
        parcels = self._outbox.take("webhook", _CALLS_AT_ONCE)
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as threads:
            failures = list(zip(parcels, threads.map(self._call, parcels), strict=True))
        taken = [parcel for parcel, failure in failures if not failure]
        self._outbox.delivered(taken)
        self._outbox.postpone(
            [(p, min(2**p.attempts, _LONGEST_DELAY_SECONDS), failure) for p, failure in failures if failure]
        )
        if causes := [failure for _, failure in failures if failure]:
            log.warning("%d webhook calls failed and will be tried again: %s", len(causes), causes[0])
        return bool(taken)

    def _call(self, parcel: Parcel) -> str | None:
        """Why the call failed, if it did. The cause never holds the URL, which may be a secret."""
        [(_, body)] = parcel.messages
        call_id = f"msg_{parcel.id}_{hashlib.sha256(body).hexdigest()[:16]}"
        timestamp = str(int(self._clock()))
        signature = hmac.digest(self._key, f"{call_id}.{timestamp}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": call_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            with self._client.stream("POST", self._url, content=body, headers=headers) as response:
                return None if response.is_success else f"HTTP {response.status_code}"
        except (httpx.HTTPError, UnicodeError) as error:
            return type(error).__name__
