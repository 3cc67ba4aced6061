"""The messages in a request's body: JSON Lines, a JSON array, or JSON that is spread over lines."""

import re

import msgspec
from fastapi import HTTPException

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError

DOCUMENT_BYTES = 16 * 1024 * 1024  # of a body that is not JSON Lines, which must be parsed to be counted

_FIRST_LINE = re.compile(rb"\s*(.*)")
_LINE_WITH_A_MESSAGE = re.compile(rb"^\{.*\}\r?$", re.MULTILINE)
_VALUES = msgspec.json.Decoder(msgspec.Raw)
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])


class MalformedBodyError(InputError):
    """JSON that cannot be parted into messages. It goes wrong at `line`."""

    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


def messages_in(body: bytes) -> list[bytes]:
    r"""Each on one line. `body` has no white space at its end.

    >>> messages_in(b'{"a": 1}\n{broken'), messages_in(b'[{"a": 1}, 2]'), messages_in(b'{\n  "a": 1\n}')
    ([b'{"a": 1}', b'{broken'], [b'{"a":1}', b'2'], [b'{"a":1}'])
    """
    if _starts_a_document(body):
        try:
            return _parted(body)
        except (MalformedBodyError, HTTPException):
            if not _LINE_WITH_A_MESSAGE.search(body):  # else it is JSON Lines with a bad first line
                raise
    within(body.count(b"\n") + 1, limits.LINES_PER_REQUEST, "lines")
    return body.split(b"\n") if body else []


def within(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise HTTPException(413, f"the limit is {limit:,} {unit} a request; send the lines in several")


def _starts_a_document(body: bytes) -> bool:
    """Whether the first line opens an array, or an object that it does not close."""
    first = _FIRST_LINE.match(body)
    if not first or first.end() == len(body):
        return bool(first and first[1].startswith(b"["))
    try:
        _VALUES.decode(first[1])
    except (msgspec.DecodeError, RecursionError):
        return first[1].startswith((b"{", b"["))
    return False


def _parted(body: bytes) -> list[bytes]:
    if len(body) > DOCUMENT_BYTES:
        raise HTTPException(413, f"the limit is {DOCUMENT_BYTES:,} bytes unless each message is one line")
    try:
        values = _ITEMS.decode(body) if body.lstrip().startswith(b"[") else _VALUES.decode_lines(body)
        within(len(values), limits.LINES_PER_REQUEST, "messages")
        return [msgspec.json.format(value, indent=-1) for value in values]
    except RecursionError:
        raise MalformedBodyError("the body is nested too deeply", 1) from None
    except msgspec.DecodeError as error:
        at = re.search(r"\(byte (\d+)\)", str(error))
        line = body.count(b"\n", 0, int(at[1]) if at else len(body)) + 1
        raise MalformedBodyError(f"{error}; nothing was stored", line) from None
