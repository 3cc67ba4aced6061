"""Boosted rows: small trees, each fitted to the mistakes of those before it (gradient boosting).

A leaf has a row for every outcome, and the tables' shares are multiplied. One tree serves all the outcomes,
so neither training nor diagnosis walks more trees for a fleet with many faults.
"""

import math

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, Records, UInt32s, compiled
from fleetdx.engine.tables.forest import Forest
from fleetdx.engine.tables.forest_kernels import NODE
from fleetdx.training.learners.boosted_growth import BoostingRound, grow_best_first
from fleetdx.training.learners.tree_growth import SplitSearch, byte_columns
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Boosting


def boosted(sample: Sample, trees: int, rng: np.random.Generator) -> Forest:
    """The first table has no event, and holds the priors."""
    width = len(sample.named)
    cases, stands_for = sample.thinned(Boosting.most_cells // max(width, 64), rng)
    columns, outcomes = byte_columns(sample.bins[cases]), sample.outcomes[cases]
    weights = sample.weights[cases] * stands_for
    search = SplitSearch.of(sample, columns)
    (share, most), varied = Boosting.readings, len(search.readings)
    search = search._replace(readings_tried=math.ceil(max(min(share * varied, most), math.sqrt(varied))))
    priors = sample.totals + 1 / width
    probabilities = np.tile(priors / priors.sum(), (len(cases), 1))
    tables = [_table(np.zeros(1, NODE), priors[None])]
    rate = Boosting.rate * (1 - 1 / width)
    for _ in range(trees):
        taught = _round(probabilities, outcomes, weights, rng)
        nodes, spans = np.zeros(2 * Boosting.leaves, NODE), np.zeros((2 * Boosting.leaves, 4), np.int64)
        order = np.arange(len(cases), dtype=np.uint32)
        size = grow_best_first(columns, taught, search, int(rng.integers(2**31)), order, nodes, spans)
        leaves = spans[:size][nodes["child"][:size] == 0]
        rows = _step(probabilities, outcomes, weights, order, leaves, rate, Boosting.ridge)
        tables.append(_table(nodes[:size], rows))
    return Forest.join(tables)


def _round(probabilities: Floats, outcomes: Ints, weights: Floats, rng: np.random.Generator) -> BoostingRound:
    """A tree is grown on a few of the cases and outcomes, drawn by how wrong the tables still are on them."""
    width = probabilities.shape[1]
    wrong = weights * (1 - probabilities[np.arange(len(outcomes)), outcomes]) + 1e-9
    turns = rng.exponential(size=width) / (np.bincount(outcomes, wrong, width) + 1e-12)
    watched = np.argsort(turns)[: min(Boosting.outcomes, width - 1)]
    telling = np.sqrt(wrong * weights)
    chances = np.minimum(telling * Boosting.cases / telling.sum() / Boosting.subsample, 1)
    drawn = np.flatnonzero(rng.random(len(chances)) < chances * Boosting.subsample)
    likely, counts = probabilities[drawn[:, None], watched], (weights[drawn] / chances[drawn])[:, None]
    slopes = np.empty((len(drawn), len(watched), 2), np.float32)
    slopes[:, :, 0] = counts * ((outcomes[drawn, None] == watched) - likely)
    slopes[:, :, 1] = counts * likely * (1 - likely)
    by_case = np.empty((len(outcomes), 2 * len(watched)), np.float32)
    by_case[drawn] = slopes.reshape(len(drawn), by_case.shape[1])
    return BoostingRound(drawn.astype(np.uint32), by_case, Boosting.ridge, int(math.log2(Boosting.groups)))


@compiled
def _step(
    probabilities: Floats,
    outcomes: Ints,
    weights: Floats,
    order: UInt32s,
    leaves: Ints,
    rate: float,
    ridge: float,
) -> Floats:
    """Newton's step in each leaf, applied to `probabilities`. Returns row weights, leaves by outcomes.

    A leaf's rows weigh as much together as its cases do, which is how an unknown reading is averaged over.
    """
    width = probabilities.shape[1]
    rows, slope, curvature = np.empty((len(leaves), width)), np.empty(width), np.empty(width)
    for leaf in range(len(leaves)):
        cases, total, factors = order[leaves[leaf, 0] : leaves[leaf, 1]], 1e-6, rows[leaf]
        slope[:], curvature[:] = 0.0, ridge
        for case in cases:
            weight = weights[case]
            slope[outcomes[case]] += weight
            total += weight
            for at in range(width):
                slope[at] -= weight * probabilities[case, at]
                curvature[at] += weight * probabilities[case, at] * (1 - probabilities[case, at])
        for at in range(width):  # Newton's step overshoots where an outcome was thought all but impossible
            factors[at] = np.exp(min(max(rate * slope[at] / curvature[at], -1.5), 1.5))
        for case in cases:
            share = 0.0
            for at in range(width):
                probabilities[case, at] *= factors[at]
                share += probabilities[case, at]
            for at in range(width):
                probabilities[case, at] *= 1 / share
        factors *= total / factors.sum()
    return rows


def _table(nodes: Records, rows: Floats) -> Forest:
    width = rows.shape[1]
    first_row = np.append(0, np.cumsum(nodes["child"] == 0) * width).astype(np.uint32)
    outcomes = np.tile(np.arange(width, dtype=np.int32), len(rows))
    return Forest(np.zeros(1, np.uint32), nodes, first_row, rows.ravel(), outcomes, width, boosted=True)
