"""The signature of a webhook call, as Standard Webhooks lays it down."""

import base64
import hmac
from collections.abc import Sequence

from fleetdx.domain.errors import InputError

_PREFIX = "whsec_"


def signing_keys(secret: str) -> list[list[bytes]]:
    """The sets of keys that a receiver may expect a call to be signed with, the likeliest first.

    The standard's libraries decode a secret without the prefix as base64 too, and look for their signature
    among several. Other receivers take such a secret as it stands, and some of them expect one signature.

    >>> signing_keys("whsec_a2V5"), signing_keys("a2V5"), signing_keys("a")
    ([[b'key']], [[b'a2V5', b'key'], [b'a2V5']], [[b'a']])
    """
    if secret.startswith(_PREFIX):
        if key := _decoded(secret.removeprefix(_PREFIX)):
            return [[key]]
        raise InputError(f"FLEETDX_WEBHOOK_SECRET starts with {_PREFIX}, so the rest must be base64")
    plain, decoded = secret.encode(), _decoded(secret)
    return [[plain, decoded], [plain]] if decoded else [[plain]]


def signature(keys: Sequence[bytes], call_id: str, timestamp: str, body: bytes) -> str:
    signed = f"{call_id}.{timestamp}.".encode() + body
    return " ".join(f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys)


def _decoded(text: str) -> bytes:
    """As the standard's Python library does it: padding is optional, and other characters are skipped."""
    try:
        return base64.b64decode(text + "==")
    except ValueError:
        return b""
