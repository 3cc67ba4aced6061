"""A few whys of one hypothesis side by side, so that each instruction works on them all."""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import CACHE_LINE, Flags, Ints, UInt16s, UInt32s, compiled
from fleetdx.engine.lanes import full, lane_rows, prefetch, store

STRIP = 16  # lanes


class Strip(NamedTuple):
    """Each why has a lane."""

    changes: Floats  # readings and relations by lanes
    residuals: Floats  # readings by lanes; NaN if unknown
    speakers: UInt16s  # readings by lanes: 1 more than the relation that does most for the reading, or 0


@compiled
def empty_strip(asked: int, numbers: int, readings: int) -> Strip:
    changes, residuals = lane_rows(asked, np.float64, STRIP), lane_rows(numbers, np.float64, STRIP)
    changes[:], residuals[:] = 0, 0
    return Strip(changes, residuals, lane_rows(readings, np.uint16, STRIP))


@compiled
def fill(strip: Strip, changes: Floats, residuals: Floats, cases: Ints, needed: Flags) -> UInt32s:
    """Give each row of `changes` a lane. `cases` has the case of each, and then those of later strips.

    Only the readings that changed, or are `needed` all the same, are filled in. Those are returned.
    """
    (lane_changes, lane_residuals, speakers), wanted = strip, needed.copy()
    for lane in range(len(changes)):
        case, later = np.uint64(cases[lane]), cases[min(lane + STRIP, len(cases) - 1)]
        for at in range(0, len(lane_residuals), CACHE_LINE // residuals.itemsize):
            prefetch(residuals, (later, at))
        for at in range(len(lane_residuals)):
            lane_residuals[at, lane] = residuals[case, at]
        for at in range(len(wanted)):
            wanted[at] |= changes[lane, at] != 0
    filled, count = np.empty(len(wanted), np.uint32), 0
    for at in range(len(lane_changes)):
        if at >= len(wanted) or wanted[at]:
            for lane in range(len(changes)):
                lane_changes[at, lane] = changes[lane, at]
            if at < len(wanted):
                store(speakers, (at, 0), full(STRIP, np.uint16(0)))
                filled[count], count = at, count + 1
    return filled[:count]
