"""Novelty: readings unlike any in the history. The tables overlook them, so they go to a person."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Ints, compiled
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.usual import HIGH, LOW, Regression, expect

_RARE = 2.5  # cases, under which tables cannot tell a symptom from chance
_LASTING_SHIFT = 5.0  # in a feed: times the noise of one sample, over the longest window
_BLOCK = 64  # cases at a time, which keeps their expected readings in the processor's cache


class Novelty:
    """A number far from anything that the verdict allows, or an `ok` with a flag in a state hardly seen."""

    def __init__(self, model: Model) -> None:
        self.rare_states, self._usual = _rare_states(model), model.usual
        self._rare = np.flatnonzero(self.rare_states >= 0)
        self._limits = limits = _limits(model)
        # A repair may name the wrong fault of two that are alike, so it has the limits of any fault.
        of_any = [limits[:, LOW].min(axis=0), limits[:, HIGH].max(axis=0)]
        self._by_verdict = np.array([of_any, limits[-1]])

    def escalates(self, values: Floats, bins: Bins, repairs: Flags, unsure: Flags) -> Flags:
        """By case. `repairs` is cases by faults, and `unsure` is by case."""
        suspect, found = _suspect(repairs, unsure), np.zeros(len(bins), bool)
        if self._usual:
            _find_far(self._usual.regression, self._by_verdict, values, suspect, 1.0, found)
        if len(self._rare):
            _find_rare(self._rare, self.rare_states, bins, suspect, found)
        return found

    def near_limit(self, values: Floats, accepted: Flags, share: float) -> tuple[Ints, Floats]:
        """The cases with a number past this share of the way to its limit, and each reading's share in them.

        `accepted` is cases by faults: those that the limits allow for.
        """
        found = np.zeros(len(values), bool)
        if self._usual:
            _find_far(self._usual.regression, self._limits, values, accepted, share, found)
        cases = found.nonzero()[0]
        excess = np.zeros((len(cases), values.shape[1]))
        if self._usual and len(cases):
            _measure(self._usual.regression, self._limits, values[cases], accepted[cases], excess)
        return cases, excess


def _rare_states(model: Model) -> Ints:
    """By reading: the bin that a flag was hardly ever in, and never when healthy; else -1."""
    states, means = np.full(len(model.readings), -1), model.means
    if model.is_trained:
        readings, healthy = means.events["reading"], model.named.naming[means.outcomes, -1]
        flags = np.array([reading.is_yes_no for reading in model.readings])[readings]
        for state, share in enumerate((1 - means.confidence, means.confidence)):
            cases = share * means.relevance * means.weights
            states[readings[flags & (cases @ healthy == 0) & (cases.sum(axis=1) < _RARE)]] = state
    return states


def _limits(model: Model) -> Floats:
    """A feed is looked at very often, so only a large shift that has lasted is novel there."""
    if model.usual is None:
        return np.empty((1, 2, 0))
    if model.looks is None:
        return model.usual.limits
    looks = model.looks
    noises = dict(zip(looks.readings, looks.conditions.noises.tolist(), strict=True))
    longest = {sensor: name for name, sensor in looks.sensors.items() if ": shift over " in name}
    least = {name: _LASTING_SHIFT * noises[sensor] for sensor, name in longest.items()}
    floors = [least.get(reading.name, np.inf) for reading in model.readings]
    limits: Floats = np.copysign(np.maximum(np.abs(model.usual.limits), floors), model.usual.limits)
    return limits


@compiled
def _measure(regression: Regression, limits: Floats, values: Floats, accepted: Flags, excess: Floats) -> None:
    """`limits` has a row for each column of `accepted`, and then that of healthy cases."""
    count = values.shape[1]
    means, widths = np.empty((min(len(values), _BLOCK), count)), np.empty((min(len(values), _BLOCK), count))
    lows, highs = np.empty(count), np.empty(count)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        expect(regression, block, means, widths)
        for case in range(len(block)):
            for reading in range(count):
                lows[reading], highs[reading] = limits[-1, LOW, reading], limits[-1, HIGH, reading]
            for fault in range(accepted.shape[1]):
                for reading in range(count if accepted[start + case, fault] else 0):
                    lows[reading] = min(lows[reading], limits[fault, LOW, reading])
                    highs[reading] = max(highs[reading], limits[fault, HIGH, reading])
            for reading in range(count):
                apart = block[case, reading] - means[case, reading]
                share = apart / (widths[case, reading] * (lows[reading] if apart < 0 else highs[reading]))
                excess[start + case, reading] = share if share > 0 else 0.0


@compiled
def _suspect(repairs: Flags, unsure: Flags) -> Flags:
    """Cases by one column: whether the verdict would be other than `ok`."""
    suspect = unsure.copy().reshape(-1, 1)
    for case in range(len(repairs)):
        for fault in range(repairs.shape[1]):
            suspect[case, 0] |= repairs[case, fault]
    return suspect


@compiled
def _find_far(
    regression: Regression, limits: Floats, values: Floats, accepted: Flags, share: float, found: Flags
) -> None:
    excess = np.empty((min(len(values), _BLOCK), values.shape[1]))
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        _measure(regression, limits, block, accepted[start : start + _BLOCK], excess)
        for case in range(len(block)):
            far = False
            for reading in range(values.shape[1]):
                far |= excess[case, reading] > share
            found[start + case] = far


@compiled
def _find_rare(rare: Ints, states: Ints, bins: Bins, suspect: Flags, found: Flags) -> None:
    for case in range(len(bins)):
        for reading in rare:
            found[case] |= bins[case, reading] == states[reading] and not suspect[case, 0]
