"""The message that says why another was refused, and carries its bytes."""

import base64

from msgspec import Struct

from fleetdx.domain.messages import encode
from fleetdx.stream.producer import KeyedMessage

_QUOTED = 1_000  # of a key, an error or a message's text
_ALL_BUT_THE_BYTES = 32_000  # those three at six bytes for each character, and room to spare


class MessageOrigin(Struct, omit_defaults=True):
    """Where a message came from: a topic, or `http`."""

    source: str
    partition: int | None = None
    offset: int | None = None


def reject(
    key: bytes | None, message: bytes | None, error: str, origin: MessageOrigin, limit: int
) -> KeyedMessage:
    """A record of at most `limit` bytes. `size` shows whether the message had to be cut to fit.

    >>> reject(b"c1", b"[]", "not an object", MessageOrigin("http"), 100_000)[1]
    b'{"error":"not an object","origin":{"source":"http"},"size":2,"message":"[]","message_base64":"W10="}'
    """
    message = message or b""
    fields = {
        "error": error[:_QUOTED],
        "origin": origin,
        "size": len(message),
        "message": message[:_QUOTED].decode(errors="replace"),
        "message_base64": base64.b64encode(message[: (limit - _ALL_BUT_THE_BYTES) * 3 // 4]).decode(),
    }
    return (key or b"")[:_QUOTED], encode(fields)
