"""The kernels that walk trees of rows.

A block of cases walks a tree together, a lane for each. A node is visited once for all the cases that reach
it, so it costs little that an unknown reading sends a case both ways. A few trees are walked at once, level
by level, with no branch to mispredict. A case meets its nodes in the same order whatever the other cases are,
so its sums do not depend on its batch. They are in single precision, which makes them twice as quick.
"""

from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Float32s, Ints, Masks, Records, UInt8s, UInt32s, compiled
from fleetdx.engine.lanes import LANES, full, lane_rows, load, prefetch, store, where

# A node asks whether a reading's bin is within `low` to `high`. Its "yes" child is at `child`, and
# its "no" child next to it; children follow their parents. A leaf's `child` is 0.
NODE = np.dtype([("child", "<u4"), ("reading", "<u4"), ("low", "<u2"), ("high", "<u2"), ("share", "<f4")])
BLANK = 255  # the unknown bin, in a byte
# The kernels' nodes ask about a column: a reading, or whether a reading is blank.
COLUMN = np.dtype([("blank", "?"), ("label", "?"), ("reading", "<u2")])
TEST = [("column", "<u2"), ("low", "u1"), ("span", "u1")]
STEP = np.dtype([("child", "<u4"), *TEST])
# For the walk, a node's `child` is shifted left by two bits, which say whether "no" and "yes" are leaves.
# Of each node: its tree and its parent, or else -1; the weight under it; and where its rows are.
PLACE = np.dtype([("tree", "<i4"), ("parent", "<i4"), ("weight", "<f4"), ("first", "<u4"), ("end", "<u4")])
ROW = np.dtype([("weight", "<f4"), ("outcome", "<u4")])
_REACHED = np.dtype([("node", "<u8"), ("cases", "<u8")])
_TOGETHER = 8  # trees
_TINY = 1e-30  # keeps a total from 0
_LEAST = 1e-20  # of an outcome under boosted tables, which keeps their product from underflow


class Trees(NamedTuple):
    """A forest, ready to weigh."""

    roots: UInt32s  # by tree
    steps: Records  # by node, of `STEP`
    forks: Records  # the same, as the walk takes them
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
def turn(bins: Bins, cases: Ints, columns: Records, block: UInt8s, unknown: Masks) -> np.uint64:
    """Copy these cases' bins to columns by lanes, and mask those that are unknown. Returns a mask of all."""
    for lane in range(len(cases)):
        case = np.uint64(cases[lane])
        for column in range(len(columns)):
            block[column, lane] = np.uint8(bins[case, columns[column]["reading"]])
    for column in range(len(columns)):
        unknown[column] = (load(block, (column, 0), LANES) > BLANK - 1) * np.uint64(
            not columns[column]["blank"]
        )
    return ~np.uint64(0) >> np.uint64(LANES - len(cases))


@compiled
def holding(block: UInt8s, node: Any) -> Any:
    """The cases whose bin is in the node's range. Under `low`, a bin wraps round."""
    return load(block, (node["column"], 0), LANES) - node["low"] <= node["span"]


@compiled
def weigh(bins: Bins, confidences: Floats, trees: Trees, order: Ints, shares: Floats) -> None:
    """Fill in `shares`, cases by outcomes. The cases make up their blocks in this `order`."""
    roots, steps, forks, places, _, columns, often, thinning, largest, boosted, cap = trees
    width, in_doubt = shares.shape[1], confidences.size > 0 or cap > 0
    block, both_ways = lane_rows(len(columns), np.uint8), np.empty(len(columns), np.uint64)
    queue, ends = np.empty(_TOGETHER * largest + 1, _REACHED), np.empty(_TOGETHER * largest + 1, _REACHED)
    factors, sums = lane_rows(2 * len(columns) * in_doubt, np.float32), lane_rows(width, np.float32)
    paths = lane_rows(_TOGETHER * largest if in_doubt else 0, np.float32)
    room = lane_rows(largest if boosted else _TOGETHER * width, np.float32)
    for start in range(0, len(bins), LANES):
        taken = order[start : start + LANES]
        every = turn(bins, taken, columns, block, both_ways)
        tables = _tables(both_ways, often, thinning) * len(roots)
        if in_doubt:
            _doubt(confidences, taken, columns, cap, factors, both_ways)
        sums[:] = boosted  # a product starts at 1, and a sum at 0
        for first in range(0, len(roots), _TOGETHER):
            together, waiting, ended = range(first, min(first + _TOGETHER, len(roots))), 0, 0
            for tree in together:
                is_leaf = steps[roots[tree]]["child"] == 0
                entry = ends[ended] if is_leaf else queue[waiting]
                entry["node"], entry["cases"] = roots[tree], every & (tables > tree)
                waiting, ended = waiting + 1 - is_leaf, ended + is_leaf
            leaves = ends[: _walk(forks, block, both_ways, queue, waiting, ends, ended)]
            for at in range(len(leaves) if in_doubt else 0):
                _path(steps, places, columns, block, factors, leaves[at]["node"], paths[at])
            if boosted:
                _multiply_shares(places, trees.rows, first, leaves, paths, room, sums)
            else:
                _add_shares(places, trees.rows, first, len(together), leaves, paths, room, sums)
        for lane in range(len(taken)):
            case, whole = np.uint64(taken[lane]), 0.0
            for outcome in range(width):
                whole += sums[outcome, lane]
            for outcome in range(width):
                shares[case, outcome] = sums[outcome, lane] * (1 / whole)


@compiled
def _reaching(leaves: Records, paths: Float32s, at: int) -> Any:
    """By lane, the factor of the path to a leaf: 0 if it was not taken, and 1 if there is no doubt."""
    return where(
        leaves[at]["cases"], load(paths, (at, 0), LANES) if len(paths) else full(LANES, np.float32(1)), 0
    )


@compiled
def _add_shares(
    places: Records,
    rows: Records,
    first: int,
    trees: int,
    leaves: Records,
    paths: Float32s,
    room: Float32s,
    sums: Float32s,
) -> None:
    """Add each outcome's share of each of so many trees, from the `first` on."""
    width = len(sums)
    room[: trees * width] = 0
    for at in range(len(leaves)):
        prefetch(rows, (places[leaves[at]["node"]]["first"],))
    for at in range(len(leaves)):
        place, reaching = places[leaves[at]["node"]], _reaching(leaves, paths, at)
        for row in range(place["first"], place["end"]):
            cell = (place["tree"] - first) * width + rows[row]["outcome"], 0
            store(room, cell, load(room, cell, LANES) + reaching * rows[row]["weight"])
    for start in range(0, trees * width, width):
        total = full(LANES, np.float32(_TINY))
        for outcome in range(width):
            total = total + load(room, (start + outcome, 0), LANES)
        scale = full(LANES, np.float32(1)) / total
        for outcome in range(width):
            share = load(room, (start + outcome, 0), LANES) * scale
            store(sums, (outcome, 0), load(sums, (outcome, 0), LANES) + share)


@compiled
def _multiply_shares(
    places: Records,
    rows: Records,
    first: int,
    leaves: Records,
    paths: Float32s,
    room: Float32s,
    sums: Float32s,
) -> None:
    """The same for boosted trees, whose leaves are few and have a row for every outcome."""
    of_tree, firsts = np.empty((_TOGETHER, len(room)), np.uint32), np.empty(len(room), np.uint32)
    found, zero = np.zeros(_TOGETHER, np.uint32), full(LANES, np.float32(0))
    for at in range(len(leaves)):
        own = np.uint64(places[leaves[at]["node"]]["tree"] - first)
        of_tree[own, found[own]], found[own] = at, found[own] + 1
    for tree in range(_TOGETHER):
        total = zero + _TINY
        for at in range(found[tree]):
            place, reaching = (
                places[leaves[of_tree[tree, at]]["node"]],
                _reaching(leaves, paths, of_tree[tree, at]),
            )
            store(room, (at, 0), reaching)
            firsts[at], total = place["first"], total + reaching * place["weight"]
        scale = (zero + len(sums)) / total
        for outcome in range(len(sums) if found[tree] else 0):
            share = zero
            for at in range(found[tree]):
                share = share + load(room, (at, 0), LANES) * rows[firsts[at] + np.uint32(outcome)]["weight"]
            store(sums, (outcome, 0), load(sums, (outcome, 0), LANES) * (share * scale))
    _normalise(sums)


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
    forks: Records, block: UInt8s, both_ways: Masks, queue: Records, waiting: int, ends: Records, ended: int
) -> int:
    """Queue each fork that any case reaches, and add each leaf to `ends`. Returns how many are there."""
    head, tail, leaves, one = np.uint64(0), np.uint64(waiting), np.uint64(ended), np.uint64(1)
    while head < tail:
        node, cases = forks[queue[head]["node"]], queue[head]["cases"]
        kinds, holds, either = np.uint64(node["child"]), holding(block, node), both_ways[node["column"]]
        child, yes, no = kinds >> np.uint64(2), cases & (holds | either), cases & (~holds | either)
        prefetch(forks, (child,))
        queue[tail]["node"], queue[tail]["cases"], ends[leaves]["node"], ends[leaves]["cases"] = (
            child,
            yes,
            child,
            yes,
        )
        tail, leaves = tail + (np.uint64(yes > 0) & ~kinds), leaves + (np.uint64(yes > 0) & kinds)
        child, kinds, head = child + one, kinds >> one, head + one
        queue[tail]["node"], queue[tail]["cases"], ends[leaves]["node"], ends[leaves]["cases"] = (
            child,
            no,
            child,
            no,
        )
        tail, leaves = tail + (np.uint64(no > 0) & ~kinds), leaves + (np.uint64(no > 0) & kinds)
    return int(leaves)


@compiled
def _normalise(sums: Float32s) -> None:
    total = full(LANES, np.float32(_TINY))
    for outcome in range(len(sums)):
        total = total + load(sums, (outcome, 0), LANES)
    scale = full(LANES, np.float32(1)) / total
    for outcome in range(len(sums)):
        store(sums, (outcome, 0), load(sums, (outcome, 0), LANES) * scale + _LEAST)


@compiled
def _doubt(
    confidences: Floats, taken: Ints, columns: Records, cap: float, factors: Float32s, both_ways: Masks
) -> None:
    """Fill in each column's factors for a match and for a mismatch. A case in doubt goes both ways too."""
    for column in range(len(columns)):
        for case in range(LANES):
            lane, sure = np.uint64(1) << np.uint64(case), 1.0
            if confidences.size and case < len(taken) and not columns[column]["blank"]:
                sure = confidences[taken[case], columns[column]["reading"]]
            match = min(max(sure, cap), 1 - cap)
            factors[2 * column, case] = 1.0 if both_ways[column] & lane else match
            factors[2 * column + 1, case] = 1.0 if both_ways[column] & lane else max(1 - match, cap)
            both_ways[column] |= lane * np.uint64(match < 1)


@compiled
def _path(
    steps: Records,
    places: Records,
    columns: Records,
    block: UInt8s,
    factors: Float32s,
    leaf: int,
    path: Float32s,
) -> None:
    """Fill in `path` with the formula's factor, from a leaf up to its root."""
    product, child, labels = full(LANES, np.float32(1)), np.int64(leaf), {-1: np.uint64(0)}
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
