"""Tables whose rows share prefixes, kept as trees: a leaf is a row for each outcome in it.

The walk evaluates the same formula as a flat table, but leaves a branch once its weight is negligible.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults
from fleetdx.engine.compiled import Array
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.tables import forest_kernels as kernels
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.table import Cell, Row, Table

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
        self._nodes = kernels.compact(forest.nodes)
        self._enumerated = np.array([reading.kind == "label" for reading in readings], bool)
        self._weights = self._node_weights(forest.weights)
        inner = np.flatnonzero(forest.nodes["child"])
        self._parents = np.full(len(forest.nodes), -1, np.int32)
        self._parents[forest.nodes["child"][inner]] = self._parents[forest.nodes["child"][inner] + 1] = inner
        lightest = self._weights.min() / self._weights.max()
        self._floor = max(_NEGLIGIBLE * lightest, 1e-14)
        leaves = (forest.nodes["child"] == 0).astype(np.float64)
        kernels.sum_up(self._nodes, forest.first_row, np.zeros_like(forest.weights), leaves)
        self._most_paths = kernels.TREES * int(leaves[forest.roots].max())  # that one case can have at once
        self._pruned: dict[bytes, tuple[Array, Array, Array, Array]] = {}

    def shares(self, answers: Answers) -> Floats:
        """Cases by outcomes: the outcome's share of a table's weight, averaged over the tables."""
        forest, shares = self._forest, np.zeros((len(answers.bins), self._forest.width))
        rows = forest.first_row, forest.weights, forest.outcomes, self._weights
        labels = self._enumerated, self._parents
        # Under a large cap a mismatch is not negligible, so every reading is in doubt.
        sure = _sure_bins(answers) if self._cap < self._floor else np.full_like(answers.bins, UNKNOWN)
        kernels.weigh(
            *answers,
            sure,
            self._most_paths,
            forest.roots,
            self._nodes,
            *rows,
            *labels,
            self._cap,
            self._floor,
            shares,
        )
        return shares

    def credit(self, answers: Answers, named: Array, share: float, credits: Credits) -> None:
        """Add this share of how far each reading moves the outcomes that `named` marks, along its paths."""
        forest = self._forest
        if (marked := named.tobytes()) not in self._pruned:
            own = self._node_weights(forest.weights * named[forest.outcomes])
            roots, kept, sources = (
                forest.roots.copy(),
                np.empty_like(self._nodes),
                np.empty(len(own), np.uint32),
            )
            sources = sources[: kernels.prune(roots, self._nodes, own, self._weights, kept, sources)]
            shares, weights = np.array(
                [own[sources] / self._weights[sources], self._weights[sources]], np.float32
            )
            self._pruned[marked] = roots, kept[: len(sources)].copy(), shares, weights
        kernels.credit(
            *answers, _sure_bins(answers), self._most_paths, *self._pruned[marked], share, *credits
        )

    def _node_weights(self, row_weights: Array) -> Floats:
        weights = np.zeros(len(self._forest.nodes))
        kernels.sum_up(self._nodes, self._forest.first_row, row_weights, weights)
        return weights


def _sure_bins(answers: Answers) -> Array:
    if not answers.confidences.size:
        return answers.bins
    return np.where(answers.confidences < 1, np.uint16(UNKNOWN), answers.bins)
