"""Keeps secrets out of logs and error messages."""

import re
from collections.abc import Iterable

_HIDDEN = "***"
_URL_PASSWORD = re.compile(r"(?<=://)([^\s:/]*:)\S{0,2048}(?=@)")
_NAMED_SECRET = re.compile(r"(?i)((?:password|secret|token)=|bearer )[^\s&'\"]+")


def redacted(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without `secrets`, and without the passwords of its URLs.

    >>> redacted("cannot reach postgresql://fleetdx:p@ss@db/fleetdx?sslpassword=key")
    'cannot reach postgresql://fleetdx:***@db/fleetdx?sslpassword=***'
    """
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    return _NAMED_SECRET.sub(rf"\1{_HIDDEN}", _URL_PASSWORD.sub(rf"\1{_HIDDEN}", text))
