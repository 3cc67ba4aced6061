"""The few changes that a why shows."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, Records, compiled
from fleetdx.engine.ranking import largest
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.why.attribution import ReadingRoles, attribute

SHOWN = 5
UNIT = 1e5  # messages keep five decimals
# The prior, the changes of `size` lines and the rest add up to the probability, after rounding too.
_LINES = [("readings", "<u4", SHOWN), ("events", "<u4", SHOWN), ("changes", "<f8", SHOWN), ("size", "<i8")]
WHY = np.dtype([("case", "<i8"), ("hypothesis", "<i8"), ("prior", "<f8"), *_LINES, ("rest", "<f8")])


@compiled
def units(probability: float) -> int:
    """In the last decimal that messages keep."""
    return int(np.rint(probability * UNIT))


@compiled
def pick_leading(
    credits: Credits,
    roles: ReadingRoles,
    residuals: Floats,
    probabilities: Floats,
    entries: Ints,
    whys: Records,
) -> None:
    """Fill in these entries from their credits: scale the changes to lead from prior to probability."""
    attribute(credits, roles, residuals, whys, entries)
    (changes, events), priors = credits, roles.priors
    sizes, found = np.empty(roles.kinds.shape[1]), np.empty(SHOWN, np.int64)
    for row, entry in enumerate(entries):
        why, up, down = whys[entry], 0.0, 0.0
        for reading in range(len(sizes)):
            up += max(changes[row, reading], 0.0)
            down -= min(changes[row, reading], 0.0)
        # Changes for are scaled by s and those against by 1/s, so that none changes its sign.
        reached = probabilities[why["case"], why["hypothesis"]]
        gap = reached - priors[why["hypothesis"]]
        root = np.sqrt(gap * gap + 4 * up * down)
        if abs(up - down - gap) > 1e-6:  # an average of tables may swing far, but no side passes 1
            root = min(root, 2 - abs(gap))
        raised = (root + gap) / (2 * up) if up > 1e-12 else 0.0
        lowered = (root - gap) / (2 * down) if down > 1e-12 else 0.0
        prior = units(reached - (raised * up - lowered * down))  # it moves only if no reading did
        for reading in range(len(sizes)):
            sizes[reading] = max(changes[row, reading] * raised, -changes[row, reading] * lowered)
        rest, why["size"] = units(reached) - prior, 0
        for at in range(largest(sizes, len(sizes), found)):
            reading = found[at]
            change = units(changes[row, reading] * (raised if changes[row, reading] > 0 else lowered))
            why["readings"][at], why["events"][at] = reading, events[row, reading]
            why["changes"][at], rest, why["size"] = change / UNIT, rest - change, why["size"] + (change != 0)
        why["prior"], why["rest"] = prior / UNIT, rest / UNIT
