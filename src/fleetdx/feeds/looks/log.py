"""An asset's looks in columns: all that is kept of its signals."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats

Marks = tuple[str, ...]
"""The codes seen for one look, and each label as `reading = label`."""

_Stored = tuple[list[str], bytes, bytes, dict[int, Marks]]
_STORED = msgspec.msgpack.Decoder(_Stored)
COUNT, MEAN, SPREAD = range(3)


@dataclass(frozen=True)
class LookLog:
    """Each look holds what the asset sent since the look before. Its time is that of the last of it."""

    names: Sequence[str]
    times: Floats
    cells: NDArray[np.float32]  # looks by readings by `COUNT`, `MEAN` and `SPREAD`; all 0 without a sample
    marks: Sequence[Marks]

    def __len__(self) -> int:
        return len(self.times)

    def part(self, start: int, end: int) -> "LookLog":
        return LookLog(self.names, self.times[start:end], self.cells[start:end], self.marks[start:end])

    def cells_of(self, names: Sequence[str]) -> NDArray[np.float32]:
        """The cells of these readings, in their order."""
        if list(names) == list(self.names):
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
        names = sorted({name for log in logs for name in log.names})
        return cls(
            names,
            np.concatenate([np.empty(0), *(log.times for log in logs)]),
            np.concatenate(
                [np.empty((0, len(names), 3), np.float32), *(log.cells_of(names) for log in logs)]
            ),
            [marks for log in logs for marks in log.marks],
        )

    def dump(self) -> bytes:
        """Without the readings that it has no sample of, so that equal looks give equal bytes."""
        sent = np.flatnonzero(self.cells[:, :, COUNT].any(axis=0)).tolist()
        marks = {at: marks for at, marks in enumerate(self.marks) if marks}
        times, cells = self.times.astype("<f8").tobytes(), self.cells[:, sent].astype("<f4").tobytes()
        return msgspec.msgpack.encode(([self.names[at] for at in sent], times, cells, marks))

    @classmethod
    def load(cls, stored: bytes) -> "LookLog":
        names, packed_times, cells, marked = _STORED.decode(stored)
        times = np.frombuffer(packed_times, "<f8")
        marks: list[Marks] = [()] * len(times)
        for at, seen in marked.items():
            marks[at] = seen
        return cls(names, times, np.frombuffer(cells, "<f4").reshape(len(times), len(names), 3), marks)


def label_mark(reading: str, label: str) -> str:
    return f"{reading} = {label}"


def codes_among(marks: Marks) -> list[str]:
    """
    >>> codes_among(("P0087", label_mark("lamp", "amber")))
    ['P0087']
    """
    return [mark for mark in marks if " = " not in mark]
