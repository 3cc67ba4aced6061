"""From the shares that each kind of table gives an outcome to one calibrated probability."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from fleetdx.batch import Floats
from fleetdx.bayes.compiled import Array

FLOOR = 1e-3  # added to a share before its logarithm: no table can rule an outcome out


class Calibration(Struct, frozen=True):
    """An outcome's log odds are `offsets` plus a weighted sum of its `features`.

    `slopes` has a column for a case with every usual reading known and one for how they change with
    the share that is missing, since tables differ in how well they stand unknown readings.
    """

    slopes: Array
    offsets: Array
    log_priors: Array
    usual: Array  # by reading: how much its absence counts; sums to 1

    def apply(self, shares: Sequence[Floats], missing: Floats) -> Floats:
        slopes = self.slopes[:, :1] + self.slopes[:, 1:] * missing
        scores = self.offsets + np.einsum("fc...,fc->c...", features(shares, self.log_priors), slopes)
        return softmax(scores)


def features(shares: Sequence[Floats], log_priors: Floats) -> Floats:
    """Features by cases by outcomes: each kind's log share and share, then the log prior."""
    stacked = np.empty((2 * len(shares) + 1, *shares[0].shape))
    for at, share in enumerate(shares):
        np.log(share + FLOOR, out=stacked[2 * at])
        stacked[2 * at + 1] = share
    stacked[-1] = log_priors
    return stacked


def softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Array = weights / weights.sum(axis=-1, keepdims=True)
    return shares
