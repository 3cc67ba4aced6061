"""Novelty: readings unlike any in the history. The tables overlook them, so they go to a person."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Ints, compiled
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.usual import HIGH, LOW, NO_PREDICTOR, residuals

_RARE = 2.5  # cases, under which tables cannot tell a symptom from chance
_LASTING_SHIFT = 5.0  # in a feed: times the noise of one sample, over the longest window


class Novelty:
    """A number far from anything that the verdict allows, or an `ok` with a flag in a state hardly seen."""

    def __init__(self, model: Model) -> None:
        self.rare_states, self._limits = _rare_states(model), _limits(model)
        self._predictor = model.usual.predictor if model.usual else NO_PREDICTOR
        self._rare = np.column_stack([np.arange(len(self.rare_states)), self.rare_states])[
            self.rare_states >= 0
        ]
        # A repair may name the wrong fault of two that are alike, so it has the limits of any fault.
        of_any = [self._limits[:, LOW].min(axis=0), self._limits[:, HIGH].max(axis=0)]
        self._by_verdict = np.array([self._limits[-1], of_any])

    def residuals(self, values: Floats, cases: int) -> Floats:
        """As `usual.residuals` gives them. A model without usual ranges needs no values."""
        return residuals(self._predictor, values) if self._predictor.span else np.empty((cases, 0))

    def escalates(self, residuals: Floats, bins: Bins, repairs: Flags, unsure: Flags) -> Flags:
        """By case. `repairs` is cases by faults, and `unsure` is by case."""
        return _novel(self._by_verdict, self._rare, residuals, bins, repairs, unsure)

    def near_limit(self, residuals: Floats, accepted: Flags, share: float) -> tuple[Ints, Ints, Floats]:
        """Each number that is past this share of the way to its limit: its case, its reading, and its share.

        `accepted` is cases by faults: those that the limits allow for.
        """
        return _near_limit(self._limits, residuals, accepted, share)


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
def _novel(limits: Floats, rare: Ints, residuals: Floats, bins: Bins, repairs: Flags, unsure: Flags) -> Flags:
    """`limits` has a row for `ok` and one for any other verdict. `rare` has pairs of a reading and a bin."""
    found = np.empty(len(bins), np.bool_)
    for case in range(len(bins)):
        faults, far = 0, 0
        for fault in range(repairs.shape[1]):
            faults += repairs[case, fault]
        suspect = int(faults > 0 or unsure[case])
        for at in range(residuals.shape[1]):
            far += (residuals[case, at] < limits[suspect, LOW, at]) | (
                residuals[case, at] > limits[suspect, HIGH, at]
            )
        for at in range(0 if suspect else len(rare)):
            far += bins[case, rare[at, 0]] == rare[at, 1]
        found[case] = far > 0
    return found


@compiled
def _near_limit(
    limits: Floats, residuals: Floats, accepted: Flags, share: float
) -> tuple[Ints, Ints, Floats]:
    """`limits` has a row for each column of `accepted`, and then that of healthy cases."""
    found = [(0, 0, 0.0)][:0]
    lows, highs = share * limits[-1, LOW], share * limits[-1, HIGH]
    for case in range(len(residuals)):
        far = 0
        for at in range(residuals.shape[1]):
            far += (residuals[case, at] < lows[at]) | (residuals[case, at] > highs[at])
        for at in range(residuals.shape[1] if far else 0):
            apart = residuals[case, at]
            if (apart < lows[at]) | (apart > highs[at]):
                side = LOW if apart < 0 else HIGH
                limit = abs(limits[-1, side, at])
                for fault in range(accepted.shape[1]):
                    limit = max(limit, abs(limits[fault, side, at]) if accepted[case, fault] else 0.0)
                if abs(apart) > share * limit:
                    found.append((case, at, abs(apart) / limit))
    cases, readings, shares = (
        np.empty(len(found), np.int64),
        np.empty(len(found), np.int64),
        np.empty(len(found)),
    )
    for at in range(len(found)):
        cases[at], readings[at], shares[at] = found[at]
    return cases, readings, shares
