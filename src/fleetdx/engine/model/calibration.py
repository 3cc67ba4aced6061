"""From the shares that each kind of table gives an outcome to one calibrated probability."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import compiled


class _Coefficients(NamedTuple):
    """A calibration with its outcomes in one row, in which each run of `width` shares out one total."""

    slopes: Floats  # features by two
    offsets: Floats  # by outcome
    log_priors: Floats  # by outcome
    width: int
    floor: float


class Calibration(Struct, frozen=True, dict=True):
    """An outcome's log odds are `offsets` plus a weighted sum of its `features`.

    `slopes` has a column for a case with every usual reading known and one for how they change with
    the share that is missing, since tables differ in how well they stand unknown readings.
    """

    slopes: Floats  # features by two
    offsets: Floats  # by outcome or, per fault, faults by two
    log_priors: Floats  # the same shape
    usual: Floats  # by reading: how much its absence counts; sums to 1
    floor: float = 1e-3  # added to a share before its logarithm

    @classmethod
    def plain(cls, outcomes: int, usual: Floats) -> "Calibration":
        """For one table, whose shares stand as they are."""
        slopes = np.array([[1.0, 0], [0, 0], [0, 0]])
        return cls(slopes, np.zeros(outcomes), np.zeros(outcomes), usual, floor=1e-12)

    def apply(self, shares: Sequence[Floats], missing: Floats) -> Floats:
        """The shares are cases by outcomes or, per fault, cases by faults by two."""
        stacked = np.array(shares)
        flat = stacked.reshape(len(shares), len(missing), self.offsets.size)
        return _apply(flat, missing, self._coefficients).reshape(stacked.shape[1:])

    @cached_property
    def _coefficients(self) -> _Coefficients:
        return _Coefficients(
            slopes=self.slopes,
            offsets=self.offsets.ravel(),
            log_priors=self.log_priors.ravel(),
            width=self.offsets.shape[-1],
            floor=self.floor,
        )


@compiled
def features(shares: Floats, log_priors: Floats, floor: float) -> Floats:
    """Features by cases by outcomes: each kind's log share and share, then the log prior."""
    stacked = np.empty((2 * len(shares) + 1, shares.shape[1], shares.shape[2]))
    least = np.log(floor)
    for case in range(shares.shape[1]):
        for outcome in range(shares.shape[2]):
            stacked[-1, case, outcome] = log_priors[outcome]
            for kind in range(len(shares)):
                share = shares[kind, case, outcome]
                stacked[2 * kind, case, outcome] = np.log(share + floor) if share else least
                stacked[2 * kind + 1, case, outcome] = share
    return stacked


@compiled
def _apply(shares: Floats, missing: Floats, coefficients: _Coefficients) -> Floats:
    """Cases by outcomes, from kinds by cases by outcomes."""
    slopes, offsets, width = coefficients.slopes, coefficients.offsets, coefficients.width
    inputs = features(shares, coefficients.log_priors, coefficients.floor)
    scores = np.empty((len(missing), len(offsets)))
    for case in range(len(scores)):
        for at in range(len(offsets)):
            score = offsets[at]
            for feature in range(len(inputs)):
                score += inputs[feature, case, at] * (slopes[feature, 0] + slopes[feature, 1] * missing[case])
            scores[case, at] = score
    softmax(scores, width)
    return scores


@compiled
def softmax(scores: Floats, width: int) -> None:
    """Turn log odds, cases by outcomes, into probabilities. Each run of `width` outcomes sums to 1."""
    for case in range(len(scores)):
        for first in range(0, scores.shape[1], width):
            top, total = -np.inf, 0.0
            for at in range(first, first + width):
                top = max(top, scores[case, at])
            for at in range(first, first + width):
                scores[case, at] = np.exp(scores[case, at] - top)
                total += scores[case, at]
            for at in range(first, first + width):
                scores[case, at] /= total
