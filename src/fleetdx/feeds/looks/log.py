"""An asset's looks in columns: all that is kept of its signals."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.domain.limits import READINGS_PER_ASSET

Marks = tuple[str, ...]
"""The codes seen for one look, and each label as `reading = label`."""

COUNT, MEAN, SPREAD = range(3)
MOST_NAMES = 2 * READINGS_PER_ASSET  # in one log; those that were sent longest ago make room

_TIME_BYTES, _CELL, _NO_SUMS = 8, np.dtype(np.float32), np.empty(0)
dump_page = msgspec.msgpack.Encoder().encode
_names_of = lru_cache(maxsize=256)(msgspec.msgpack.Decoder(tuple[str, ...]).decode)


class PackedLog(Struct, array_like=True, gc=False):
    """Some looks as a page stores them. More are added to it without making any array."""

    names: msgspec.Raw  # still encoded, since most pages have the same ones
    times: bytearray
    cells: bytearray
    marks: dict[int, Marks]  # of the looks that have any

    def extend(self, later: "PackedLog") -> bool:
        """Returns whether it could, as it can if they have the same readings."""
        if later.names != self.names:
            return False
        for at, marks in later.marks.items():
            self.marks[len(self.times) // _TIME_BYTES + at] = marks
        self.times += later.times
        self.cells += later.cells
        return True

    def unpacked(self) -> "LookLog":
        names, looks = _names_of(bytes(self.names)), len(self.times) // _TIME_BYTES
        marks: list[Marks] = [()] * looks
        for at, seen in self.marks.items():
            marks[at] = seen
        return LookLog(
            names, np.frombuffer(self.times), np.ndarray((looks, len(names), 3), _CELL, self.cells), marks
        )


load_page = msgspec.msgpack.Decoder(PackedLog).decode


class LookLog(Struct, frozen=True, gc=False):
    """Each look holds what the asset sent since the look before. Its time is that of the last of it."""

    names: tuple[str, ...]
    times: Floats
    cells: NDArray[np.float32]  # looks by readings by `COUNT`, `MEAN` and `SPREAD`; all 0 without a sample
    marks: Sequence[Marks]
    left_out: Floats = _NO_SUMS  # of an abridged log: see `sum_left_out`

    def __len__(self) -> int:
        return len(self.times)

    def part(self, start: int, end: int) -> "LookLog":
        return LookLog(self.names, self.times[start:end], self.cells[start:end], self.marks[start:end])

    def cells_of(self, names: Sequence[str]) -> NDArray[np.float32]:
        """The cells of these readings, in their order."""
        if tuple(names) == self.names:
            return self.cells
        cells = np.zeros((len(self), len(names), 3), np.float32)
        column_of = {name: column for column, name in enumerate(self.names)}
        shared = [at for at, name in enumerate(names) if name in column_of]
        cells[:, shared] = self.cells[:, [column_of[names[at]] for at in shared]]
        return cells

    @classmethod
    def join(cls, logs: Sequence["LookLog"]) -> "LookLog":
        """One after another, with readings matched by name."""
        if len(logs) == 1:
            return logs[0]
        names = logs[0].names if logs else ()
        if any(log.names != names for log in logs):
            latest_first = dict.fromkeys(chain.from_iterable(log.names for log in reversed(logs)))
            names = tuple(sorted(islice(latest_first, MOST_NAMES)))
        times = np.concatenate([np.empty(0), *(log.times for log in logs)])
        cells = np.concatenate([np.empty((0, len(names), 3), _CELL), *(log.cells_of(names) for log in logs)])
        return cls(names, times, np.ascontiguousarray(cells), [marks for log in logs for marks in log.marks])

    def take(self, looks: Sequence[int]) -> "LookLog":
        return LookLog(self.names, self.times[looks], self.cells[looks], [self.marks[at] for at in looks])

    def packed(self) -> PackedLog:
        """Without the readings that it has no sample of, so that equal looks give equal bytes."""
        names, cells = self.names, self.cells
        if not (len(cells) and all(cells[-1, :, COUNT].tolist())):
            sent = np.flatnonzero(cells[:, :, COUNT].any(axis=0)).tolist()
            names, cells = tuple(names[at] for at in sent), cells[:, sent]
        marks = {at: seen for at, seen in enumerate(self.marks) if seen}
        return PackedLog(encoded_names(names), bytearray(self.times.data), bytearray(cells.data), marks)

    @classmethod
    def load(cls, pages: Iterable[bytes], *then: PackedLog) -> "LookLog":
        """The looks of these pages, and `then` some more."""
        return cls.of([*map(load_page, pages), *then])

    @classmethod
    def of(cls, parts: Iterable[PackedLog]) -> "LookLog":
        """It uses them up."""
        unlike: list[PackedLog] = []
        for part in parts:
            if part.times and not (unlike and unlike[-1].extend(part)):
                unlike.append(part)
        return unlike[0].unpacked() if len(unlike) == 1 else cls.join([part.unpacked() for part in unlike])


def encoded_names(names: Sequence[str]) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode(names))


def label_mark(reading: str, label: str) -> str:
    return f"{reading} = {label}"


def codes_among(marks: Marks) -> list[str]:
    """
    >>> codes_among(("P0087", label_mark("lamp", "amber")))
    ['P0087']
    """
    return [mark for mark in marks if " = " not in mark]
