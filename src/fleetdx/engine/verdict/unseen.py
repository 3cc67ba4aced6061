"""Readings that are like nothing in the history. The tables overlook them, but they rule out `ok`."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Ints, UInt8s, compiled
from fleetdx.engine.model.model import Model

_SPANS = 2.0  # a number is unseen this many times its range beyond that range
_RARE = 2.5  # cases, under which tables cannot tell a symptom from chance
_FEWEST = 5  # healthy cases, before their range means anything


class Unseen:
    """A flag in a state that it hardly ever had, or a number far outside its range."""

    def __init__(self, model: Model) -> None:
        self._states, self._ranges = _unseen_states(model), _ranges(model)

    def cases(self, values: Floats, bins: Bins, code: int) -> UInt8s:
        """`code` for each case that has such a reading, else 0."""
        found = np.zeros(len(bins), np.uint8)
        _find(values, bins, self._states, self._ranges, code, found)
        return found


def _unseen_states(model: Model) -> Ints:
    """By reading: the bin that a flag was hardly ever in, and never when healthy; else -1."""
    states, means = np.full(len(model.readings), -1), model.means
    if model.is_trained:
        readings, healthy = means.events["reading"], model.named.naming[means.outcomes, -1]
        flags = np.array([reading.is_yes_no for reading in model.readings])[readings]
        for state, share in enumerate((1 - means.confidence, means.confidence)):
            cases = share * means.relevance * means.weights
            states[readings[flags & (cases @ healthy == 0) & (cases.sum(axis=1) < _RARE)]] = state
    return states


def _ranges(model: Model) -> Floats:
    """The least and the most of each reading. In a fleet whose healthy machines stray, nothing is too far."""
    ranges = np.tile([[-np.inf], [np.inf]], len(model.readings))
    if model.examples is None:
        return ranges
    healthy = model.named.naming[model.examples.outcomes, -1]
    for at, reading in enumerate(model.readings):
        if reading.kind != "number" or not reading.cuts:
            continue
        values = model.examples.values[:, at]
        ordered = np.sort(values[healthy & ~np.isnan(values)]).tolist()
        if len(ordered) < _FEWEST:
            continue
        if (
            ordered[-1] - ordered[-2] > ordered[-2] - ordered[0]
            or ordered[1] - ordered[0] > ordered[-1] - ordered[1]
        ):
            return np.tile([[-np.inf], [np.inf]], len(model.readings))
        low, high = (
            min(float(np.nanmin(values)), reading.cuts[0]),
            max(float(np.nanmax(values)), reading.cuts[-1]),
        )
        ranges[:, at] = low - _SPANS * (high - low), high + _SPANS * (high - low)
    return ranges


@compiled
def _find(values: Floats, bins: Bins, states: Ints, ranges: Floats, code: int, found: UInt8s) -> None:
    for case in range(len(values)):
        unseen = False
        for reading in range(values.shape[1]):
            value = values[case, reading]
            unseen |= (value < ranges[0, reading]) | (value > ranges[1, reading])
            unseen |= bins[case, reading] == states[reading]
        found[case] = unseen * code
