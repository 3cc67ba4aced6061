"""Values that no working sensor gives: a filler such as -999, or a flag that is neither yes nor no."""

from collections.abc import Iterator, Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.fillers import are_fillers, believable
from fleetdx.engine.compiled import Flags, compiled
from fleetdx.engine.readings.reading import Reading


class NoReadings:
    def __init__(self, readings: Sequence[Reading]) -> None:
        self._readings = readings
        self._flags = np.array([reading.kind in ("flag", "code") for reading in readings], bool)
        ranges = [believable(reading.cuts if reading.kind == "number" else ()) for reading in readings]
        self._lows, self._highs = np.array(ranges, np.float64).reshape(-1, 2).T.copy()

    def among(self, values: Floats) -> Iterator[tuple[int, Flags]]:
        """Each reading that may have such values, with the cases that do."""
        odd = np.zeros(len(self._flags), bool)
        if _find_odd_readings(values, self._lows, self._highs, self._flags, odd):
            for at in np.flatnonzero(odd).tolist():
                column, cuts = values[:, at], self._readings[at].cuts
                if self._flags[at]:
                    yield at, ~np.isnan(column) & (column != 0) & (column != 1)
                else:
                    yield at, are_fillers(column, cuts)


@compiled
def _find_odd_readings(values: Floats, lows: Floats, highs: Floats, flags: Flags, odd: Flags) -> bool:
    for case in range(len(values)):
        for at in range(len(odd)):
            value = values[case, at]
            neither = flags[at] & (value == value) & (value != 0) & (value != 1)
            odd[at] |= (value < lows[at]) | (value > highs[at]) | neither
    return bool(odd.any())
