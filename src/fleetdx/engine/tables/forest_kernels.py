"""The kernels that walk trees of rows.

A block of cases walks a tree together, a lane for each. A node is visited once for all the cases that reach
it, so it costs little that an unknown reading sends a case both ways. A few trees are walked at once, level
by level, with no branch to mispredict. A case meets its nodes in the same order whatever the other cases are,
so its sums do not depend on its batch.
"""

from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import CACHE_LINE, Array, Bins, Masks, Records, UInt8s, UInt32s, compiled
from fleetdx.engine.lanes import LANES, full, load, prefetch, store, where

# A node asks whether a reading's bin is within `low` to `high`. Its "yes" child is at `child`, and
# its "no" child next to it; children follow their parents. A leaf's `child` is 0.
NODE = np.dtype([("child", "<u4"), ("reading", "<u4"), ("low", "<u2"), ("high", "<u2"), ("share", "<f4")])
BLANK = 255  # the unknown bin, in a byte
# The kernels' nodes ask about a column: a reading, or whether a reading is blank.
COLUMN = np.dtype([("blank", "?"), ("label", "?"), ("reading", "<u2")])
TEST = [("column", "<u2"), ("low", "u1"), ("span", "u1")]
STEP = np.dtype([("child", "<u4"), *TEST])
# Of each node: its tree and its parent, or else -1; the weight under it; and where its rows are.
PLACE = np.dtype([("tree", "<i4"), ("parent", "<i4"), ("weight", "<f8"), ("first", "<u4"), ("end", "<u4")])
ROW = np.dtype([("weight", "<f8"), ("outcome", "<u4")])
_TOGETHER = 8  # trees


class Trees(NamedTuple):
    """A forest, ready to weigh."""

    roots: UInt32s  # by tree
    steps: Records  # by node, of `STEP`
    places: Records  # by node, of `PLACE`
    rows: Records  # by row, of `ROW`
    columns: Records  # by column, of `COLUMN`
    often: Floats  # by column: the share of the nodes on a usual path that ask it
    thinning: float  # as in `Forest`
    largest: int  # the nodes of a tree, at most
    boosted: bool
    cap: float  # 0 if a mismatch is negligible


@compiled
def sum_up(steps: Records, sums: Floats) -> Floats:
    """Add each node's children to it."""
    for node in range(len(steps) - 1, -1, -1):
        child = steps[node]["child"]
        sums[node] += sums[child] + sums[child + 1] if child else 0.0
    return sums


@compiled
def hand_down(steps: Records, places: Records) -> None:
    """Give each node its parent, and its parent's tree."""
    for node in range(len(steps)):
        child = np.int64(steps[node]["child"])
        for below in range(child, child + 2 * (child > 0)):
            places[below]["tree"], places[below]["parent"] = places[node]["tree"], node


@compiled
def lane_rows(rows: int, dtype: Any) -> Array:
    """Room for so many rows of lanes, each of which starts a cache line."""
    room = np.empty((rows + 1) * LANES, dtype)
    start = -np.int64(room.ctypes.data) % CACHE_LINE // room.itemsize
    return room[start : start + rows * LANES].reshape(rows, LANES)


@compiled
def turn(bins: Bins, columns: Records, block: UInt8s, unknown: Masks) -> np.uint64:
    """Copy a block's bins to columns by lanes, and mask those that are unknown. Returns a mask of all."""
    for case in range(len(bins)):
        for column in range(len(columns)):
            block[column, case] = np.uint8(bins[case, columns[column]["reading"]])
    for column in range(len(columns)):
        unknown[column] = (load(block, (column, 0), LANES) > BLANK - 1) * np.uint64(
            not columns[column]["blank"]
        )
    return ~np.uint64(0) >> np.uint64(LANES - len(bins))


@compiled
def holding(block: UInt8s, node: Any) -> Any:
    """The cases whose bin is in the node's range. Under `low`, a bin wraps round."""
    return load(block, (node["column"], 0), LANES) - node["low"] <= node["span"]


@compiled
def weigh(bins: Bins, confidences: Floats, trees: Trees, shares: Floats) -> None:
    """Fill in `shares`, cases by outcomes."""
    roots, steps, places, rows, columns, often, thinning, largest, boosted, cap = trees
    width, in_doubt, zero = shares.shape[1], confidences.size > 0 or cap > 0, full(LANES, 0.0)
    block, both_ways = lane_rows(len(columns), np.uint8), np.empty(len(columns), np.uint64)
    queue, cases = np.empty(_TOGETHER * largest + 1, np.uint32), np.empty(_TOGETHER * largest + 1, np.uint64)
    leaves, masks = np.empty((_TOGETHER, largest), np.uint32), np.empty((_TOGETHER, largest), np.uint64)
    ends, found, sums = np.empty_like(queue), np.empty(_TOGETHER, np.uint64), lane_rows(width, np.float64)
    factors = lane_rows(2 * len(columns) * in_doubt, np.float64)
    paths = lane_rows(1 + largest * in_doubt, np.float64)
    paths[0] = 1.0  # without doubt, this one row is the factor of every path
    for start in range(0, len(bins), LANES):
        every = turn(bins[start : start + LANES], columns, block, both_ways)
        tables = _tables(both_ways, often, thinning) * len(roots)
        if in_doubt:
            _doubt(confidences[start : start + LANES], columns, cap, factors, both_ways)
        sums[:] = boosted  # a product starts at 1, and a sum at 0
        for first in range(0, len(roots), _TOGETHER):
            together = min(_TOGETHER, len(roots) - first)
            for tree in range(together):
                queue[tree], cases[tree] = roots[first + tree], every & (tables > first + tree)
            found[:], ended = 0, _walk(steps, block, both_ways, queue, cases, together, ends)
            for end in range(ended):
                prefetch(places, (queue[ends[end]],))
            for end in range(ended):
                leaf = queue[ends[end]]
                prefetch(rows, (places[leaf]["first"],))
                of = np.uint64(places[leaf]["tree"] - first)
                leaves[of, found[of]], masks[of, found[of]] = leaf, cases[ends[end]]
                found[of] += np.uint64(1)
            for tree in range(together):
                total, reached = zero, np.int64(found[tree])
                for at in range(reached if in_doubt else 0):
                    _path(steps, places, columns, block, factors, leaves[tree, at], paths[at])
                for at in range(0 if boosted else reached):
                    weight = load(paths, (at * in_doubt, 0), LANES) * places[leaves[tree, at]]["weight"]
                    total = where(masks[tree, at], total + weight, total)
                for outcome in range(width if boosted else 0):
                    share = zero
                    for at in range(reached):
                        weight = rows[places[leaves[tree, at]]["first"] + np.uint64(outcome)]["weight"]
                        weighed = share + load(paths, (at * in_doubt, 0), LANES) * weight
                        share = where(masks[tree, at], weighed, share)
                    store(sums, (outcome, 0), load(sums, (outcome, 0), LANES) * share)
                if not boosted:
                    scale = full(LANES, 1.0) / total
                    for at in range(reached):
                        place = places[leaves[tree, at]]
                        share = where(masks[tree, at], load(paths, (at * in_doubt, 0), LANES) * scale, 0.0)
                        for row in range(place["first"], place["end"]):
                            cell, added = (rows[row]["outcome"], 0), share * rows[row]["weight"]
                            store(sums, cell, load(sums, cell, LANES) + added)
            if boosted or first + together == len(roots):
                _normalise(sums)
        for case in range(min(LANES, len(bins) - start)):
            for outcome in range(width):
                shares[start + case, outcome] = sums[outcome, case]


@compiled
def _tables(unknown: Masks, often: Floats, thinning: float) -> Any:
    """The share of the tables that each case averages. Its inverse rises as the square of what it lacks."""
    lacking = full(LANES, 0.0)
    for column in range(len(unknown) if thinning > 1 else 0):
        lacking = where(unknown[column], lacking + 2 * often[column], lacking)
    lacking = where(lacking <= 1, lacking, 1)
    return full(LANES, 1.0) / (lacking * lacking * (thinning - 1) + 1)


@compiled
def _walk(
    steps: Records, block: UInt8s, both_ways: Masks, queue: UInt32s, cases: Masks, roots: int, ends: UInt32s
) -> int:
    """Queue each node that any case reaches. Returns how many are leaves, which `ends` points to."""
    head, tail, leaves, one = np.uint64(0), np.uint64(roots), np.uint64(0), np.uint64(1)
    while head < tail:
        node, ends[leaves] = steps[queue[head]], head
        child, holds, either = node["child"], holding(block, node), both_ways[node["column"]]
        yes, no, inner = cases[head] & (holds | either), cases[head] & (~holds | either), np.uint64(child > 0)
        prefetch(steps, (child,))
        queue[tail], cases[tail] = child, yes
        tail += np.uint64(yes > 0) & inner
        queue[tail], cases[tail] = child + 1, no
        head, tail, leaves = head + one, tail + (np.uint64(no > 0) & inner), leaves + one - inner
    return int(leaves)


@compiled
def _normalise(sums: Floats) -> None:
    total = full(LANES, 0.0)
    for outcome in range(len(sums)):
        total = total + load(sums, (outcome, 0), LANES)
    scale = full(LANES, 1.0) / total
    for outcome in range(len(sums)):
        store(sums, (outcome, 0), load(sums, (outcome, 0), LANES) * scale)


@compiled
def _doubt(confidences: Floats, columns: Records, cap: float, factors: Floats, both_ways: Masks) -> None:
    """Fill in each column's factors for a match and for a mismatch. A case in doubt goes both ways too."""
    for column in range(len(columns)):
        for case in range(LANES):
            lane, sure = np.uint64(1) << np.uint64(case), 1.0
            if case < len(confidences) and not columns[column]["blank"]:
                sure = confidences[case, columns[column]["reading"]]
            match = min(max(sure, cap), 1 - cap)
            factors[2 * column, case] = 1.0 if both_ways[column] & lane else match
            factors[2 * column + 1, case] = 1.0 if both_ways[column] & lane else max(1 - match, cap)
            both_ways[column] |= lane * np.uint64(match < 1)


@compiled
def _path(
    steps: Records, places: Records, columns: Records, block: UInt8s, factors: Floats, leaf: int, path: Floats
) -> None:
    """Fill in `path` with the formula's factor, from a leaf up to its root."""
    product, child, labels = full(LANES, 1.0), np.int64(leaf), {-1: np.uint64(0)}
    while places[child]["parent"] >= 0:
        node = steps[places[child]["parent"]]
        column = int(node["column"]) + 0
        fails = ~holding(block, node) if child == node["child"] else holding(block, node)
        match, mismatch = load(factors, (2 * column, 0), LANES), load(factors, (2 * column + 1, 0), LANES)
        if column in labels:  # one reading's labels are one event, which fails once
            product = where(fails & ~labels[column], product * mismatch / match, product)
        else:
            product = product * where(fails, mismatch, match)
        if columns[column]["label"]:
            labels[column] = labels.get(column, np.uint64(0)) | fails
        child = np.int64(places[child]["parent"])
    store(path, (0,), product)
