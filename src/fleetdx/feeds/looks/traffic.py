"""Signals that no look has taken yet, by asset, packed as they wait in the ledger.

Numbers are packed in pieces, which can be put one after another. A piece is a whole number of 8-byte words: a
heading, the readings' names, and then rows of doubles that each hold a time and those readings' values. The
heading's lowest byte is 0, its next four count the words of the rows, and its last three those of the names.

What else a signal holds makes an event, and events are stored as a MessagePack list of signals.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache, partial
from math import isnan, nan

import msgspec
import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.limits import NAME_CHARACTERS
from fleetdx.domain.signals import Measured, Signal, SignalBatch
from fleetdx.domain.values import number_or_label
from fleetdx.engine.compiled import Ints

BETWEEN_NAMES = "\0"  # no name holds it
WORD, ROWS_SHIFT, NAMES_SHIFT = 8, 8, 40
_PADDING = b"\xff"  # ends the names, since no text holds it
_EVENT_BYTES = 64

_load_signals = msgspec.msgpack.Decoder(list[Signal]).decode
_dump_signals = msgspec.msgpack.Encoder().encode


class Traffic:
    """In any order, and with any duplicates."""

    def __init__(self) -> None:
        self.numbers: dict[str, bytearray] = defaultdict(bytearray)
        self.events: dict[str, list[Signal]] = defaultdict(list)

    @classmethod
    def of(cls, batch: SignalBatch, asset_of: Callable[[str], str]) -> "Traffic":
        """`asset_of` gives the one key for all of an asset's names."""
        traffic = cls()
        for samples in batch.samples:
            order, names = np.argsort(samples.asset_of, kind="stable"), packed_names(samples.names)
            table = np.column_stack([samples.times, samples.values]).astype(np.float64)[order]
            ends = np.bincount(samples.asset_of, minlength=len(samples.assets)).cumsum()
            for asset, rows in zip(samples.assets, np.split(table, ends[:-1]), strict=True):
                if len(rows) and samples.names:
                    traffic.numbers[asset_of(asset)] += piece_of(names, rows)
        for signal in batch.signals:
            traffic.add(asset_of(signal.asset), *packed(signal))
        return traffic

    def add(self, asset: str, piece: bytes, event: Signal | None) -> None:
        self.numbers[asset] += piece
        if event:
            self.events[asset].append(event)

    def add_rows(self, rows: Sequence[tuple[str, bytes]]) -> None:
        """As `rows` gave them."""
        numbers = self.numbers
        for asset, stored in rows:
            if stored[0]:
                for signal in _load_signals(stored):
                    self.add(asset, *packed(signal))
            else:
                numbers[asset] += stored

    def rows(self, but: Container[str] = ()) -> list[tuple[str, bytes | bytearray]]:
        """To be stored."""
        events = [(asset, _dump_signals(some)) for asset, some in self.events.items() if asset not in but]
        return [*(row for row in self.numbers.items() if row[1] and row[0] not in but), *events]

    def size(self, asset: str) -> int:
        """Roughly, in bytes."""
        return len(self.numbers.get(asset, b"")) + _EVENT_BYTES * len(self.events.get(asset, ()))


def packed(signal: Signal) -> tuple[bytes, Signal | None]:
    """A piece with its numbers, and an event if it holds anything else."""
    piece, labels = b"", None
    if readings := signal.readings:
        try:
            piece = row_packer(*readings)(signal.time, *readings.values())
        except struct.error:  # a text or a null is among them
            readings, labels = _numbers_and_labels(readings)
            piece = row_packer(*readings)(signal.time, *readings.values()) if readings else b""
    if labels or signal.raised or signal.cleared or signal.codes is not None:
        return piece, Signal("", signal.time, labels or {}, signal.raised, signal.cleared, signal.codes)
    return piece, None


def packed_names(names: Sequence[str]) -> bytes:
    text = BETWEEN_NAMES.join(name.replace(BETWEEN_NAMES, "") for name in names).encode()
    return text + _PADDING * (WORD - len(text) % WORD)


def unpacked_names(packed: bytes) -> list[list[str]]:
    """Of several pieces, one after another.

    >>> unpacked_names(packed_names(["oil_kpa", "rpm"]) + packed_names([""]) + packed_names(["egt"]))
    [['oil_kpa', 'rpm'], [''], ['egt']]
    """
    found, start = [], 0
    while start < len(packed):
        end = packed.index(_PADDING, start)
        found.append(packed[start:end].decode().split(BETWEEN_NAMES))
        start = end + WORD - end % WORD
    return found


def piece_of(names: bytes, rows: Floats) -> bytes:
    return _heading(names, rows.size) + rows.tobytes()


def pieces_between(names: bytes, rows: Floats, starts: Ints, ends: Ints) -> list[bytes]:
    """A piece for each of these runs of rows, or nothing for an empty one."""
    words, size = rows.reshape(-1).view(np.uint8).data, rows.shape[1] * WORD
    runs = zip((starts * size).tolist(), (ends * size).tolist(), strict=True)
    return [
        _heading(names, (end - start) // WORD) + words[start:end] if end > start else b""
        for start, end in runs
    ]


def as_signals(names: Sequence[str], times: Floats, values: Floats) -> Iterator[Signal]:
    for time, row in zip(times.tolist(), values.tolist(), strict=True):
        yield Signal("", time, {name: v for name, v in zip(names, row, strict=True) if not isnan(v)})


def _heading(names: bytes, words: int) -> bytes:
    return (words << ROWS_SHIFT | len(names) // WORD << NAMES_SHIFT).to_bytes(WORD, "little") + names


@lru_cache(maxsize=512)
def row_packer(*names: str) -> Callable[..., bytes]:
    """It makes a piece of one row, from a time and the values."""
    heading = _heading(packed_names(names), 1 + len(names))
    return partial(struct.Struct(f"<{len(heading)}s{1 + len(names)}d").pack, heading)


def _numbers_and_labels(readings: dict[str, Measured]) -> tuple[dict[str, Measured], dict[str, Measured]]:
    numbers: dict[str, Measured] = {}
    labels: dict[str, Measured] = {}
    for name, value in readings.items():
        meant = number_or_label(value[:NAME_CHARACTERS], name) if isinstance(value, str) else value
        (labels if isinstance(meant, str) else numbers)[name] = nan if meant is None else meant
    return numbers, labels
