"""Fitting a calibration to held-out shares, by Newton's method on the log loss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Float32s, Ints
from fleetdx.engine.methods.exclusive import pulls
from fleetdx.engine.model.calibration import Calibration, features, softmax

_PULL = 3.0  # toward trusting the tables as they are; it matters only when cases are few
_SHARPEST = 1.5  # times the tables' own log odds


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
    log_priors, shape = np.log(target.learned_priors), shares[0].shape
    offsets, each = np.log(target.priors) - log_priors, target.truth[0].size
    stacked = np.array(shares).reshape(len(shares), shape[0], -1)
    plain = features(stacked, log_priors.ravel()).reshape(-1, target.truth.size, shape[-1])
    inputs = np.concatenate([plain, plain * np.repeat(target.missing, each)[:, None]], dtype=np.float32)
    trusting = np.zeros(len(inputs))
    trusting[: len(plain) - 1 : 2] = 1 / len(shares)
    fixed = np.broadcast_to(offsets, shape).reshape(-1, shape[-1])
    slopes = _newton(inputs, fixed, target.truth.ravel(), np.repeat(target.weights, each), trusting)
    unbounded = Calibration(np.ascontiguousarray(slopes.reshape(2, -1).T), offsets, log_priors, usual)
    # Folds that are almost never wrong reward any sharpening. That gains little on cases like theirs, and
    # makes the model sure and wrong on others, as when a shuffled history hides its runs.
    return replace(unbounded, slopes=unbounded.slopes * _SHARPEST / max(pulls(unbounded).sum(), _SHARPEST))


def _newton(inputs: Float32s, offsets: Floats, truth: Ints, weights: Floats, start: Floats) -> Floats:
    cases = np.arange(len(truth))
    wanted = inputs[:, cases, truth] @ weights

    def loss_at(slopes: Floats) -> tuple[float, Floats]:
        probabilities = offsets + np.tensordot(slopes.astype(np.float32), inputs, 1)
        softmax(probabilities, probabilities.shape[1])
        log_loss = -weights @ np.log(probabilities[cases, truth] + 1e-300)
        return float(log_loss + _PULL / 2 * np.sum((slopes - start) ** 2)), probabilities

    slopes = start
    loss, probabilities = loss_at(slopes)
    for _ in range(20):
        means = np.einsum("fck,ck->fc", inputs, probabilities.astype(np.float32))
        roots = np.sqrt(probabilities * weights[:, None] + 1e-20).astype(np.float32)
        spread = ((inputs - means[:, :, None]) * roots).reshape(len(inputs), -1)
        curvature = spread @ spread.T + _PULL * np.eye(len(slopes))
        step = np.linalg.solve(curvature, means @ weights - wanted + _PULL * (slopes - start))
        while (tried := loss_at(slopes - step))[0] > loss and np.abs(step).max() > 1e-4:
            step /= 2
        gained, slopes, (loss, probabilities) = loss - tried[0], slopes - step, tried
        if gained < 1e-5 * loss + 1e-3:
            break
    return slopes
