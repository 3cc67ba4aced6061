"""Minimised rows: randomised decision trees, which keep only the events that tell a case from the others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, Records, UInt8s
from fleetdx.engine.readings.reading import Reading
from fleetdx.engine.tables.forest import Forest
from fleetdx.training.learners.tree_growth import GrowingTree, SplitSearch, TreeCases, byte_columns, grow
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Forests


def is_clear_cut(sample: Sample) -> bool:
    """Whether a tree that takes the best split each time needs only one leaf for each outcome."""
    sample = replace(sample, weights=np.ones(len(sample)), clear_cut=True)
    tree = minimised(sample, 1, 0, np.random.default_rng(0))
    leaf_sizes = np.diff(tree.first_row)
    alone = np.repeat(leaf_sizes == 1, leaf_sizes)
    heaviest = np.zeros(len(sample.named))
    np.maximum.at(heaviest, tree.outcomes[alone], tree.weights[alone])
    repeated = sample.totals > 1  # a rule always fits its first case
    if 2 * repeated.sum() <= np.count_nonzero(sample.totals):
        return False
    return bool(np.mean((heaviest[repeated] - 1) / (sample.totals[repeated] - 1)) >= Forests.clear)


def minimised(sample: Sample, trees: int, cuts_tried: int, rng: np.random.Generator) -> Forest:
    """`cuts_tried` is about how many of a reading's cuts a split looks at, by chance; 0 is all."""
    columns = byte_columns(sample.bins)
    usual = SplitSearch.of(sample, columns)._replace(cuts_tried=cuts_tried)
    if sample.clear_cut:  # among few cases, a split on a chance reading is never made good further down
        usual = usual._replace(readings_tried=len(usual.readings), cuts_tried=0)
    forests = []
    for tree in range(trees):
        cases, stands_for = sample.thinned(Forests.most_cases, rng)
        if (
            chances := np.minimum(sample.weights[cases] / (Forests.light * sample.weights[cases].mean()), 1)
        ).min() < 1:
            kept = rng.random(len(cases)) < chances
            cases, stands_for = cases[kept], (stands_for / chances)[kept]
        taught = TreeCases(
            columns=columns if len(cases) == len(sample) else columns.take(cases, axis=1),
            outcomes=sample.outcomes[cases],
            weights=sample.weights[cases] * stands_for,
            outcome_count=len(sample.named),
        )
        blanks = sample.telling_blanks & (tree % 2 == 0)  # the others still stand a reading lost by chance
        search = usual._replace(readings=usual.readings.copy(), telling_blanks=blanks)
        grown = GrowingTree.with_room_for(len(cases))
        size = grow(taught, search, int(rng.integers(2**31)), grown)
        nodes, spans, order = grown.nodes[:size], grown.spans[:size], grown.order
        if sample.clear_cut:
            _cut_in_gaps(nodes, spans, taught.columns[:, order], sample.readings)
        forests.append(_tree(nodes, spans, taught.outcomes[order], taught.weights[order], len(sample.named)))
    return Forest.join(forests)


def _cut_in_gaps(nodes: Records, spans: Ints, columns: UInt8s, readings: Sequence[Reading]) -> None:
    """Move each cut of a number to the widest gap between the cases on its two sides."""
    for node in nodes:
        reading, column = readings[node["reading"]], columns[node["reading"]]
        if node["child"] and reading.kind == "number" and node["low"] == 0:
            bins = column[spans[node["child"], 0] : spans[node["child"] + 1, 1]]
            under, over = bins[bins <= node["high"]].max(), bins[bins > node["high"]].min()
            halves = np.pad(reading.cuts, 1, "edge") / 2
            node["high"] = under + (halves[2:] - halves[:-2])[under:over].argmax()


def _tree(nodes: Records, spans: Ints, outcomes: Ints, weights: Floats, width: int) -> Forest:
    """A row for each outcome in each leaf. `spans` gives each node's cases."""
    leaves = np.flatnonzero(nodes["child"] == 0)
    leaves = leaves[np.argsort(spans[leaves, 0])]
    leaf_of_case = np.repeat(leaves, np.diff(spans[leaves])[:, 0])
    cells, rows = np.unique(leaf_of_case * width + outcomes, return_inverse=True)
    first_row = np.searchsorted(cells // width, np.arange(len(nodes) + 1)).astype(np.uint32)
    named = (cells % width).astype(np.int32)
    row_weights = np.bincount(rows, weights).astype(np.float64)
    return Forest(np.zeros(1, np.uint32), nodes, first_row, row_weights, named, width)
