"""Boosted rows: small trees, each fitted to the mistakes of those before it (gradient boosting).

A leaf has a row for every outcome, and the tables' shares are multiplied. One tree serves all the outcomes,
so neither training nor diagnosis walks more trees for a fleet with many faults.
"""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, Records, UInt8s, compiled
from fleetdx.engine.tables.forest import Forest
from fleetdx.engine.tables.forest_kernels import NODE
from fleetdx.training.learners.tree_growth import SplitSearch, grown, marks_of, split
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Boosting, Splits, Work


def boosted(sample: Sample, trees: int, rng: np.random.Generator) -> Forest:
    """The first table has no event, and holds the priors."""
    width = len(sample.named)
    cases, stands_for = sample.thinned(min(Work.cases, Work.cells // width), rng)
    sample = sample.take(cases)
    weights, priors = sample.weights * stands_for, np.full(width, 1 / width)
    priors += np.bincount(sample.outcomes, weights, width)
    search = SplitSearch.of(sample, Boosting.readings, Splits.chance_cuts, paired=1)
    marks = marks_of(np.arange(len(sample)), sample.outcomes, weights)
    probabilities = np.tile(priors / priors.sum(), (len(sample), 1))
    tables = [_table(np.zeros(1, NODE), priors[None])]
    for _ in range(trees):
        nodes, spans = grown(
            search, _mistakes(probabilities, sample.outcomes, weights, rng), Boosting.leaves, rng
        )
        spans[0, 1], rate = len(marks), Boosting.rate * (1 - 1 / width)
        rows = _step(
            search.columns, nodes, marks, spans, probabilities, rate, Boosting.ridge, Boosting.longest_step
        )
        tables.append(_table(nodes, rows))
    return Forest.join(tables)


def _mistakes(probabilities: Floats, outcomes: Ints, weights: Floats, rng: np.random.Generator) -> Records:
    """A sample of the log loss's gradient: cases drawn by how wrong the tables still are on them.

    Each is marked for its real outcome, and against a rival drawn by its probability.
    """
    wrong = (weights * (1 - probabilities[np.arange(len(outcomes)), outcomes]) + 1e-12).cumsum()
    count = min(len(wrong), Work.step_cases)
    drawn = wrong.searchsorted((np.arange(count) + rng.random()) / count * wrong[-1])
    rivals = probabilities[drawn] + 1e-300
    rivals[np.arange(count), outcomes[drawn]] = 0
    rivals = rivals.cumsum(axis=1)
    rival = (rivals < rng.random((count, 1)) * rivals[:, -1:]).sum(axis=1)
    return marks_of(np.tile(drawn, 2), np.append(2 * outcomes[drawn], 2 * rival + 1), 1.0)


@compiled
def _step(
    columns: UInt8s,
    nodes: Records,
    marks: Records,
    spans: Ints,
    probabilities: Floats,
    rate: float,
    ridge: float,
    longest: float,
) -> Floats:
    """Newton's step in each leaf, applied to `probabilities`. Returns row weights, leaves by outcomes.

    A leaf's rows weigh as much together as its curvature. So weighted, the steps of a tree about cancel out,
    and an unknown reading moves little.
    """
    width, leaf = probabilities.shape[1], 0
    rows, slope, curvature = np.empty((len(nodes) // 2 + 1, width)), np.empty(width), np.empty(width)
    for node in range(len(nodes)):
        if nodes[node]["child"]:
            split(columns, nodes, node, marks, spans)
            continue
        in_leaf, factors = marks[spans[node, 0] : spans[node, 1]], rows[leaf]
        slope[:], curvature[:] = 0.0, ridge
        for mark in in_leaf:
            case, weight = mark["case"], mark["weight"]
            slope[mark["tally"]] += weight
            for at in range(width):
                slope[at] -= weight * probabilities[case, at]
                curvature[at] += weight * probabilities[case, at] * (1 - probabilities[case, at])
        for at in range(width):  # Newton's step overshoots where an outcome was thought all but impossible
            factors[at] = np.exp(min(max(rate * slope[at] / curvature[at], -longest), longest))
        for mark in in_leaf:
            case, share = mark["case"], 0.0
            for at in range(width):
                probabilities[case, at] *= factors[at]
                share += probabilities[case, at]
            for at in range(width):
                probabilities[case, at] *= 1 / share
        factors *= curvature.sum() / factors.sum()
        leaf += 1
    return rows


def _table(nodes: Records, rows: Floats) -> Forest:
    width = rows.shape[1]
    first_row = np.append(0, np.cumsum(nodes["child"] == 0) * width).astype(np.uint32)
    outcomes = np.tile(np.arange(width, dtype=np.int32), len(rows))
    return Forest(np.zeros(1, np.uint32), nodes, first_row, rows.ravel(), outcomes, width, boosted=True)
