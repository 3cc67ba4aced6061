"""Softmax regression with a Gaussian prior, for the few weights that held-out cases fit."""

import numpy as np
from scipy.optimize import Bounds, minimize

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Array, Ints


def fit_softmax(
    inputs: Array,
    offsets: Floats | float,
    truth: Ints,
    weights: Floats,
    prior: tuple[Floats, Floats],
    least: Floats | float = -np.inf,
) -> Floats:
    """The likeliest slopes, none under `least`. `inputs` is features by cases by choices.

    `prior` is the slopes' mean and their precision matrix.
    """
    (mean, precision), cases = prior, np.arange(len(truth))
    inputs = np.ascontiguousarray(
        inputs.transpose(0, 2, 1), np.float32
    )  # sums over a long last axis are fast
    flat, offsets = inputs.reshape(len(inputs), -1), np.broadcast_to(offsets, inputs.shape[:0:-1]).T
    wanted = inputs[:, truth, cases] @ weights

    def loss(slopes: Floats) -> tuple[float, Floats]:
        scores = offsets + (slopes.astype(np.float32) @ flat).reshape(offsets.shape)
        scores -= scores.max(axis=0)
        odds, pull = np.exp(scores), precision @ (slopes - mean)
        totals = odds.sum(axis=0)
        value = weights @ (np.log(totals) - scores[truth, cases]) + pull @ (slopes - mean) / 2
        return float(value), flat @ (odds * (weights / totals)).astype(np.float32).ravel() - wanted + pull

    found = minimize(loss, mean, jac=True, method="L-BFGS-B", bounds=Bounds(least), options={"ftol": 1e-6})
    return np.asarray(found.x, np.float64)
