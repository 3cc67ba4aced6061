"""Minimised rows: randomised decision trees, which keep only the events that tell a case from the others."""

import numpy as np

from fleetdx.engine.compiled import Records
from fleetdx.engine.tables.forest import Forest
from fleetdx.training.learners.tree_growth import SplitSearch, Tree, grown, marks_of
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Splits, Work


def minimised(sample: Sample, trees: int, cuts_tried: int, rng: np.random.Generator) -> Forest:
    """`cuts_tried` is about how many of a reading's cuts a split looks at."""
    search, forests = SplitSearch.of(sample, Splits.readings, cuts_tried), []
    for tree in range(trees):
        cases, stands_for = sample.thinned(Work.cases, rng)
        # However light a case is, it would get a leaf. So it is left out of some trees instead.
        weights = sample.weights[cases] * stands_for
        least = min(float(np.median(weights)), 1.0)
        marks = marks_of(cases, sample.outcomes[cases], weights.clip(least))[
            rng.random(len(cases)) * least <= weights
        ]
        blanks = sample.telling_blanks & (tree % 2 == 0)  # the others still stand a reading lost by chance
        grown_tree = grown(search._replace(telling_blanks=blanks), marks, len(marks), rng)
        forests.append(_table(grown_tree, marks, len(sample.named)))
    return Forest.join(forests).thinned()


def _table(tree: Tree, marks: Records, width: int) -> Forest:
    """A row for each outcome in each leaf."""
    leaves = np.flatnonzero(tree.nodes["child"] == 0)
    leaves = leaves[np.argsort(tree.spans[leaves, 0])]
    leaf_of_mark = np.repeat(leaves, np.diff(tree.spans[leaves])[:, 0])
    cells, rows = np.unique(leaf_of_mark * width + marks["tally"], return_inverse=True)
    first_row = np.searchsorted(cells // width, np.arange(len(tree.nodes) + 1)).astype(np.uint32)
    weights, outcomes = (
        np.bincount(rows, marks["weight"]).astype(np.float64),
        (cells % width).astype(np.int32),
    )
    return Forest(np.zeros(1, np.uint32), tree.nodes, first_row, weights, outcomes, width)
