"""Stacking: weighing the kinds of rows by their held-out shares, which also calibrates them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.engine.model.calibration import Calibration
from fleetdx.evaluation.difference import by_chance
from fleetdx.training.softmax import fit_softmax
from fleetdx.training.tuning import Blending


class Target(NamedTuple):
    """What to calibrate for. Per fault, `truth` is cases by faults and the priors are faults by two."""

    truth: Ints  # each case's outcome
    weights: Floats
    missing: Floats
    learned_priors: Floats  # the history's mix of outcomes, which the tables learned
    priors: Floats  # the fleet's mix

    def per_fault(self, naming: Flags) -> "Target":
        def paired(priors: Floats) -> Floats:
            return np.column_stack([priors @ naming, priors @ ~naming]) + 1e-9

        absent = (~naming[self.truth]).astype(np.int64)
        return self._replace(
            truth=absent, learned_priors=paired(self.learned_priors), priors=paired(self.priors)
        )


def calibrated(shares: Sequence[Floats], target: Target, usual: Floats) -> Calibration:
    """Weights for each kind's log share and share, and for the log prior; and how each changes with gaps.

    The log shares are fitted as ratios to the prior, so that tables which say nothing leave it as it is.
    """
    log_priors, shape, kinds = np.log(target.learned_priors), shares[0].shape, len(shares)
    offsets, each = np.log(target.priors) - log_priors, target.truth[0].size
    features = [
        feature for share in shares for feature in (np.log(share + Blending.floor) - log_priors, share)
    ]
    plain = np.array([*features, np.broadcast_to(log_priors, shape)], np.float32).reshape(
        2 * kinds + 1, -1, shape[-1]
    )
    inputs = np.concatenate([plain, plain * np.repeat(target.missing, each)[:, None]], dtype=np.float32)
    mean, precision = np.zeros(len(inputs)), Blending.toward_plain * np.eye(len(inputs))
    mean[: 2 * kinds : 2] = 1 / kinds
    precision[: 2 * kinds, : 2 * kinds] += Blending.toward_equal * np.kron(
        np.eye(kinds) - 1 / kinds, np.eye(2)
    )
    fixed, weights = (
        np.broadcast_to(offsets + log_priors, shape).reshape(-1, shape[-1]),
        np.repeat(target.weights, each),
    )
    slopes = (
        fit_softmax(inputs, fixed, target.truth.ravel(), weights, (mean, precision)).reshape(2, -1).T.copy()
    )
    slopes[-1] += [1, 0] - slopes[:-1:2].sum(axis=0)
    return Calibration(slopes, offsets, log_priors, usual, Blending.floor)


def shows_skill(shares: Sequence[Floats], target: Target, cases: Ints) -> bool:
    """Whether some mixture of the tables with the priors beats the priors on these cases, beyond chance.

    The kinds count equally here, since weights fitted to these very cases would find skill in noise.
    """
    ratios = np.mean([share[cases] for share in shares], axis=0) / target.learned_priors
    of_truth = np.take_along_axis(ratios, target.truth[cases][..., None], axis=-1).ravel()
    mixtures = np.log1p(np.outer(np.geomspace(0.01, 0.99, 16), of_truth - 1))
    return bool(mixtures.sum(axis=1).max() > by_chance())
