"""Rows that come in any order, kept in a temporary file and read back by time."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import pairwise
from typing import IO, Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.domain.errors import UnavailableError

RUN_BYTES = 16 * 1024 * 1024  # held before they are sorted and written
SpilledRows = NDArray[np.void]
"""Rows with the fields `time`, `asset` and `values`."""

_Kind = TypeVar("_Kind", bound=Hashable)


class _SortedRun(NamedTuple):
    offset: int
    size: int
    dtype: np.dtype[Any]
    stride: int
    marks: Floats  # the time of every `stride`th row
    last: float


class Spill(Generic[_Kind]):
    """An external sort. Rows of one kind have one width, and memory holds only a sample of their times."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._waiting: dict[_Kind, list[SpilledRows]] = defaultdict(list)
        self._waiting_bytes = self._written = 0
        self._runs: list[tuple[_Kind, _SortedRun]] = []

    def __len__(self) -> int:
        return sum(run.size for _, run in self._runs)

    def add(self, kind: _Kind, times: Floats, assets: NDArray[np.int32], values: Floats) -> None:
        if not len(times):
            return
        records = np.empty(len(times), [("time", "f8"), ("asset", "i8"), ("values", "f8", values.shape[1:])])
        records["time"], records["asset"], records["values"] = times, assets, values
        self._waiting[kind].append(records)
        self._waiting_bytes += records.nbytes
        if self._waiting_bytes >= RUN_BYTES:
            self.flush()

    def flush(self) -> None:
        """Only rows that were flushed can be read."""
        while self._waiting:
            kind, parts = self._waiting.popitem()
            records = np.concatenate(parts)
            records = records.take(np.argsort(records["time"], kind="stable"))
            times, stride = records["time"], math.isqrt(len(records))
            run = _SortedRun(
                self._written, len(times), records.dtype, stride, times[::stride].copy(), times[-1]
            )
            self._runs.append((kind, run))
            try:
                self._file.seek(self._written)
                self._written += self._file.write(records.view(np.uint8).data)
                self._file.flush()
            except OSError as error:
                raise UnavailableError(
                    f"the signals cannot be sorted in the temporary folder: {error.strerror}; "
                    "set TMPDIR to a folder with more room"
                ) from None
        self._waiting_bytes = 0

    def between(self, start: float, end: float) -> dict[_Kind, SpilledRows]:
        """The rows with start <= time < end."""
        parts = defaultdict(list)
        for kind, run in self._runs:
            low, high = self._position(run, start), self._position(run, end)
            if low < high:
                parts[kind].append(self._read(run, low, high))
        return {kind: np.concatenate(some) for kind, some in parts.items()}

    def spans(
        self, start: float, end: float, share: Callable[[_Kind], float]
    ) -> Iterator[tuple[float, float]]:
        """Spans of time that cover this one, each of about a batch. `share` is how much of one a row is."""
        if not self._runs:
            return
        marks = np.concatenate([run.marks for _, run in self._runs])
        shares = np.concatenate(
            [np.full(len(run.marks), run.stride * share(kind)) for kind, run in self._runs]
        )
        order = np.argsort(marks)
        inside = order[(marks[order] > start) & (marks[order] < end)]
        batch_of = np.floor(np.cumsum(shares[inside]))
        cuts = np.unique(marks[inside][np.diff(batch_of, prepend=0) > 0])
        yield from pairwise([start, *cuts.tolist(), end])

    def time_of(self, rank: int) -> float:
        """The time of the row at this position in order of time, from 1."""
        marks = np.unique(np.concatenate([np.append(run.marks, run.last) for _, run in self._runs])).tolist()
        at = bisect_left(marks, rank, key=lambda time: self._count(time, "right"))
        if (earlier := self._count(marks[at], "left")) < rank:
            return float(marks[at])
        rows = self.between(math.nextafter(marks[at - 1], math.inf), marks[at]).values()
        return float(np.sort(np.concatenate([records["time"] for records in rows]))[rank - earlier - 1])

    def _count(self, time: float, side: Literal["left", "right"]) -> int:
        before = time if side == "left" else math.nextafter(time, math.inf)
        return sum(self._position(run, before) for _, run in self._runs)

    def _position(self, run: _SortedRun, time: float) -> int:
        """How many of the run's rows are earlier than `time`."""
        if time <= run.marks[0]:
            return 0
        if time > run.last:
            return run.size
        low = (int(np.searchsorted(run.marks, time)) - 1) * run.stride
        return low + int(np.searchsorted(self._read(run, low, min(low + run.stride, run.size))["time"], time))

    def _read(self, run: _SortedRun, low: int, high: int) -> SpilledRows:
        self._file.seek(run.offset + low * run.dtype.itemsize)
        return np.frombuffer(self._file.read((high - low) * run.dtype.itemsize), run.dtype)
