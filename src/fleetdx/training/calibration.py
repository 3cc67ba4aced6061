"""Fitting a calibration to held-out shares, by Newton's method on the log loss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Float32s, Ints
from fleetdx.engine.methods.exclusive import pulls
from fleetdx.engine.model.calibration import Calibration, features, softmax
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
    log_priors, shape = np.log(target.learned_priors), shares[0].shape
    offsets, each = np.log(target.priors) - log_priors, target.truth[0].size
    stacked = np.array(shares).reshape(len(shares), shape[0], -1)
    plain = features(stacked, log_priors.ravel(), Blending.floor).reshape(-1, target.truth.size, shape[-1])
    inputs = np.concatenate([plain, plain * np.repeat(target.missing, each)[:, None]], dtype=np.float32)
    trusting = np.zeros(len(inputs))
    trusting[: len(plain) - 1 : 2] = 1 / len(shares)
    fixed = np.broadcast_to(offsets, shape).reshape(-1, shape[-1])
    slopes = _newton(
        inputs, fixed, target.truth.ravel(), np.repeat(target.weights, each), trusting, _prior(len(shares))
    )
    unbounded = Calibration(
        np.ascontiguousarray(slopes.reshape(2, -1).T), offsets, log_priors, usual, Blending.floor
    )
    # Folds that are almost never wrong reward any sharpening. That gains little on cases like theirs, and
    # makes the model sure and wrong on others, as when a shuffled history hides its runs.
    return replace(
        unbounded,
        slopes=unbounded.slopes * Blending.sharpest / max(pulls(unbounded).sum(), Blending.sharpest),
    )


def evidence_of_skill(shares: Sequence[Floats], target: Target, usual: Floats, cases: Ints) -> float:
    """The log likelihood ratio of the tables to the priors, on the cases at these positions.

    The kinds count equally here, since weights fitted to these very cases would find skill in noise.
    """
    if not len(cases):
        return 0.0
    pooled = np.mean([share[cases] for share in shares], axis=0)
    target = target._replace(
        truth=target.truth[cases], weights=target.weights[cases], missing=np.zeros(len(cases))
    )
    calibration = calibrated([pooled], target, usual)
    if pulls(calibration).sum() <= 0:  # turned upside down, the tables tell only how the folds were cut
        return 0.0
    ratios = calibration.apply([pooled], target.missing) / target.priors
    of_truth = np.take_along_axis(ratios, target.truth[..., None], axis=-1).reshape(len(cases), -1)
    return float(target.weights @ np.log(of_truth + 1e-300).sum(axis=1))


def _prior(kinds: int) -> Floats:
    """The precision of the slopes: those for a case that knows its readings, then how gaps change them."""
    size = 2 * kinds + 1
    pull = np.diag(np.repeat([Blending.toward_plain, Blending.with_gaps], size))
    pull[: size - 1, : size - 1] += Blending.toward_equal * np.kron(np.eye(kinds) - 1 / kinds, np.eye(2))
    return pull


def _newton(
    inputs: Float32s, offsets: Floats, truth: Ints, weights: Floats, start: Floats, pull: Floats
) -> Floats:
    cases = np.arange(len(truth))
    wanted = inputs[:, cases, truth] @ weights

    def loss_at(slopes: Floats) -> tuple[float, Floats]:
        probabilities = offsets + np.tensordot(slopes.astype(np.float32), inputs, 1)
        softmax(probabilities, probabilities.shape[1])
        log_loss = -weights @ np.log(probabilities[cases, truth] + 1e-300)
        return float(log_loss + (slopes - start) @ pull @ (slopes - start) / 2), probabilities

    slopes = start
    loss, probabilities = loss_at(slopes)
    for _ in range(20):
        means = np.einsum("fck,ck->fc", inputs, probabilities.astype(np.float32))
        roots = np.sqrt(probabilities * weights[:, None] + 1e-20).astype(np.float32)
        spread = ((inputs - means[:, :, None]) * roots).reshape(len(inputs), -1)
        curvature = spread @ spread.T + pull
        step = np.linalg.solve(curvature, means @ weights - wanted + pull @ (slopes - start))
        while (tried := loss_at(slopes - step))[0] > loss and np.abs(step).max() > 1e-4:
            step /= 2
        gained, slopes, (loss, probabilities) = loss - tried[0], slopes - step, tried
        if gained < 1e-5 * loss + 1e-3:
            break
    return slopes
