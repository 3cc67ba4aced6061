"""How far each reading moved a hypothesis, and the few changes that a why shows."""

from typing import NamedTuple

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.compiled import Array, compiled
from fleetdx.bayes.readings import UNKNOWN

SHOWN = 5
SUBTRACTED = UNKNOWN - 1  # in place of an event: the reading was put down to another fault
_SMALLEST_SHOWN = 0.5e-5


class Credits(NamedTuple):
    """Cases by readings: the change, and the last bin of the event that did most for it."""

    changes: Floats
    events: Array

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> "Credits":
        return cls(np.zeros(shape), np.zeros(shape, np.uint16))


class Leading(NamedTuple):
    """For each case its prior and its largest changes. `readings` is -1 past the last."""

    priors: Floats
    readings: Array
    events: Array
    changes: Floats

    @classmethod
    def empty(cls, size: int) -> "Leading":
        shape = (size, SHOWN)
        return cls(np.empty(size), np.full(shape, -1), np.zeros(shape, np.int64), np.zeros(shape))


def leading(credits: Credits, prior: float, probabilities: Floats, entries: Array, shown: Leading) -> None:
    """Fill in these entries: scale the changes to lead from prior to probability, pick the largest."""
    _pick(*credits, prior, probabilities, entries, *shown)


@compiled
def _pick(
    changes: Array,
    events: Array,
    prior: float,
    probabilities: Array,
    entries: Array,
    priors: Array,
    top_readings: Array,
    top_events: Array,
    top_changes: Array,
) -> None:
    for case in range(len(changes)):
        entry, up, down = entries[case], 0.0, 0.0
        for reading in range(changes.shape[1]):
            up += max(changes[case, reading], 0.0)
            down -= min(changes[case, reading], 0.0)
        # Changes for are scaled by s and those against by 1/s, so that none changes its sign.
        gap = probabilities[entry] - prior
        root = np.sqrt(gap * gap + 4 * up * down)
        if abs(up - down - gap) > 1e-6:  # an average of tables may swing far, but no side passes 1
            root = min(root, 2 - abs(gap))
        raised = (root + gap) / (2 * up) if up > 1e-12 else 0.0
        lowered = (root - gap) / (2 * down) if down > 1e-12 else 0.0
        priors[entry] = probabilities[entry] - (raised * up - lowered * down)  # moves only if no reading did
        for reading in range(changes.shape[1]):
            change = max(changes[case, reading], 0.0) * raised + min(changes[case, reading], 0.0) * lowered
            if abs(change) > max(abs(top_changes[entry, SHOWN - 1]), _SMALLEST_SHOWN):
                at = SHOWN - 1
                while at > 0 and abs(change) > abs(top_changes[entry, at - 1]):
                    top_changes[entry, at] = top_changes[entry, at - 1]
                    top_readings[entry, at] = top_readings[entry, at - 1]
                    at -= 1
                top_changes[entry, at], top_readings[entry, at] = change, reading
        for at in range(SHOWN):
            if top_readings[entry, at] >= 0:
                top_events[entry, at] = events[case, top_readings[entry, at]]
