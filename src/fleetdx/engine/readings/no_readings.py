"""Values that no working sensor gives: a filler such as -999, or a flag that is neither yes nor no."""

from collections.abc import Iterator, Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.fillers import are_fillers, believable, may_be_fillers
from fleetdx.engine.compiled import Flags, compiled
from fleetdx.engine.readings.reading import Reading


class NoReadings:
    def __init__(self, readings: Sequence[Reading], from_sensors: bool) -> None:
        """A feed's readings are worked out and not `from_sensors`, so none is a filler."""
        self._cuts = [r.cuts if from_sensors and r.kind == "number" else () for r in readings]
        self.flags = np.array([from_sensors and r.kind in ("flag", "code") for r in readings], bool)
        self.ranges = np.array(list(map(believable, self._cuts)), np.float64).reshape(-1, 2).T.copy()

    def among(self, values: Floats, odd: list[int], unchecked: list[int]) -> Iterator[tuple[int, Flags]]:
        """Each reading that may have such values, with the cases that do.

        `odd` is from `add_odd_cells`, and the `unchecked` readings have been written since.
        """
        suspects = {at for at in unchecked if self.flags[at] or self._cuts[at]}
        if odd:
            readings = np.array(odd) % values.shape[1]
            suspects.update(readings[self.flags[readings] | may_be_fillers(values.take(odd))].tolist())
        for at in suspects:
            column, is_flag, cuts = values[:, at], self.flags[at], self._cuts[at]
            yield at, ~np.isin(np.nan_to_num(column), (0, 1)) if is_flag else are_fillers(column, cuts)


@compiled
def _is_odd(value: float, low: float, high: float, flag: bool) -> bool:
    return (value < low) | (value > high) | flag & (value == value) & (value != 0) & (value != 1)


@compiled
def add_odd_cells(values: Floats, case: int, ranges: Floats, flags: Flags, odd: list[int]) -> None:
    some = 0
    for at in range(len(flags)):
        some += _is_odd(values[case, at], ranges[0, at], ranges[1, at], flags[at])
    for at in range(len(flags) if some else 0):
        if _is_odd(values[case, at], ranges[0, at], ranges[1, at], flags[at]):
            odd.append(case * len(flags) + at)
