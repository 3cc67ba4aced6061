"""Fitted rows: a small flat table whose cells are moved by gradient until it tells the outcomes apart."""

import numpy as np

from fleetdx.bayes.calibration import softmax
from fleetdx.bayes.compiled import Array
from fleetdx.bayes.flat import FlatTable
from fleetdx.bayes.readings import UNKNOWN
from fleetdx.bayes.symptoms import shown
from fleetdx.training.sample import Sample


def fitted(
    sample: Sample,
    events: Array,
    rng: np.random.Generator,
    per=8,
    most_rows=192,
    drop=0.2,
    steps=400,
    rate=0.03,
    decay=0.1,
    batch=256,
    init=0.1,
    clean=0.5,
    jitter=0,
) -> FlatTable:
    counts = np.bincount(sample.outcomes, minlength=len(sample.named))
    each = np.clip(np.minimum(counts // 8, most_rows // np.count_nonzero(counts)), counts > 0, per)
    outcomes = np.repeat(np.arange(len(counts)), each).astype(np.int32)
    asked, column = np.unique(events["reading"], return_inverse=True)
    bins = sample.bins[:, asked]
    local = events.copy()
    local["reading"] = column
    blank = events["low"] == UNKNOWN
    label = np.array([sample.readings[at].kind == "label" for at in events["reading"]], bool) & ~blank
    some = bins[rng.permutation(len(bins))[:20000]]
    known = (some != UNKNOWN)[:, column] | blank
    base = ((shown(local, some).sum(axis=0) + 1) / (known.sum(axis=0) + 2)).astype(np.float32)[:, None]
    base[blank] = np.clip(base[blank], 0.1, 0.9)
    centre = np.log(base / (1 - base))
    theta = (init * rng.standard_normal((len(events), len(outcomes)))).astype(np.float32)
    bias = np.log(sample.totals[outcomes] / each[outcomes]).astype(np.float32)
    params = [theta, bias]
    m1 = [np.zeros_like(p) for p in params]
    m2 = [np.zeros_like(p) for p in params]
    member = np.zeros((len(asked), len(events)), np.float32)
    member[column, np.arange(len(events))] = ~label & ~blank
    member = np.vstack([member, blank.astype(np.float32)])
    weights = sample.weights.astype(np.float32)
    lab = np.flatnonzero(label)
    for step in range(1, steps + 1):
        rows = rng.integers(len(bins), size=batch)
        b = bins[rows]
        b[
            rng.random(b.shape, np.float32)
            < (2 * drop * rng.random((batch, 1)) * (rng.random((batch, 1)) >= clean) / (1 - clean))
        ] = UNKNOWN
        x = shown(local, b).astype(np.float32)
        k = np.ones((batch, len(asked) + 1), np.float32)
        k[:, :-1] = b != UNKNOWN
        z = theta + centre
        tc = 1 / (1 + np.exp(-z))
        off = np.log1p(-tc * np.float32(0.999999))
        z[lab] += off[lab]
        logs = x @ z + k @ (member @ off) + bias
        own = outcomes == sample.outcomes[rows, None]
        d = (softmax(logs) - softmax(np.where(own, logs, -np.inf))) * (weights[rows, None] / batch)
        g = x.T @ d
        g[lab] *= 1 - tc[lab]
        g -= (member.T @ (k.T @ d)) * tc
        lr = rate * min(1, 2 * (1 - (step - 1) / steps))
        for p, gr, a, v in zip(params, (g, d.sum(axis=0)), m1, m2):
            a += 0.1 * (gr - a)
            v += 0.01 * (gr * gr - v)
            p -= (
                np.float32(lr * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
                * a
                / (np.sqrt(v) + np.float32(1e-4))
            )
        theta *= np.float32(1 - lr * decay)
    confidence = 1 / (1 + np.exp(-(theta + centre).astype(np.float64)))
    w = np.exp(bias.astype(np.float64))
    return FlatTable(
        events, confidence, np.ones_like(confidence), w / w.sum() * sample.totals.sum(), outcomes
    )
