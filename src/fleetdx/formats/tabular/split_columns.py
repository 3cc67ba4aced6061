"""Splits CSV that has no quotes, and reads its plain numbers in the same pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Int32s, UInt8s, compiled
from fleetdx.engine.lanes import LANES, count, first, load, summed, where

_LINE_END, _MINUS, _POINT, _ZERO = b"\n-.0"
_MOST_DIGITS = 15  # so many are exact as a double, and one division then rounds as `float` does
_CELL = _MOST_DIGITS + 1  # the last bytes of a cell, which are read at once
# By the place of the point among those bytes, and last for none: what a digit in each place is worth.
_WORTH = np.array(
    [
        [float(10 ** (_MOST_DIGITS - at - (at < point < _CELL))) for at in range(_CELL)]
        for point in range(_CELL + 1)
    ]
)
_DIVISORS = np.array([*(float(10 ** (_MOST_DIGITS - point)) for point in range(_CELL)), 1.0])
_UNLESS_EMPTY = np.array([np.nan, 1.0])


@dataclass(eq=False)
class SplitColumns(Sequence[Any]):
    """Columns of texts. Each becomes an Arrow array only if it is asked for."""

    data: UInt8s
    starts: Int32s  # of each cell, row by row, and one more
    numbers: Floats  # rows by columns; it holds only for those that are plain
    plain: Flags  # by column: each cell is empty, or like `-12` or `3.5`
    pointed: Flags  # by column: some cell has a point

    @classmethod
    def of(cls, text: bytes, separator: str, width: int) -> "SplitColumns | None":
        """None unless each line is one row of this width. The text ends with a line end."""
        data = np.frombuffer(b"".join([bytes(_CELL), text, bytes(LANES)]), np.uint8)
        rows = int(np.count_nonzero(data == _LINE_END))
        if rows * width > len(text):
            return None
        starts = np.empty(rows * width + 1, np.int32)
        if not _split(data, ord(separator), starts, width):
            return None
        numbers, plain, pointed = np.empty((rows, width)), np.ones(width, bool), np.zeros(width, bool)
        _read_numbers(data, starts, numbers, plain, pointed)
        return cls(data, starts, numbers, plain, pointed)

    def take(self, rows: slice) -> "SplitColumns":
        """These rows, which must be in a run."""
        start, stop, _ = rows.indices(len(self.numbers))
        starts = self.starts[start * len(self) : stop * len(self) + 1]
        return SplitColumns(self.data, starts, self.numbers[start:stop], self.plain, self.pointed)

    def __len__(self) -> int:
        return len(self.plain)

    def __getitem__(self, column: Any) -> Any:
        offsets, texts = _gather(self.data, self.starts, range(len(self))[column], len(self))
        filled = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
        return pa.StringArray.from_buffers(len(self.numbers), *map(pa.py_buffer, (offsets, texts, filled)))


@compiled
def _split(data: UInt8s, separator: int, starts: Int32s, width: int) -> bool:
    """Fill in `starts`. Returns whether every line has a cell for each column."""
    starts[0], cells = _CELL, 1
    for start in range(_CELL, len(data) - LANES, LANES):
        run = load(data, (start,), LANES)
        ends = (run == separator) | (run == _LINE_END)
        if cells + np.int64(count(ends)) > len(starts):
            return False
        while ends:
            starts[np.uint64(cells)], cells = start + first(ends) + 1, cells + 1
            ends &= ends - np.uint64(1)
    for cell in range(width, cells, width):
        if data[starts[cell] - 1] != _LINE_END:
            return False
    return cells == len(starts)


@compiled
def _read_numbers(data: UInt8s, starts: Int32s, numbers: Floats, plain: Flags, pointed: Flags) -> None:
    """Fill in these arrays of a `SplitColumns`, with no branch to mispredict."""
    one = np.uint64(1)
    for row in range(len(numbers)):
        for column in range(len(plain)):
            cell = np.uint64(row * len(plain) + column)
            start, end = np.uint64(starts[cell]), starts[cell + one] - 1
            negative = data[start] == _MINUS
            size, tail = end - np.int64(start) - negative, load(data, (end - _CELL,), _CELL)
            own = np.uint64(0xFFFF) << np.uint64(_CELL - min(size, _CELL))
            digits, points = own & (tail - _ZERO <= 9), own & (tail == _POINT)
            point, known = np.uint64(first(points | one << np.uint64(_CELL))), np.int64(count(digits))
            whole = summed(load(_WORTH, (point, 0), _CELL) * where(digits, tail - _ZERO, 0))
            number = whole / _DIVISORS[point] * (1 - 2 * negative)
            numbers[row, column] = number * _UNLESS_EMPTY[np.uint64(known > 0)]
            is_number = (known + (points > 0) == size) & (known > 0) & (known <= _MOST_DIGITS)
            plain[column] &= is_number | (size + negative == 0)
            pointed[column] |= points > 0


@compiled
def _gather(data: UInt8s, starts: Int32s, column: int, width: int) -> tuple[Int32s, UInt8s]:
    """A column's cells end to end, after the offsets at which they start."""
    offsets = np.zeros(len(starts[1:]) // width + 1, np.int32)
    for row, cell in enumerate(range(column, len(starts) - 1, width)):
        offsets[row + 1] = offsets[row] + starts[cell + 1] - starts[cell] - 1
    texts = np.empty(offsets[-1], np.uint8)
    for row, cell in enumerate(range(column, len(starts) - 1, width)):
        for at in range(offsets[row + 1] - offsets[row]):
            texts[np.uint64(offsets[row] + at)] = data[np.uint64(starts[cell] + at)]
    return offsets, texts
