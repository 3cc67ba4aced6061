"""Tables whose rows share prefixes, kept as trees: a leaf is a row for each outcome in it.

The walk evaluates the same formula as a flat table, but leaves a branch once its weight is negligible.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults
from fleetdx.engine.compiled import Bins, Flags, Int32s, Records, UInt32s
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.tables import forest_kernels as kernels
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.table import Cell, Row, Table

_NEGLIGIBLE = 1e-8  # of a table's weight


class Forest(Struct, frozen=True, tag="forest"):
    """Node n's rows are `first_row[n]` to `first_row[n + 1]` of `weights` and `outcomes`."""

    roots: UInt32s  # by tree
    nodes: Records  # by node, of `NODE`
    first_row: UInt32s  # by node, and one more
    weights: Floats  # by row
    outcomes: Int32s  # by row
    width: int  # how many outcomes there are
    boosted: bool = False  # each leaf has a row for every outcome, and the tables' shares are multiplied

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
            forests[0].boosted,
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
        self._forest, self._nodes = forest, kernels.compact(forest.nodes)
        node_weights = self._node_weights(forest.weights)
        inner = np.flatnonzero(forest.nodes["child"])
        parents = np.full(len(forest.nodes), -1, np.int32)
        parents[forest.nodes["child"][inner]] = parents[forest.nodes["child"][inner] + 1] = inner
        lightest = node_weights.min() / node_weights.max()
        leaves = (forest.nodes["child"] == 0).astype(np.float64)
        kernels.sum_up(self._nodes, forest.first_row, np.zeros_like(forest.weights), leaves)
        self._trees = kernels.Trees(
            roots=forest.roots,
            nodes=self._nodes,
            first_row=forest.first_row,
            row_weights=forest.weights,
            outcomes=forest.outcomes,
            node_weights=node_weights,
            parents=parents,
            enumerated=np.array([reading.kind == "label" for reading in readings], bool),
            most_paths=kernels.TREES * int(leaves[forest.roots].max()),
            boosted=forest.boosted,
            cap=cap,
            floor=float(max(_NEGLIGIBLE * lightest, 1e-14)),
        )
        self._pruned: dict[bytes, kernels.PrunedTrees] = {}

    def shares(self, answers: Answers) -> Floats:
        """Cases by outcomes: the outcome's share of a table's weight, averaged over the tables.

        Of boosted tables it is the product of those shares, normalised.
        """
        trees = self._trees
        shares = np.empty((len(answers.bins), self._forest.width))
        # Under a large cap a mismatch is not negligible, so every reading is in doubt.
        sure = _sure_bins(answers) if trees.cap < trees.floor else np.full_like(answers.bins, UNKNOWN)
        kernels.weigh(answers.bins, answers.confidences, sure, trees, shares)
        return shares

    def credit(self, answers: Answers, named: Flags, share: float, credits: Credits) -> None:
        """Add this share of how far each reading moves the outcomes that `named` marks, along its paths."""
        if (marked := named.tobytes()) not in self._pruned:
            self._pruned[marked] = self._prune(named)
        sure, trees = _sure_bins(answers), self._pruned[marked]
        kernels.credit(answers.bins, answers.confidences, sure, trees, share, credits.changes, credits.events)

    def _prune(self, named: Flags) -> kernels.PrunedTrees:
        trees, weights = self._trees, self._trees.node_weights
        named_weights = self._node_weights(trees.row_weights * named[trees.outcomes])
        roots, kept = trees.roots.copy(), np.empty_like(trees.nodes)
        room = np.empty(len(kept), np.uint32)
        sources = room[: kernels.prune(roots, trees.nodes, named_weights, weights, kept, room)]
        return kernels.PrunedTrees(
            roots=roots,
            nodes=kept[: len(sources)].copy(),
            shares=(named_weights[sources] / weights[sources]).astype(np.float32),
            weights=weights[sources].astype(np.float32),
            most_paths=trees.most_paths,
        )

    def _node_weights(self, row_weights: Floats) -> Floats:
        weights = np.zeros(len(self._forest.nodes))
        kernels.sum_up(self._nodes, self._forest.first_row, row_weights, weights)
        return weights


def _sure_bins(answers: Answers) -> Bins:
    if not answers.confidences.size:
        return answers.bins
    return np.where(answers.confidences < 1, np.uint16(UNKNOWN), answers.bins)


class BoostedWeigher(ForestWeigher):
    """Boosted tables add log odds, so a why sums those along the paths, and then scales them."""

    def __init__(self, forest: Forest, readings: Sequence[Reading], cap: float) -> None:
        super().__init__(forest, readings, cap)
        self._priors: dict[bytes, float] = {}

    def credit(self, answers: Answers, named: Flags, share: float, credits: Credits) -> None:
        if (marked := named.tobytes()) not in self._priors:
            if named.all() or not named.any():
                return
            priors = self._forest.weights[: len(named)]
            self._pruned[marked] = self._log_odds(named)
            self._priors[marked] = priors @ named / priors.sum()
        trees, moves = self._pruned[marked], np.zeros(credits.changes.shape)
        sure, whole = _sure_bins(answers), float(len(trees.roots))
        kernels.credit(answers.bins, answers.confidences, sure, trees, whole, moves, credits.events)
        kernels.add_log_odds(moves, self._priors[marked], share, credits.changes)

    def _log_odds(self, named: Flags) -> kernels.PrunedTrees:
        """A node's is the mean of its leaves'. Outcomes count by their priors, which are the first table."""
        trees, rows = self._trees, self._forest.weights.reshape(-1, len(named))
        sides = np.column_stack([named, ~named]) * rows[0][:, None]
        for_it, against = np.log(rows @ (sides / sides.sum(axis=0))).T
        means = self._node_weights((rows * (for_it - against)[:, None]).ravel()) / trees.node_weights
        return kernels.PrunedTrees(
            roots=trees.roots,
            nodes=trees.nodes,
            shares=means.astype(np.float32),
            weights=trees.node_weights.astype(np.float32),
            most_paths=trees.most_paths,
        )
