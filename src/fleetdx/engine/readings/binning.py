"""A value's bin is the number of its reading's cuts that lie below it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, UInt32s, aligned, compiled
from fleetdx.engine.lanes import LANES, count, full, load
from fleetdx.engine.readings.reading import UNKNOWN, Reading

_RUN = 16  # cuts that are compared at once


class Cuts(NamedTuple):
    """A reading's cuts come in runs. Before them, in runs too, is the last cut of each run."""

    firsts: Floats  # by reading: its first cut
    runs: Floats  # runs by their cuts, filled up with infinity
    several: UInt32s  # of each reading with several cuts: it, its first run of last cuts, and of cuts

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> "Cuts":
        every = [np.arange(len(r.labels)) + 0.5 if r.labels else r.cuts for r in readings]
        runs, several = list[Floats](), []
        for at, cuts in enumerate(every):
            if len(cuts) > 1:
                lasts = _in_runs((filled := _in_runs([*cuts, np.inf]))[:, -1])
                several.append((at, len(runs), len(runs) + len(lasts)))
                runs += [*lasts, *filled]
        firsts = np.array([cuts[0] if len(cuts) else np.inf for cuts in every])
        return cls(firsts, aligned(np.reshape(runs, (-1, _RUN))), np.array(several, np.uint32).reshape(-1, 3))


def _in_runs(cuts: Sequence[float] | Floats) -> Floats:
    return np.array([*cuts, *[np.inf] * (-len(cuts) % _RUN)]).reshape(-1, _RUN)


@compiled
def find_bins(values: Floats, cuts: Cuts, first: int, bins: Bins) -> None:
    """Fill in the columns of `bins` from the `first` on."""
    firsts, runs, several = cuts
    for start in range(0, len(bins), LANES):  # a reading's cuts stay in the cache for so many cases
        cases = range(np.uint64(start), np.uint64(min(start + LANES, len(bins))))
        for case in cases:
            for reading in range(len(firsts)):
                above, unknown = values[case, reading] > firsts[reading], np.isnan(values[case, reading])
                bins[case, np.uint64(first + reading)] = above | unknown * UNKNOWN
        for one in range(len(several)):
            at, lasts, after = several[one, 0], several[one, 1], several[one, 2]
            for case in cases:
                value = full(_RUN, values[case, at])
                run = count(value > load(runs, (lasts, 0), _RUN))
                for more in range(lasts + np.uint32(1), after):
                    run += count(value > load(runs, (more, 0), _RUN))
                below = run * np.uint64(_RUN) + count(value > load(runs, (after + run, 0), _RUN))
                bins[case, np.uint64(first + at)] = below | np.uint64(np.isnan(values[case, at]) * UNKNOWN)
