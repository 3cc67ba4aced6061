"""Crediting readings with the changes along a case's paths, in all of a model's forests at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import (
    Bins,
    Flags,
    Float32s,
    Masks,
    Records,
    UInt8s,
    UInt16s,
    UInt32s,
    aligned,
    compiled,
    records,
)
from fleetdx.engine.lanes import LANES, full, lane_rows, larger, load, prefetch, store, where
from fleetdx.engine.tables.credits import per_log_odds
from fleetdx.engine.tables.forest import ForestWeigher
from fleetdx.engine.tables.forest_kernels import COLUMN, TEST, holding, turn

# A node as a why sees it. First comes the answer that led to it: how far that moves the hypothesis, whose
# column it is, its row among the moves, and its event's place among the column's. Then, unless the hypothesis
# is settled and `child` is 0, its own question, and -1 if "yes" has the more weight, else 0.
_ANSWER = [("move", "<f4"), ("by", "<u2"), ("event", "<u2"), ("row", "<u4")]
_BRANCH = np.dtype([*_ANSWER, ("child", "<u4"), *TEST, ("heavier", "<i4")])


class Forks(NamedTuple):
    """Trees, cut off wherever one hypothesis is settled."""

    roots: UInt32s  # by tree that is left
    branches: Records  # of `_BRANCH`
    columns: Records  # by column, of `COLUMN`
    events: UInt32s  # `ranked`, and in order within each column
    starts: UInt32s  # by column: its first event, which is none
    prior: float  # of the hypothesis under the boosted tables, whose moves are in log odds
    say: float  # of the boosted tables. That of the others is in their moves

    @classmethod
    def of(cls, forests: Sequence[tuple[ForestWeigher, float]], named: Flags) -> "Forks":
        """For the outcomes that `named` marks. Each forest comes with its say."""
        roots, parts, asked, ranks, prior, boosted_say = [], list[Records](), [], [], 0.0, 0.0
        for weigher, say in forests:
            forest, steps, places = weigher.forest, weigher.trees.steps, weigher.trees.places
            weights, scale = weigher.weights, say / len(forest.roots)
            standing = weigher.node_weights(forest.weights * named[forest.outcomes])
            forks = (steps["child"] > 0) & (standing > 0) & (standing < weights) & (places["tree"] >= 0)
            if forest.boosted and forks.any():  # outcomes count by their priors, which are the first table
                rows = forest.weights.reshape(-1, len(named))
                sides = np.column_stack([named, ~named]) * rows[0][:, None]
                for_it, against = np.log(rows @ (sides / sides.sum(axis=0))).T
                standing = weigher.node_weights((rows * (for_it - against)[:, None]).ravel())
                prior, boosted_say, scale = float(rows[0] @ named / rows[0].sum()), say, 1.0
            parents = np.where(places["parent"] < 0, np.arange(len(steps)), places["parent"])
            kept, numbers = np.flatnonzero(forks[parents]), np.zeros(len(steps), np.uint32)
            numbers[kept] = sum(map(len, parts)) + np.arange(len(kept))
            above, own = parents[kept], steps[np.where(forks, np.arange(len(steps)), parents)[kept]]
            moves = scale * ((standing / weights)[kept] - (standing / weights)[above])
            # A forest's event comes first, since boosted tables try only a few of a number's cuts.
            sizes = np.abs(moves / len(steps) ** (2 * forest.boosted)).astype(np.float32).view(np.uint32)
            ranks.append((sizes >> 16 << 16 | forest.nodes["high"][above]) * (above != kept))
            heavier = -1 * (weights[own["child"]] >= weights[own["child"] + 1])
            question = numbers[own["child"]] * forks[kept], 0, own["low"], own["span"], heavier
            parts.append(records(_BRANCH, moves, 0, 0, forest.boosted, *question))
            roots.append(numbers[kept[above == kept]])
            asked.append(weigher.trees.columns.view(np.uint32)[[steps["column"][above], own["column"]]])
        branches = aligned(np.concatenate(parts))
        columns, (by, branches["column"]) = np.unique(np.hstack(asked), return_inverse=True)
        nones = np.arange(len(columns)) << 32
        events = np.unique(np.append(nones, answered := nones[by] | np.concatenate(ranks)))
        starts = events.searchsorted(nones)
        branches["by"], branches["row"] = by, branches["row"] + 2 * by
        branches["event"] = np.minimum(events.searchsorted(answered) - starts[by], 0xFFFF)
        shown = events.astype(np.uint32), starts.astype(np.uint32)
        return cls(np.concatenate(roots), branches, columns.view(COLUMN), *shown, prior, boosted_say)


@compiled
def credit(bins: Bins, confidences: Floats, trees: Forks, changes: Floats, events: UInt32s) -> None:
    """Add to the two arrays of a `Credits`. At an unknown reading a case takes the heavier branch."""
    roots, branches, columns, ranked, starts, prior, say = trees
    block, unknown = lane_rows(len(columns), np.uint8), np.empty(len(columns), np.uint64)
    moves, shown = lane_rows(2 * len(columns), np.float32), lane_rows(len(columns), np.uint16)
    queue, cases = np.empty(len(branches) + 1, np.uint32), np.empty(len(branches) + 1, np.uint64)
    scales, zero, rows = np.zeros(LANES, np.float32), full(LANES, np.float32(0)), np.arange(len(bins))
    for start in range(0, len(bins), LANES):
        size = min(LANES, len(bins) - start)
        every = turn(bins, rows[start : start + size], columns, block, unknown)
        for tree in range(len(roots)):
            queue[tree], cases[tree] = roots[tree], every
        moves[:], shown[:], total = 0, 0, zero
        reached = _walk(branches, block, unknown, queue, cases, len(roots))
        _add_moves(branches, unknown, queue[:reached], cases, moves, shown)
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
                events[cell] = max(events[cell], ranked[np.uint64(starts[column] + shown[column, case])])


@compiled
def _walk(branches: Records, block: UInt8s, unknown: Masks, queue: UInt32s, cases: Masks, roots: int) -> int:
    """Queue each branch that any case takes. Returns how many."""
    head, tail = np.uint64(0), np.uint64(roots)
    while head < tail:
        branch = branches[queue[head]]
        child, blind = branch["child"], unknown[branch["column"]]
        holds = holding(block, branch) & ~blind | blind & np.uint64(branch["heavier"])
        yes, no, inner = cases[head] & holds, cases[head] & ~holds, np.uint64(child > 0)
        prefetch(branches, (child,))
        prefetch(branches, (child + 2,))  # which starts where its pair ends
        queue[tail], cases[tail] = child, yes
        tail += np.uint64(yes > 0) & inner
        queue[tail], cases[tail] = child + 1, no
        head, tail = head + np.uint64(1), tail + (np.uint64(no > 0) & inner)
    return int(tail)


@compiled
def _add_moves(
    branches: Records, unknown: Masks, queue: UInt32s, cases: Masks, moves: Float32s, shown: UInt16s
) -> None:
    for at in range(len(queue)):
        branch = branches[queue[at]]
        answered, row, column = cases[at] & ~unknown[branch["by"]], (branch["row"], 0), (branch["by"], 0)
        move, event = where(answered, full(LANES, branch["move"]), 0), branch["event"]
        store(moves, row, load(moves, row, LANES) + move)
        store(shown, column, larger(load(shown, column, LANES), where(answered, full(LANES, event), 0)))
