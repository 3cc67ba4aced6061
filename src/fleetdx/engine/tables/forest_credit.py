"""Crediting readings with the changes along a case's paths, in all of a model's forests at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Records, UInt32s, aligned, compiled, records
from fleetdx.engine.lanes import LANES, full, load, prefetch, store, where
from fleetdx.engine.tables.credits import per_log_odds
from fleetdx.engine.tables.forest import ForestWeigher
from fleetdx.engine.tables.forest_kernels import COLUMN, TEST, holding, lane_rows, turn

# A node as a why sees it. Each pair is for "yes" and for "no": the next fork, or 0 where the hypothesis is
# settled; how far the answer moves it; the event, `ranked`; and -1 if it has the more weight, else 0.
_PAIRS = [("next", "<u4", 2), ("move", "<f4", 2), ("event", "<u4", 2), ("heavier", "i1", 2)]
_FORK = np.dtype([*_PAIRS, ("boosted", "<u2"), *TEST])


class Forks(NamedTuple):
    """Trees, cut off wherever one hypothesis is settled."""

    roots: UInt32s  # by tree that is left
    forks: Records  # of `_FORK`
    columns: Records  # by column, of `COLUMN`
    prior: float  # of the hypothesis under the boosted tables, whose moves are in log odds
    say: float  # of the boosted tables. That of the others is in their moves

    @classmethod
    def of(cls, forests: Sequence[tuple[ForestWeigher, float]], named: Flags) -> "Forks":
        """For the outcomes that `named` marks. Each forest comes with its say."""
        roots, parts, asked, prior, boosted_say = [], list[Records](), [], 0.0, 0.0
        for weigher, say in forests:
            forest, steps, places = weigher.forest, weigher.trees.steps, weigher.trees.places
            weights, scale = places["weight"], say / len(forest.roots)
            standing = weigher.node_weights(forest.weights * named[forest.outcomes])
            unsettled = (steps["child"] > 0) & (standing > 0) & (standing < weights)
            inner = np.flatnonzero(unsettled & (places["tree"] >= 0))
            if forest.boosted and len(inner):  # outcomes count by their priors, which are the first table
                rows = forest.weights.reshape(-1, len(named))
                sides = np.column_stack([named, ~named]) * rows[0][:, None]
                for_it, against = np.log(rows @ (sides / sides.sum(axis=0))).T
                standing = weigher.node_weights((rows * (for_it - against)[:, None]).ravel())
                prior, boosted_say, scale = float(rows[0] @ named / rows[0].sum()), say, 1.0
            kept, numbers = steps[inner], np.zeros(len(steps), np.uint32)
            numbers[inner] = sum(map(len, parts)) + np.arange(len(inner))
            children = kept["child"][:, None] + [0, 1]
            moves = scale * ((standing / weights)[children] - (standing / weights)[inner, None])
            # A forest's event comes first, since boosted tables try only a few of a number's cuts.
            sizes = np.abs(moves / len(steps) ** (2 * forest.boosted)).astype(np.float32).view(np.uint32)
            events = sizes >> 16 << 16 | forest.nodes["high"][inner, None]
            heavier = -1 * (weights[children].argmax(axis=1, keepdims=True) == [0, 1])
            pairs = numbers[children], moves, events, heavier
            parts.append(records(_FORK, *pairs, forest.boosted, kept["column"], kept["low"], kept["span"]))
            roots.append(numbers[inner[places["parent"][inner] < 0]])
            asked.append(weigher.trees.columns[kept["column"]].view(np.uint32))
        forks = aligned(np.concatenate(parts))
        columns, forks["column"] = np.unique(np.concatenate(asked), return_inverse=True)
        return cls(np.concatenate(roots), forks, columns.view(COLUMN), prior, boosted_say)


@compiled
def credit(bins: Bins, confidences: Floats, trees: Forks, changes: Floats, events: UInt32s) -> None:
    """Add to the two arrays of a `Credits`. At an unknown reading a case takes the heavier branch."""
    roots, forks, columns, prior, say = trees
    block, unknown = lane_rows(len(columns), np.uint8), np.empty(len(columns), np.uint64)
    moves, shown = lane_rows(2 * len(columns), np.float32), lane_rows(len(columns), np.uint32)
    queue, cases = np.empty(len(forks) + 1, np.uint32), np.empty(len(forks) + 1, np.uint64)
    scales, zero = np.zeros(LANES, np.float32), full(LANES, np.float32(0))
    for start in range(0, len(bins), LANES):
        head, tail, size = np.uint64(0), np.uint64(len(roots)), min(LANES, len(bins) - start)
        every = turn(bins[start : start + size], columns, block, unknown)
        for tree in range(len(roots)):
            queue[tree], cases[tree] = roots[tree], every
        moves[:], shown[:], total = 0, 0, zero
        while head < tail:
            fork = forks[queue[head]]
            column, holds = fork["column"], holding(block, fork)
            known, blind = cases[head] & ~unknown[column], cases[head] & unknown[column]
            at = (column + column + fork["boosted"], 0)
            move, event = load(moves, at, LANES), load(shown, (column, 0), LANES)
            for side, answered in ((0, known & holds), (1, known & ~holds)):
                move = where(answered, move + fork["move"][side], move)
                event = where(~(answered & (event <= fork["event"][side])), event, fork["event"][side])
                going = answered | blind & np.uint64(fork["heavier"][side])
                queue[tail], cases[tail] = fork["next"][side], going
                prefetch(forks, (fork["next"][side] * np.uint32(going > 0),))
                tail += np.uint64(going > 0) & np.uint64(fork["next"][side] > 0)
            store(moves, at, move)
            store(shown, (column, 0), event)
            head += np.uint64(1)
        for column in range(len(columns)):
            for case in range(size if confidences.size and not columns[column]["blank"] else 0):
                for row in (2 * column, 2 * column + 1):  # a reading that is as likely wrong says nothing
                    moves[row, case] *= 2 * confidences[start + case, columns[column]["reading"]] - 1
            total = total + load(moves, (2 * column + 1, 0), LANES)
        store(scales, (0,), total)
        for case in range(size if say else 0):
            scales[case] = say * per_log_odds(scales[case], prior)
        for column in range(len(columns)):
            boosted = load(moves, (2 * column + 1, 0), LANES) * load(scales, (0,), LANES)
            store(moves, (column, 0), load(moves, (2 * column, 0), LANES) + boosted)
        for case in range(size):
            for column in range(len(columns)):
                cell = np.uint64(start + case), columns[column]["reading"]
                changes[cell] += moves[column, case]
                events[cell] = max(events[cell], shown[column, case])
