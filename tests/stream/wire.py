"""Record batches as a producer writes them, including those that aiokafka's producer cannot."""

import struct
from functools import lru_cache

from aiokafka import codec
from aiokafka.record.util import calc_crc32c, encode_varint

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
_TRANSACTIONAL, _CONTROL = 0x10, 0x20
_SNAPPY_HEADER = 16


def batch(values, compression=None, producer=-1):
    """With a `producer`, it is part of a transaction. A repeated value is compressed only once."""
    pieces = [piece for at, value in enumerate(values) for piece in _record(at, b"k%d" % at, value)]
    if compression:
        pieces = [_compressed(compression, piece) for piece in pieces if piece]
    if compression == "snappy":
        pieces[1:] = [piece[_SNAPPY_HEADER:] for piece in pieces[1:]]
    attributes = CODECS.get(compression, 0) | _TRANSACTIONAL * (producer >= 0)
    return framed(b"".join(pieces), len(values), attributes, producer)


def marker(producer, commit):
    """What a broker writes at the end of a transaction."""
    record = _record(0, struct.pack(">hh", 0, commit), bytes(6))
    return framed(b"".join(record), 1, _TRANSACTIONAL | _CONTROL, producer)


def framed(records, count, attributes, producer=-1):
    checked = struct.pack(">hiqqqhii", attributes, count - 1, 1000, 1000, producer, 0, 0, count) + records
    return struct.pack(">qiibI", 0, 9 + len(checked), 0, 2, calc_crc32c(checked)) + checked


def _record(at, key, value):
    head = bytes(2) + _varint(at) + _varint(len(key)) + key + _varint(-1 if value is None else len(value))
    return _varint(len(head) + len(value or b"") + 1) + head, value or b"", _varint(0)


def _varint(number):
    written = bytearray()
    encode_varint(number, written.append)
    return bytes(written)


@lru_cache(maxsize=8)
def _compressed(compression, piece):
    return bytes(getattr(codec, f"{compression}_encode")(piece))
