"""Values that no working sensor gives: a filler such as -999, or a flag that is neither yes nor no."""

from collections.abc import Iterator, Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.fillers import are_fillers, believable, may_be_fillers
from fleetdx.engine.compiled import Flags, compiled
from fleetdx.engine.readings.reading import Reading


class NoReadings:
    def __init__(self, readings: Sequence[Reading]) -> None:
        self._readings = readings
        self._flags = np.array([reading.kind in ("flag", "code") for reading in readings], bool)
        ranges = [believable(reading.cuts if reading.kind == "number" else ()) for reading in readings]
        self._ranges = np.array(ranges, np.float64).reshape(-1, 2).T.copy()

    def among(self, values: Floats) -> Iterator[tuple[int, Flags]]:
        """Each reading that may have such values, with the cases that do."""
        if not (odd := _odd_cells(values, self._ranges, self._flags)):
            return
        readings = np.array(odd) % values.shape[1]
        for at in set(readings[self._flags[readings] | may_be_fillers(values.take(odd))].tolist()):
            column, cuts = values[:, at], self._readings[at].cuts
            is_flag = self._flags[at]
            yield at, ~np.isin(np.nan_to_num(column), (0, 1)) if is_flag else are_fillers(column, cuts)


@compiled
def _is_odd(value: float, low: float, high: float, flag: bool) -> bool:
    return (value < low) | (value > high) | flag & (value == value) & (value != 0) & (value != 1)


@compiled
def _odd_cells(values: Floats, ranges: Floats, flags: Flags) -> list[int]:
    odd = [0][:0]
    for case in range(len(values)):
        some = 0
        for at in range(len(flags)):
            some += _is_odd(values[case, at], ranges[0, at], ranges[1, at], flags[at])
        for at in range(len(flags) if some else 0):
            if _is_odd(values[case, at], ranges[0, at], ranges[1, at], flags[at]):
                odd.append(case * len(flags) + at)
    return odd
