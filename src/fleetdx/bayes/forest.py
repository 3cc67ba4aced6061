"""Tables whose rows share prefixes, kept as trees: a leaf is a row for each outcome in it.

The walk evaluates the same formula as a flat table, but leaves a branch once its weight is negligible.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from fleetdx.batch import Floats
from fleetdx.bayes.compiled import Array, compiled
from fleetdx.bayes.credits import Credits
from fleetdx.bayes.evidence import Answers
from fleetdx.bayes.readings import UNKNOWN, Reading
from fleetdx.bayes.table import Cell, Row, Table
from fleetdx.names import Faults

# A node asks whether a reading's bin is within `low` to `high`. Its "yes" child is at `child`, and
# its "no" child next to it; children follow their parents. A leaf's `child` is 0.
NODE = np.dtype([("child", "<u4"), ("reading", "<u4"), ("low", "<u2"), ("high", "<u2"), ("share", "<f4")])
_NEGLIGIBLE = 1e-8  # of a table's weight


class Forest(Struct, frozen=True, tag="forest"):
    """Node n's rows are `first_row[n]` to `first_row[n + 1]` of `weights` and `outcomes`."""

    roots: Array
    nodes: Array
    first_row: Array
    weights: Array
    outcomes: Array
    width: int  # how many outcomes there are

    @classmethod
    def join(cls, forests: Sequence["Forest"]) -> "Forest":
        node_starts = np.cumsum([0, *(len(forest.nodes) for forest in forests)])
        row_starts = np.cumsum([0, *(len(forest.weights) for forest in forests)])
        nodes = np.concatenate([forest.nodes for forest in forests])
        nodes["child"] += np.repeat(node_starts[:-1], np.diff(node_starts)).astype("u4") * (
            nodes["child"] > 0
        )
        first_rows = [f.first_row[:-1] + start for f, start in zip(forests, row_starts, strict=False)]
        roots = [f.roots + start for f, start in zip(forests, node_starts, strict=False)]
        return cls(
            np.concatenate(roots).astype(np.uint32),
            nodes,
            np.concatenate([*first_rows, row_starts[-1:]]).astype(np.uint32),
            np.concatenate([forest.weights for forest in forests]),
            np.concatenate([forest.outcomes for forest in forests]),
            forests[0].width,
        )

    def table(self, readings: Sequence[Reading], outcomes: Sequence[Faults]) -> Table:
        """The first tree's rows. A row's path is its relevant events, and every other cell is irrelevant."""
        leaves = list(self._leaves(int(self.roots[0])))
        columns = {event: at for at, event in enumerate(sorted({e for _, path in leaves for e in path}))}
        rows = []
        for leaf, path in leaves:
            cells = {columns[event]: Cell(float(holds)) for event, holds in path.items()}
            for row in range(self.first_row[leaf], self.first_row[leaf + 1]):
                rows.append(Row(outcomes[self.outcomes[row]], float(self.weights[row]), cells))
        return Table([readings[reading].event(high) for reading, high in columns], rows)

    def _leaves(self, root: int) -> Iterator[tuple[int, dict[tuple[int, int], bool]]]:
        pending: list[tuple[int, dict[tuple[int, int], bool]]] = [(root, {})]
        while pending:
            node, path = pending.pop()
            child, reading, _, high, _ = self.nodes[node].item()
            if child:
                pending += [
                    (child + 1, {**path, (reading, high): False}),
                    (child, {**path, (reading, high): True}),
                ]
            else:
                yield node, path


class ForestWeigher:
    def __init__(self, forest: Forest, readings: Sequence[Reading], cap: float) -> None:
        self._forest, self._cap = forest, cap
        self._enumerated = np.array([reading.kind == "label" for reading in readings], bool)
        self._weights = self._node_weights(forest.weights)
        inner = np.flatnonzero(forest.nodes["child"])
        self._parents = np.full(len(forest.nodes), -1, np.int32)
        self._parents[forest.nodes["child"][inner]] = self._parents[forest.nodes["child"][inner] + 1] = inner
        lightest = self._weights.min() / self._weights.max()
        self._floor = max(_NEGLIGIBLE * lightest, 1e-14)
        self._pruned: dict[bytes, tuple[Array, Array]] = {}

    def shares(self, answers: Answers) -> Floats:
        """Cases by outcomes: the outcome's share of a table's weight, averaged over the tables."""
        forest, shares = self._forest, np.zeros((len(answers.bins), self._forest.width))
        rows = forest.first_row, forest.weights, forest.outcomes
        labels = self._enumerated, self._parents
        _weigh(*answers, forest.roots, forest.nodes, *rows, *labels, self._cap, self._floor, shares)
        return shares

    def credit(self, answers: Answers, named: Array, share: float, credits: Credits) -> None:
        """Add this share of how far each reading moves the outcomes that `named` marks, along its paths."""
        forest = self._forest
        if (marked := named.tobytes()) not in self._pruned:
            own = self._node_weights(forest.weights * named[forest.outcomes])
            self._pruned[marked] = _prune(forest.roots, forest.nodes, own, self._weights)
        _credit(*answers, len(forest.roots), *self._pruned[marked], share, *credits)

    def _node_weights(self, row_weights: Array) -> Floats:
        weights = np.zeros(len(self._forest.nodes))
        _sum_up(self._forest.nodes, self._forest.first_row, row_weights, weights)
        return weights


@compiled
def _sum_up(nodes: Array, first_row: Array, row_weights: Array, weights: Array) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node]["child"]
        if child:
            weights[node] = weights[child] + weights[child + 1]
        for row in range(first_row[node], first_row[node + 1]):
            weights[node] += row_weights[row]


@compiled
def _prune(roots: Array, nodes: Array, own: Array, weights: Array) -> tuple[Array, Array]:
    """The trees down to where a hypothesis is settled, with its share at each node. Roots come first."""
    kept, kept_weights = np.empty(len(nodes), NODE), np.empty(len(nodes), np.float32)
    sources = np.empty(len(nodes), np.uint32)
    at, size = 0, len(roots)
    for tree in range(size):
        sources[tree] = roots[tree]
    while at < size:
        source = sources[at]
        kept[at], kept_weights[at] = nodes[source], weights[source]
        kept[at]["share"], kept[at]["child"] = own[source] / weights[source], 0
        if nodes[source]["child"] and 0 < own[source] < weights[source]:
            sources[size], sources[size + 1] = nodes[source]["child"], nodes[source]["child"] + 1
            kept[at]["child"] = size
            size += 2
        at += 1
    return kept[:size].copy(), kept_weights[:size].copy()


@compiled
def _weigh(
    bins: Array,
    confidences: Array,
    roots: Array,
    nodes: Array,
    first_row: Array,
    weights: Array,
    outcomes: Array,
    enumerated: Array,
    parents: Array,
    cap: float,
    floor: float,
    shares: Array,
) -> None:
    # All trees advance together through one queue, so that the processor overlaps their memory reads.
    queue, trees = np.empty(len(nodes), np.uint32), np.empty(len(nodes), np.uint32)
    factors, totals, one = np.empty(len(nodes)), np.empty(len(roots)), np.uint64(1)
    for case in range(len(bins)):
        for tree in range(len(roots)):
            queue[tree], trees[tree], factors[tree], totals[tree] = roots[tree], tree, 1.0, 0.0
        fuzzy = cap >= floor
        for reading in range(confidences.shape[1]):
            fuzzy |= confidences[case, reading] < 1
        head, tail, leaves = np.uint64(0), np.uint64(len(roots)), np.uint64(0)
        while head < tail:
            at, tree, factor = queue[head], trees[head], factors[head]
            head += one
            node = nodes[at]
            if not node["child"]:
                queue[leaves], trees[leaves], factors[leaves] = at, tree, factor
                leaves += one
                continue
            actual = bins[case, node["reading"]]
            no = np.uint32((actual < node["low"]) | (actual > node["high"]))
            match, mismatch = 1.0, 0.0
            if actual == UNKNOWN and node["low"] != UNKNOWN:
                mismatch = 1.0
            elif fuzzy:
                sure = (
                    confidences[case, node["reading"]] if confidences.size and node["low"] != UNKNOWN else 1.0
                )
                match, mismatch = min(max(sure, cap), 1 - cap), min(max(1 - sure, cap), 1 - cap)
                if enumerated[node["reading"]] and node["low"] != UNKNOWN:
                    above = parents[at]  # one reading's labels count once on a path
                    while above >= 0:
                        if nodes[above]["reading"] == node["reading"] and nodes[above]["low"] != UNKNOWN:
                            match, mismatch = 1.0, 1.0 if nodes[above]["low"] == actual else mismatch / match
                            if nodes[above]["low"] == actual:
                                break
                        above = parents[above]
            queue[tail], trees[tail], factors[tail] = node["child"] + no, tree, factor * match
            tail += one
            if mismatch > 0 and factor * mismatch >= floor:
                queue[tail], trees[tail], factors[tail] = node["child"] + 1 - no, tree, factor * mismatch
                tail += one
        for leaf in range(leaves):
            for row in range(first_row[queue[leaf]], first_row[queue[leaf] + 1]):
                totals[trees[leaf]] += factors[leaf] * weights[row]
        for leaf in range(leaves):
            factor = factors[leaf] / (totals[trees[leaf]] * len(roots))
            for row in range(first_row[queue[leaf]], first_row[queue[leaf] + 1]):
                shares[case, outcomes[row]] += factor * weights[row]


@compiled
def _credit(
    bins: Array,
    confidences: Array,
    trees: int,
    nodes: Array,
    weights: Array,
    part: float,
    changes: Array,
    events: Array,
) -> None:
    # An unknown reading changes nothing: the path goes both ways, in proportion to their weights.
    queue, flows = np.empty(len(nodes), np.uint32), np.empty(len(nodes))
    largest, one = np.empty(bins.shape[1], np.uint64), np.uint64(1)
    for case in range(len(bins)):
        largest[:] = 0
        for tree in range(trees):
            queue[tree], flows[tree] = tree, part / trees
        head, tail = np.uint64(0), np.uint64(trees)
        while head < tail:
            node, flow = nodes[queue[head]], flows[head]
            head += one
            if not node["child"]:
                continue
            reading = node["reading"]
            actual = bins[case, reading]
            no = np.uint32((actual < node["low"]) | (actual > node["high"]))
            taken, other = node["child"] + no, node["child"] + 1 - no
            sure, share = 1.0, np.float64(nodes[taken]["share"])
            if node["low"] != UNKNOWN:
                sure = 0.5 if actual == UNKNOWN else confidences[case, reading] if confidences.size else 1.0
            if sure < 1:
                sure = sure * weights[taken] / (sure * weights[taken] + (1 - sure) * weights[other])
                share = sure * share + (1 - sure) * nodes[other]["share"]
                queue[tail], flows[tail] = other, flow * (1 - sure)
                tail += one
            queue[tail], flows[tail] = taken, flow * sure
            tail += one
            if actual != UNKNOWN or node["low"] == UNKNOWN:
                change = flow * (share - node["share"])
                changes[case, reading] += change
                size = np.uint64(np.int64(abs(change) * 2.0**40)) << np.uint64(16)
                largest[reading] = max(largest[reading], size | np.uint64(node["high"]))  # with its event
        for reading in range(bins.shape[1]):
            if largest[reading]:
                events[case, reading] = largest[reading] & np.uint64(UNKNOWN)
