"""The few changes that a why shows."""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, compiled
from fleetdx.engine.tables.credits import Credits

SHOWN = 5
_SMALLEST_SHOWN = 0.5e-5


class Leading(NamedTuple):
    """For each entry its prior and its largest changes. All but the priors are entries by `SHOWN`."""

    priors: Floats
    readings: Ints  # -1 past the last
    asked: Ints  # what the event asks about: the reading, or a relation of it
    events: Ints  # the event's last bin
    changes: Floats

    @classmethod
    def empty(cls, size: int) -> "Leading":
        shape = (size, SHOWN)
        return cls(
            np.empty(size),
            np.empty(shape, np.int64),
            np.zeros(shape, np.int64),
            np.zeros(shape, np.int64),
            np.zeros(shape),
        )


@compiled
def pick_leading(
    credits: Credits, asked: Ints, prior: float, probabilities: Floats, entries: Ints, shown: Leading
) -> None:
    """Fill in these entries: scale the changes to lead from prior to probability, pick the largest.

    `entries` is by case of `credits`, and `probabilities` by entry. `asked` is cases by readings: the reading
    or relation whose event is shown.
    """
    changes, events, priors = credits.changes, credits.events, shown.priors
    top_readings, top_asked = shown.readings, shown.asked
    top_events, top_changes = shown.events, shown.changes
    readings = asked.shape[1]
    for case in range(len(changes)):
        top_readings[entries[case]] = -1
        entry, up, down = entries[case], 0.0, 0.0
        for reading in range(readings):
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
        least = _SMALLEST_SHOWN
        for reading in range(readings):
            change = max(changes[case, reading], 0.0) * raised + min(changes[case, reading], 0.0) * lowered
            if abs(change) > least:
                at = SHOWN - 1
                while at > 0 and abs(change) > abs(top_changes[entry, at - 1]):
                    top_changes[entry, at] = top_changes[entry, at - 1]
                    top_readings[entry, at] = top_readings[entry, at - 1]
                    at -= 1
                top_changes[entry, at], top_readings[entry, at] = change, reading
                least = max(abs(top_changes[entry, SHOWN - 1]), _SMALLEST_SHOWN)
        for at in range(SHOWN):
            if top_readings[entry, at] >= 0:
                top_asked[entry, at] = asked[case, top_readings[entry, at]]
                top_events[entry, at] = events[case, top_asked[entry, at]]
