"""From the shares that each kind of table gives an outcome to one calibrated probability."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Float32s, compiled

_FARTHEST = -80.0  # in log odds: a little above where single precision underflows


class _Coefficients(NamedTuple):
    """A calibration with its outcomes in one row, in which each run of `width` shares out one total."""

    slopes: Floats  # features by two
    offsets: Floats  # by outcome
    log_priors: Floats  # by outcome
    width: int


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
        logs = np.add(flat, self.floor, dtype=np.float32)  # numpy takes eight such logarithms at once
        scores = _scores(flat, np.log(logs, out=logs), missing, self._coefficients)
        return _shared(np.exp(scores, out=scores), self.offsets.shape[-1]).reshape(stacked.shape[1:])

    @cached_property
    def _coefficients(self) -> _Coefficients:
        return _Coefficients(
            slopes=self.slopes,
            offsets=self.offsets.ravel(),
            log_priors=self.log_priors.ravel(),
            width=self.offsets.shape[-1],
        )


@compiled
def _scores(shares: Floats, logs: Float32s, missing: Floats, coefficients: _Coefficients) -> Float32s:
    """Cases by outcomes, from kinds by cases by outcomes. The top of each run of `width` outcomes is 0."""
    slopes, offsets, log_priors, width = coefficients
    scores, sums = np.empty((len(missing), len(offsets)), np.float32), np.empty(len(offsets))
    for case, lacking in enumerate(missing):
        for at in range(len(offsets)):
            sums[at] = offsets[at] + log_priors[at] * (slopes[-1, 0] + slopes[-1, 1] * lacking)
        for kind in range(len(shares)):
            of_log = slopes[2 * kind, 0] + slopes[2 * kind, 1] * lacking
            of_share = slopes[2 * kind + 1, 0] + slopes[2 * kind + 1, 1] * lacking
            for at in range(len(offsets)):
                sums[at] += of_log * logs[kind, case, at] + of_share * shares[kind, case, at]
        for first in range(0, len(offsets), width):
            top, run = -np.inf, range(np.uint64(first), np.uint64(first + width))
            for at in run:
                top = max(top, sums[at])
            for at in run:
                scores[case, at] = max(sums[at] - top, _FARTHEST)
    return scores


@compiled
def _shared(odds: Float32s, width: int) -> Floats:
    runs = odds.reshape(-1, width)
    shares = np.empty(runs.shape)
    for run in range(len(runs)):
        total = 0.0
        for at in range(width):
            total += runs[run, at]
        for at in range(width):
            shares[run, at] = runs[run, at] * (1 / total)
    return shares
