"""The few largest of many sizes, found with vector instructions and no sorting."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, compiled

_POSITIONS = (1 << 20) - 1


@compiled
def largest(sizes: Floats, among: int, found: Ints) -> int:
    """Fill in `found` with the positions of the largest above 0, `among` the first sizes. Returns how many.

    The sizes are spoiled: each gets its position in place of its last digits. Of equal ones the first wins.
    """
    keys, top = sizes.view(np.int64), (1 << 63) - 1
    for at in range(among):
        keys[at] = (keys[at] | _POSITIONS) - at if keys[at] > 0 else 0
    for place in range(len(found)):
        under, top = top, 0
        for at in range(among):
            top = max(top, keys[at] if keys[at] < under else 0)
        if top == 0:
            return place
        found[place] = ~top & _POSITIONS
    return len(found)
