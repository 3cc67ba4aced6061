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
    """An outcome's log odds are `offsets` plus a weighted sum of its features: each kind of table's log
    share and share, and then its log prior.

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

    def apply(self, shares: Sequence[Floats] | Floats, missing: Floats) -> Floats:
        """The shares are cases by outcomes or, per fault, cases by faults by two."""
        stacked = np.asarray(shares)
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
def _apply(shares: Floats, missing: Floats, coefficients: _Coefficients) -> Floats:
    """Cases by outcomes, from kinds by cases by outcomes. Each run of `width` outcomes sums to 1."""
    slopes, offsets, log_priors, width, floor = coefficients
    scores, least = np.empty((len(missing), len(offsets))), np.log(floor)
    for case, lacking in enumerate(missing):
        for at in range(len(offsets)):
            scores[case, at] = offsets[at] + log_priors[at] * (slopes[-1, 0] + slopes[-1, 1] * lacking)
        for kind in range(len(shares)):
            of_log = slopes[2 * kind, 0] + slopes[2 * kind, 1] * lacking
            of_share = slopes[2 * kind + 1, 0] + slopes[2 * kind + 1, 1] * lacking
            for at in range(len(offsets)):
                share = shares[kind, case, at]
                scores[case, at] += of_log * (np.log(share + floor) if share else least) + of_share * share
    for run in scores.reshape(-1, width):
        top, total = run.max(), 0.0
        for at in range(width):
            run[at] = np.exp(run[at] - top)
            total += run[at]
        for at in range(width):
            run[at] /= total
    return scores
