"""Splits CSV that has no quotes, and reads its plain numbers in the same pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Int32s, UInt8s, compiled

_LINE_END, _MINUS, _POINT, _ZERO = b"\n-.0"
_MOST_DIGITS = 15  # so many are exact as a double, and one division then rounds as `float` does
_POWERS = np.array([float(10**power) for power in range(_MOST_DIGITS + 1)])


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
        data = np.frombuffer(text, np.uint8)
        rows = int(np.count_nonzero(data == _LINE_END))
        if rows * width > len(data):
            return None
        starts, numbers = np.zeros(rows * width + 1, np.int32), np.empty((rows, width))
        plain, pointed = np.ones(width, bool), np.zeros(width, bool)
        fits = _split(data, ord(separator), starts, numbers, plain, pointed)
        return cls(data, starts, numbers, plain, pointed) if fits else None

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
def _split(
    data: UInt8s, separator: int, starts: Int32s, numbers: Floats, plain: Flags, pointed: Flags
) -> bool:
    """Fill in the arrays of a `SplitColumns`. Returns whether every line has a cell for each column."""
    at, width = 0, len(plain)
    for row in range(len(numbers)):
        for column in range(width):
            negative = data[np.uint64(at)] == _MINUS
            at += negative
            first, whole, point = at, 0, -1
            while True:
                byte = data[np.uint64(at)]
                if np.uint8(byte - _ZERO) < 10:
                    whole = whole * 10 + (byte - _ZERO)
                elif (byte == separator) | (byte == _LINE_END):
                    break
                elif byte == _POINT and point < 0:
                    point, pointed[column] = at, True
                else:
                    plain[column] = False
                at += 1
            if (byte == _LINE_END) != (column == width - 1):
                return False
            digits, decimals = at - first - (point >= 0), (at - point - 1) * (point >= 0)
            if digits > _MOST_DIGITS or (digits == 0) & (negative | (point >= 0)):
                plain[column], decimals = False, 0
            number = whole / _POWERS[np.uint64(decimals)] * (1 - 2 * negative)
            numbers[row, column], at = number if digits else np.nan, at + 1
            starts[np.uint64(row * width + column + 1)] = at
    return True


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
