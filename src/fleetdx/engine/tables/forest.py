"""Tables whose rows share prefixes, kept as trees: a leaf is a row for each outcome in it.

The walk evaluates the same formula as a flat table. Under a tiny cap it leaves out the rows that mismatch.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults
from fleetdx.engine.compiled import Int32s, Ints, Records, UInt32s, records
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.tables import forest_kernels as kernels
from fleetdx.engine.tables.table import Cell, Row, Table

_NEGLIGIBLE = 1e-8  # of a table's weight
_LIGHTEST = 1e-15  # row, against the heaviest table, so that weights of any size fit single precision
_QUICK = 512  # nodes in a tree, up to which unknown readings cost little time
_MOST = 8.0  # of `thinning`


class Forest(Struct, frozen=True, tag="forest"):
    """Node n's rows are `first_row[n]` to `first_row[n + 1]` of `weights` and `outcomes`."""

    roots: UInt32s  # by tree
    nodes: Records  # by node, of `NODE`
    first_row: UInt32s  # by node, and one more
    weights: Floats  # by row
    outcomes: Int32s  # by row
    width: int  # how many outcomes there are
    boosted: bool = False  # each leaf has a row for every outcome, and the tables' shares are multiplied
    # A case with half of its readings unknown averages only the first tables: their number over this.
    thinning: float = 1.0

    def thinned(self) -> "Forest":
        """This forest, with a `thinning` that suits the size of its trees. Small trees get none."""
        return replace(self, thinning=float(np.clip(len(self.nodes) / len(self.roots) / _QUICK, 1, _MOST)))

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
        rows, cell = [], (Cell(0.0), Cell(1.0))
        for leaf, path in leaves:
            cells = {columns[event]: cell[holds] for event, holds in path.items()}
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
        self.forest, nodes = forest, forest.nodes
        asked, column = np.unique(2 * nodes["reading"] + (nodes["low"] == UNKNOWN), return_inverse=True)
        labels = [not blank and readings[at].kind == "label" for at, blank in map(divmod, asked, repeat(2))]
        columns = records(kernels.COLUMN, asked % 2, labels, asked // 2)
        steps = records(kernels.STEP, nodes["child"], column, nodes["low"], nodes["high"] - nodes["low"])
        self._steps, none = steps, np.full(len(nodes), -1)
        self.weights = weights = self.node_weights(forest.weights)
        rows = np.maximum(forest.weights / weights.max(), _LIGHTEST * (forest.weights > 0))
        spans = forest.first_row[:-1], forest.first_row[1:]
        places = records(kernels.PLACE, none, none, self.node_weights(rows), *spans)
        places["tree"][forest.roots] = np.arange(len(forest.roots))
        kernels.hand_down(steps, places)
        often = np.bincount(column, weights * (steps["child"] > 0) * (places["tree"] >= 0))
        forks, is_leaf = steps.copy(), np.append(steps["child"] == 0, True)
        forks["child"] = steps["child"] << 2 | 2 * is_leaf[steps["child"] + 1] | is_leaf[steps["child"]]
        self.trees = kernels.Trees(
            roots=forest.roots,
            steps=steps,
            forks=forks,
            places=places,
            rows=records(kernels.ROW, rows, forest.outcomes),
            columns=columns,
            often=often / max(often.sum(), 1e-300),
            thinning=float(forest.thinning),
            largest=int(np.bincount(places["tree"] + 1)[1:].max()),
            boosted=forest.boosted,
            cap=cap if cap >= max(_NEGLIGIBLE * weights.min() / weights.max(), 1e-14) else 0.0,
        )

    def shares(self, answers: Answers, out: Floats | None = None, order: Ints | None = None) -> Floats:
        """Cases by outcomes: the outcome's share of a table's weight, averaged over the tables.

        Of boosted tables it is the product of those shares, normalised. It is quickest in an `order` that
        puts like cases together, since they reach fewer nodes between them.
        """
        shares = np.empty((len(answers.bins), self.forest.width)) if out is None else out
        kernels.weigh(*answers, self.trees, np.arange(len(shares)) if order is None else order, shares)
        return shares

    def node_weights(self, row_weights: Floats) -> Floats:
        nodes = np.searchsorted(self.forest.first_row[1:-1], np.arange(len(row_weights)), "right")
        sums = np.bincount(nodes, row_weights, len(self._steps))
        return kernels.sum_up(self._steps, sums.astype(np.float64))
