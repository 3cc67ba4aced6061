"""Kafka's record batches, unpacked a little at a time.

aiokafka decompresses a batch whole, and half a megabyte of zstd can hold gigabytes. These classes take the
place of its own, so they follow its private API, which is why its version is pinned.
"""

import io
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import cramjam
from aiokafka import TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.memory_records import MemoryRecords
from msgspec import Struct

from fleetdx.domain import limits

KEPT_BYTES = 2 * limits.MESSAGE_BYTES  # of a message that is too large: all that its reject can carry

_START = struct.Struct(">qi")  # a batch's first offset, and the length of all that follows
_MAGIC_AT, _CODEC_AT, _COUNT_AT, _RECORDS_AT = 16, 22, 57, 61
_CODEC_MASK = 7
_STREAMED = {1: "gzip", 3: "lz4", 4: "zstd"}
_SNAPPY, _SNAPPY_BLOCKS = 2, b"\x82SNAPPY\0"
_SNAPPY_RATIO = 32  # the format cannot reach it
_DAMAGE = (OSError, EOFError, ValueError, IndexError, cramjam.DecompressionError)


class KafkaRecord(Struct, gc=False):
    """`size` is that of the whole value. With a `refusal`, `value` is only its start."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    size: int
    refusal: str | None = None
    topic: str = ""
    partition: int = 0


def unpack_gradually() -> None:
    """From now on, each aiokafka consumer of this process gives `KafkaRecord`s."""
    fetcher.MemoryRecords, fetcher.PartitionRecords = Batches, _PartitionRecords


class Batches:
    """What a broker sent of one partition. Its last batch may be cut short."""

    def __init__(self, sent: bytes) -> None:
        self._sent, self._at = sent, 0

    def size_in_bytes(self) -> int:
        return len(self._sent)

    def has_next(self) -> bool:
        return self._at + _START.size <= len(self._sent) and self._end() <= len(self._sent)

    def next_batch(self) -> Any:
        start, self._at = self._at, self._end()
        batch = self._sent[start : self._at]
        if len(batch) >= _RECORDS_AT and batch[_MAGIC_AT] == 2 and batch[_CODEC_AT] & _CODEC_MASK:
            return _CompressedBatch(batch)
        return MemoryRecords(batch).next_batch()

    def _end(self) -> int:
        length: int = _START.unpack_from(self._sent, self._at)[1]
        return self._at + _START.size + length


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def _consumer_record(self, tp: TopicPartition, record: Any) -> KafkaRecord:
        if type(record) is KafkaRecord:
            record.topic, record.partition = tp
            return record
        value = record.value
        return KafkaRecord(record.offset, record.timestamp, record.key, value, len(value or b""), None, *tp)


class _CompressedBatch:
    def __init__(self, batch: bytes) -> None:
        self._batch = batch
        self._header = DefaultRecordBatch(batch)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._header, name)

    def __iter__(self) -> Iterator[Any]:
        """A batch that cannot be read ends in one record that says so, since no retry would read it."""
        try:
            with self._open() as records:
                start = records.read(KEPT_BYTES + 1)
            if len(start) <= KEPT_BYTES:  # as nearly all are, and aiokafka's compiled parser is quicker
                yield from DefaultRecordBatch(self._uncompressed(start))
            else:
                with self._open() as records:
                    for _ in range(int.from_bytes(self._batch[_COUNT_AT:_RECORDS_AT])):
                        yield self._next_record(records)
        except (*_DAMAGE, fetcher.Errors.CorruptRecordException) as error:
            last = self._header.next_offset - 1
            refusal = f"the batch of offsets {self._header.base_offset} to {last} is damaged: {error}"
            size = len(self._batch)
            yield KafkaRecord(last, self._header.max_timestamp, None, self._batch[:KEPT_BYTES], size, refusal)

    def _open(self) -> BinaryIO:
        import pyarrow  # slow to import, and only for producers that compress

        codec, body = self._batch[_CODEC_AT] & _CODEC_MASK, self._batch[_RECORDS_AT:]
        if codec == _SNAPPY:
            return io.BufferedReader(_SnappyStream(body))
        if codec not in _STREAMED:
            raise ValueError(f"there is no codec {codec}")
        return io.BufferedReader(pyarrow.input_stream(pyarrow.py_buffer(body), _STREAMED[codec]))

    def _uncompressed(self, records: bytes) -> bytes:
        header = bytearray(self._batch[:_RECORDS_AT])
        _START.pack_into(header, 0, self._header.base_offset, _RECORDS_AT + len(records) - _START.size)
        header[_CODEC_AT] &= ~_CODEC_MASK
        return bytes(header) + records

    def _next_record(self, records: BinaryIO) -> KafkaRecord:
        header, fields = self._header, _Fields(records)
        fields.take(1)  # the attributes, of which there are none
        delay, offset = fields.number(), header.base_offset + fields.number()
        timestamp = header.max_timestamp if header.timestamp_type else header.first_timestamp + delay
        key, value = fields.take(fields.number()), fields.take(size := fields.number())
        fields.take(fields.left)  # the headers
        too_large = f"the message has {size:,} bytes; the limit is {limits.MESSAGE_BYTES:,}"
        return KafkaRecord(
            offset, timestamp, key, value, max(size, 0), too_large if size > KEPT_BYTES else None
        )


class _Fields:
    """The fields of the next record in a stream."""

    def __init__(self, records: BinaryIO) -> None:
        self._records, self.left = records, 0
        self.left = self.number()

    def number(self) -> int:
        """A zigzag varint."""
        number = 0
        for shift in range(0, 70, 7):
            byte = self._read(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return (number >> 1) ^ -(number & 1)
        raise ValueError("a number does not end")

    def take(self, size: int) -> bytes | None:
        """The first `KEPT_BYTES` of a field of this size. A null has the size -1."""
        if size > self.left:
            raise ValueError("a field is longer than its record")
        if size < 0:
            return None
        kept = self._read(min(size, KEPT_BYTES))
        for passed in range(KEPT_BYTES, size, KEPT_BYTES):
            self._read(min(size - passed, KEPT_BYTES))
        return kept

    def _read(self, size: int) -> bytes:
        if len(data := self._records.read(size)) < size:
            raise EOFError("it ends too soon")
        self.left -= size
        return data


class _SnappyStream(io.RawIOBase):
    """Java's producers write snappy in blocks of 32 kB, and others write a batch as one block."""

    def __init__(self, body: bytes) -> None:
        self._blocks, self._block = map(_unsnapped, _snappy_blocks(memoryview(body))), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._block = self._block or next(filter(None, self._blocks), self._block)
        size = min(len(buffer), len(self._block))
        buffer[:size], self._block = self._block[:size], self._block[size:]
        return size


def _snappy_blocks(body: memoryview) -> Iterator[memoryview]:
    if body[: len(_SNAPPY_BLOCKS)] != _SNAPPY_BLOCKS:
        yield body
        return
    at = len(_SNAPPY_BLOCKS) + 8  # past two version numbers
    while at < len(body):
        start, at = at + 4, at + 4 + int.from_bytes(body[at : at + 4])
        yield body[start:at]


def _unsnapped(block: Any) -> memoryview:
    if cramjam.snappy.decompress_raw_len(block) > _SNAPPY_RATIO * len(block):
        raise ValueError("a snappy block claims more than it can hold")
    return memoryview(cramjam.snappy.decompress_raw(block))
