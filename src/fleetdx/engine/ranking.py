"""The few largest of many sizes, found with vector instructions and no sorting."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, compiled
from fleetdx.engine.lanes import full, greatest, larger, load, where

POSITIONS = (1 << 20) - 1  # a key is a size with its position, counted down, in these bits
_RUN = 16


@compiled
def largest(sizes: Floats, among: int, found: Ints) -> int:
    """Fill in `found` with the positions of the largest above 0, `among` the first sizes. Returns how many.

    The sizes are spoiled: each gets its position in place of its last digits. Of equal ones the first wins.
    """
    keys, whole, tops = sizes.view(np.int64), among - among % _RUN, full(_RUN, 0.0)
    for at in range(among):
        keys[at] = (keys[at] | POSITIONS) - at if 0 < sizes[at] < np.inf else 0
    for start in range(0, whole, _RUN):  # each lane keeps the largest of its own
        tops = larger(tops, load(sizes, (start,), _RUN))
    for place in range(len(found)):
        top = np.float64(greatest(tops)).view(np.int64)
        for at in range(np.uint64(whole), np.uint64(among)):
            top = max(top, keys[at])
        if top == 0:
            return place
        found[place] = ~top & POSITIONS
        keys[np.uint64(found[place])], lane, rest = 0, found[place] % _RUN, 0.0
        for at in range(lane, whole, _RUN):
            rest = max(rest, sizes[np.uint64(at)])
        tops = where(np.uint64(1 << lane), full(_RUN, rest), tops)
    return len(found)
