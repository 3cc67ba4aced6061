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


def leading(
    credits: Credits, subjects: Array, prior: float, probabilities: Floats, entries: Array, shown: Leading
) -> None:
    """Fill in these entries: scale the changes to lead from prior to probability, pick the largest.

    A relation's change counts for its first reading, which `subjects` gives.
    """
    if len(subjects):
        _sum_by_reading(credits.changes, subjects)
    _pick(*credits, prior, probabilities, entries, *shown)


@compiled
def _sum_by_reading(changes: Array, subjects: Array) -> None:
    """The sum is left with the reading or the relation that did most for it, whose event is then shown."""
    first, holders = changes.shape[1] - len(subjects), np.empty(changes.shape[1], np.int64)
    for own in changes:
        for subject in subjects:
            holders[subject] = subject
        for relation, subject in enumerate(subjects, first):
            holder, total = holders[subject], own[holders[subject]] + own[relation]
            holders[subject] = relation if abs(own[relation]) > abs(own[holder]) else holder
            own[holder], own[relation] = 0.0, 0.0
            own[holders[subject]] = total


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
