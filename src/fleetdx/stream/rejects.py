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


class RejectedMessage(Struct, gc=False):
    """`size` is that of the whole message, of which `message` may be only the start."""

    key: bytes | None
    message: bytes
    size: int
    error: str
    origin: MessageOrigin

    def record(self, limit: int) -> KeyedMessage:
        """It carries as much of the message as fits in `limit` bytes.

        >>> RejectedMessage(b"c1", b"[]", 2, "no object", MessageOrigin("http")).record(100_000)[1]
        b'{"error":"no object","origin":{"source":"http"},"size":2,"message":"[]","message_base64":"W10="}'
        """
        carried = self.message[: max(0, limit - _ALL_BUT_THE_BYTES) * 3 // 4]
        fields = {
            "error": self.error[:_QUOTED],
            "origin": self.origin,
            "size": self.size,
            "message": carried[:_QUOTED].decode(errors="replace"),
            "message_base64": base64.b64encode(carried).decode(),
        }
        return (self.key or b"")[:_QUOTED], encode(fields)
