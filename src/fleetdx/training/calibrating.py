"""Fitting a calibration to held-out shares, by Newton's method on the log loss."""

from collections.abc import Sequence

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.calibration import features, softmax
from fleetdx.bayes.compiled import Array

_PULL = 3.0  # toward trusting the tables as they are; it matters only when cases are few


def slopes(
    shares: Sequence[Floats],
    missing: Floats,
    log_priors: Floats,
    offsets: Floats,
    truth: Array,
    weights: Floats,
) -> Floats:
    plain = features(shares, log_priors)
    inputs = np.concatenate([plain, plain * missing[:, None]]).astype(np.float32)
    trusting = np.zeros(len(inputs))
    trusting[: len(plain) - 1 : 2] = 1 / len(shares)
    cases = np.arange(len(truth))
    wanted = inputs[:, cases, truth] @ weights

    def loss_at(theta: Floats) -> tuple[float, Floats]:
        probabilities = softmax(offsets + np.tensordot(theta.astype(np.float32), inputs, 1))
        fit = -weights @ np.log(probabilities[cases, truth] + 1e-300)
        return float(fit + _PULL / 2 * np.sum((theta - trusting) ** 2)), probabilities

    theta = trusting
    loss, probabilities = loss_at(theta)
    for _ in range(20):
        means = np.einsum("fck,ck->fc", inputs, probabilities.astype(np.float32))
        spread = (
            (inputs - means[:, :, None]) * np.sqrt(probabilities * weights[:, None]).astype(np.float32)
        ).reshape(len(inputs), -1)
        curvature = spread @ spread.T + _PULL * np.eye(len(theta))
        step = np.linalg.solve(curvature, means @ weights - wanted + _PULL * (theta - trusting))
        while (tried := loss_at(theta - step))[0] > loss and np.abs(step).max() > 1e-4:
            step /= 2
        gained, theta, (loss, probabilities) = loss - tried[0], theta - step, tried
        if gained < 1e-5 * loss + 1e-3:
            break
    return np.ascontiguousarray(theta.reshape(2, -1).T)
