"""An asset's looks in columns: all that is kept of its signals."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, groupby, islice
from operator import itemgetter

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

_Page = tuple[msgspec.Raw, bytes, bytes, dict[int, Marks]]  # the names, times, cells and marks
_NAMES, _TIME_BYTES, _NO_SUMS = itemgetter(0), 8, np.empty(0)
_load = msgspec.msgpack.Decoder(_Page).decode
_dump = msgspec.msgpack.Encoder().encode
# Most pages have the same names.
_unpacked = lru_cache(maxsize=256)(msgspec.msgpack.Decoder(tuple[str, ...]).decode)
_packed = lru_cache(maxsize=256)(lambda names: msgspec.Raw(_dump(names)))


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
        times, cells, marks = bytearray(), bytearray(), list[Marks]()
        for log in logs:
            times += log.times.data
            cells += log.cells_of(names).data
            marks += log.marks
        return cls._of_bytes(names, times, cells, marks)

    def take(self, looks: Sequence[int]) -> "LookLog":
        return LookLog(self.names, self.times[looks], self.cells[looks], [self.marks[at] for at in looks])

    def dump(self, start: int = 0, end: int | None = None) -> bytes:
        """A page of these looks, without the readings they lack, so that equal looks give equal bytes."""
        names, cells, marks = self.names, self.cells[start:end], self.marks[start:end]
        if not (marks and all(cells[-1, :, COUNT].tolist())):
            sent = np.flatnonzero(cells[:, :, COUNT].any(axis=0)).tolist()
            names, cells = tuple(names[at] for at in sent), cells[:, sent]
        marked = {at: seen for at, seen in enumerate(marks) if seen} if any(marks) else {}
        return _dump((names, self.times[start:end].tobytes(), cells.tobytes(), marked))

    @classmethod
    def load(cls, pages: Iterable[bytes], then: "LookLog | None" = None) -> "LookLog":
        """The looks of these pages, and `then` some more. Like pages are copied only once."""
        parts = list(map(_load, pages))
        if then is not None and then.marks:
            marked = dict(enumerate(then.marks)) if any(then.marks) else {}
            parts.append((_packed(then.names), then.times.tobytes(), then.cells.tobytes(), marked))
        return cls.join([cls._of_parts(alike) for _, alike in groupby(parts, _NAMES)])

    @classmethod
    def _of_parts(cls, alike: Iterable[_Page]) -> "LookLog":
        names, times, cells, marked = zip(*alike, strict=True)
        joined = bytearray().join(times)
        marks: list[Marks] = [()] * (len(joined) // _TIME_BYTES)
        if any(marked):
            first = 0
            for its_times, its_marks in zip(times, marked, strict=True):
                for at, seen in its_marks.items():
                    marks[first + at] = seen
                first += len(its_times) // _TIME_BYTES
        return cls._of_bytes(_unpacked(bytes(names[0])), joined, bytearray().join(cells), marks)

    @classmethod
    def _of_bytes(
        cls, names: tuple[str, ...], times: bytearray, cells: bytearray, marks: list[Marks]
    ) -> "LookLog":
        shape = len(marks), len(names), 3
        return cls(names, np.frombuffer(times), np.ndarray(shape, np.float32, cells), marks)


def label_mark(reading: str, label: str) -> str:
    return f"{reading} = {label}"


def codes_among(marks: Marks) -> list[str]:
    """
    >>> codes_among(("P0087", label_mark("lamp", "amber")))
    ['P0087']
    """
    return [mark for mark in marks if " = " not in mark]
