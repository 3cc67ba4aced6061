"""The kernels that walk trees of rows.

A lane is one case on one path of one tree. The lanes of a few cases and trees take several steps together,
with no branch to mispredict, so the processor overlaps their memory reads. A lane waits at a leaf, and at a
reading that is unknown or in doubt, where it may then fork. A case's lanes keep their order whatever the
other cases are, so its sums do not depend on its batch.
"""

from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Float32s, Int32s, Records, UInt32s, compiled
from fleetdx.engine.readings.reading import UNKNOWN

# A node asks whether a reading's bin is within `low` to `high`. Its "yes" child is at `child`, and
# its "no" child next to it; children follow their parents. A leaf's `child` is 0.
NODE = np.dtype([("child", "<u4"), ("reading", "<u4"), ("low", "<u2"), ("high", "<u2"), ("share", "<f4")])
BLANK = 255  # the unknown bin, in a byte
# The same in half the cache. The "yes" child is `jump` further on. A leaf holds for every bin, and jumps 0.
_STEP = np.dtype([("jump", "<u4"), ("reading", "<u2"), ("low", "u1"), ("span", "u1")])
_LANE = np.dtype([("node", "<u4"), ("row", "<u4"), ("path", "<u4")])  # `row` is where its case's bins start
_CASES, TREES, _STEPS = 32, 8, 4  # that go together
_FAINT = 0.002  # of one tree's say in a why: a branch with less is not followed


class Trees(NamedTuple):
    """A forest, ready to weigh. Node n's rows are `first_row[n]` to `first_row[n + 1]`."""

    roots: UInt32s  # by tree
    nodes: Records  # by node, as `compact` gives them
    first_row: UInt32s  # by node, and one more
    row_weights: Floats  # by row
    outcomes: Int32s  # by row
    node_weights: Floats  # by node: the weight of all the rows under it
    parents: Int32s  # by node; -1 at a root
    enumerated: Flags  # by reading: whether it is a label
    most_paths: int  # that one case can have at once
    boosted: bool
    cap: float
    floor: float  # a branch whose factor falls under this is left


class PrunedTrees(NamedTuple):
    """A forest, cut off wherever one hypothesis is settled."""

    roots: UInt32s  # by tree
    nodes: Records  # by node, as `compact` gives them
    shares: Float32s  # by node: the hypothesis's share of its weight
    weights: Float32s  # by node
    most_paths: int  # that one case can have at once


def compact(nodes: Records) -> Records:
    """Stored nodes as the kernels take them."""
    inner, small = nodes["child"] > 0, np.empty(len(nodes), _STEP)
    small["jump"], small["reading"] = (nodes["child"] - np.arange(len(nodes))) * inner, nodes["reading"]
    small["low"] = np.minimum(nodes["low"], BLANK)
    small["span"] = np.where(inner, nodes["high"] - nodes["low"], BLANK)
    return small


@compiled
def sum_up(nodes: Records, first_row: UInt32s, row_weights: Floats, weights: Floats) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node]["jump"]:
            weights[node] = weights[node + nodes[node]["jump"]] + weights[node + nodes[node]["jump"] + 1]
        for row in range(first_row[node], first_row[node + 1]):
            weights[node] += row_weights[row]


@compiled
def prune(
    roots: UInt32s, nodes: Records, named_weights: Floats, weights: Floats, kept: Records, sources: UInt32s
) -> int:
    """Copy the trees, each after the last, down to where a hypothesis is settled. `roots` move with them."""
    at, size = 0, 0
    for tree in range(len(roots)):
        sources[size], roots[tree] = roots[tree], size
        size += 1
        while at < size:
            source = sources[at]
            kept[at] = nodes[source]
            if nodes[source]["jump"] and 0 < named_weights[source] < weights[source]:
                sources[size], sources[size + 1] = source + kept[at]["jump"], source + kept[at]["jump"] + 1
                kept[at]["jump"] = size - at
                size += 2
            else:
                kept[at]["jump"], kept[at]["span"] = 0, BLANK
            at += 1
    return size


@compiled
def _fails(actual: int, node: Any) -> np.uint32:
    return np.uint32(np.uint8(actual - node["low"]) > node["span"])  # under `low`, it wraps round


@compiled
def _label_factors(
    nodes: Records, parents: Int32s, at: int, actual: int, match: float, mismatch: float
) -> tuple[float, float]:
    """One reading's labels count once on a path: allow for those that were asked about above this node."""
    above, factors = parents[at], (match, mismatch)
    while above >= 0:
        if nodes[above]["reading"] == nodes[at]["reading"] and nodes[above]["low"] != BLANK:
            if nodes[above]["low"] == actual:
                return 1.0, 1.0
            factors = 1.0, mismatch / match
        above = parents[above]
    return factors


@compiled
def _next(at: int, node: Any, actual: int) -> np.uint32:
    """A mask holds back a lane whose reading is unknown. A condition would be compiled to a branch."""
    return np.uint32(at + ((node["jump"] + _fails(actual, node)) & ((np.int64(actual) >> 15) - 1)))


@compiled
def _start(roots: UInt32s, cases: int, width: int, lanes: Records) -> np.uint64:
    """A lane for each tree and case. Its path's number is its position."""
    for tree in range(len(roots)):
        for case in range(cases):
            _set(lanes, tree * cases + case, roots[tree], case * width, tree * cases + case)
    return np.uint64(len(roots) * cases)


@compiled
def _set(lanes: Records, at: Any, node: int, row: int, path: int) -> None:
    lane = lanes[np.uint64(at)]
    lane["node"], lane["row"], lane["path"] = node, row, path


@compiled
def _place(
    nodes: Records,
    sure: Bins,
    node: int,
    row: int,
    path: Any,
    lanes: Records,
    going: Any,
    waiting: Records,
    waited: Any,
) -> tuple[np.uint64, np.uint64]:
    """Add a lane to those that go on, or to those that wait. Returns how many there are of each."""
    goes = np.uint64((sure[row + nodes[node]["reading"]] != UNKNOWN) & (nodes[node]["jump"] > 0))
    _set(lanes, going, node, row, path)
    _set(waiting, waited, node, row, path)
    return going + goes, waited + np.uint64(1) - goes


@compiled
def _sort_out(
    nodes: Records, sure: Bins, lanes: Records, count: Any, waiting: Records
) -> tuple[np.uint64, np.uint64]:
    going, waited = np.uint64(0), np.uint64(0)
    for at in range(count):
        node, row, path = lanes[at]["node"], lanes[at]["row"], lanes[at]["path"]
        going, waited = _place(nodes, sure, node, row, path, lanes, going, waiting, waited)
    return going, waited


@compiled
def weigh(bins: Bins, confidences: Floats, sure_bins: Bins, trees: Trees, shares: Floats) -> None:
    """Fill in `shares`, cases by outcomes. In `sure_bins`, a reading in doubt is unknown."""
    roots, nodes, parents, node_weights = trees.roots, trees.nodes, trees.parents, trees.node_weights
    first_row, weights, outcomes = trees.first_row, trees.row_weights, trees.outcomes
    enumerated, most_paths, cap, floor = trees.enumerated, trees.most_paths, trees.cap, trees.floor
    room, width = min(len(bins), _CASES) * most_paths + 1, bins.shape[1]
    lanes, waiting = np.empty(room, _LANE), np.empty(room, _LANE)
    factors, leaves, origins = np.empty(room), np.empty(room, np.uint32), np.empty(room, np.uint32)
    totals, cases = np.empty(_CASES * TREES), np.empty(_CASES * TREES, np.uint32)
    mixed = np.empty((min(len(bins), _CASES) * TREES * trees.boosted, shares.shape[1]))
    shares[:] = trees.boosted  # a product starts at 1, and a sum at 0
    for start in range(0, len(bins), _CASES):
        sure, size = sure_bins[start : start + _CASES].ravel(), min(_CASES, len(bins) - start)
        for path in range(size * TREES):
            cases[path] = start + path % size
        for tree in range(0, len(roots), TREES):
            paths = count = _start(roots[tree : tree + TREES], size, width, lanes)
            for path in range(paths):
                factors[path], origins[path], totals[path] = 1.0, path, 0.0
            while count:
                for _ in range(_STEPS):
                    for at in range(count):
                        here, node = lanes[at]["node"], nodes[lanes[at]["node"]]
                        lanes[at]["node"] = _next(here, node, sure[lanes[at]["row"] + node["reading"]])
                count, waited = _sort_out(nodes, sure, lanes, count, waiting)
                while waited:
                    waited -= np.uint64(1)
                    here, row = waiting[waited]["node"], waiting[waited]["row"]
                    held_path = waiting[waited]["path"]
                    node, leaves[held_path] = nodes[here], here
                    if node["jump"] == 0:
                        continue
                    case, reading = cases[origins[held_path]], node["reading"]
                    actual, match, mismatch = bins[case, reading], 1.0, 1.0
                    if actual != UNKNOWN or node["low"] == BLANK:
                        c = confidences[case, reading] if confidences.size and node["low"] != BLANK else 1.0
                        match, mismatch = min(max(c, cap), 1 - cap), min(max(1 - c, cap), 1 - cap)
                        if enumerated[reading] and node["low"] != BLANK:
                            match, mismatch = _label_factors(nodes, parents, here, actual, match, mismatch)
                    fails = _fails(actual, node)
                    if factors[held_path] * mismatch >= floor:
                        factors[paths], origins[paths] = factors[held_path] * mismatch, origins[held_path]
                        other = here + node["jump"] + np.uint32(1 - fails)
                        count, waited = _place(nodes, sure, other, row, paths, lanes, count, waiting, waited)
                        paths += np.uint64(1)
                    factors[held_path] *= match
                    taken = here + node["jump"] + fails
                    count, waited = _place(nodes, sure, taken, row, held_path, lanes, count, waiting, waited)
            for path in range(paths):
                totals[origins[path]] += factors[path] * node_weights[leaves[path]]
            if trees.boosted:
                for path in range(paths):
                    factors[path] /= totals[origins[path]]
                _multiply(weights, first_row, leaves[:paths], factors, origins, mixed, shares[start:][:size])
                continue
            for path in range(paths):
                factor, case = factors[path] / (totals[origins[path]] * len(roots)), cases[origins[path]]
                row, end = first_row[leaves[path]], first_row[leaves[path] + np.uint32(1)]
                while row < end:
                    shares[case, np.uint32(outcomes[row])] += factor * weights[row]
                    row += np.uint32(1)


@compiled
def _multiply(
    weights: Floats,
    first_row: UInt32s,
    leaves: UInt32s,
    factors: Floats,
    origins: UInt32s,
    mixed: Floats,
    shares: Floats,
) -> None:
    """Multiply a few cases' `shares` by those of a few trees. `mixed` is room for each pair of the two."""
    width, pairs = np.uint64(shares.shape[1]), 0
    for path in range(len(leaves)):
        row, origin, factor = np.uint64(first_row[leaves[path]]), origins[path], factors[path]
        if origin == path:  # these come first, and the forks after them
            pairs += 1
            for at in range(width):
                mixed[origin, at] = factor * weights[row + at]
        else:
            for at in range(width):
                mixed[origin, at] += factor * weights[row + at]
    for case in range(len(shares)):
        total = 0.0
        for pair in range(case, pairs, len(shares)):
            for at in range(width):
                shares[case, at] *= mixed[np.uint64(pair), at]
        for at in range(width):
            total += shares[case, at]
        for at in range(width):
            shares[case, at] *= 1 / total


@compiled
def add_log_odds(moves: Floats, prior: float, share: float, changes: Floats) -> None:
    """Add this share of `moves`, scaled from log odds to the change in probability that they make."""
    for case in range(len(moves)):
        moved = moves[case].sum()
        reached = 1 / (1 + np.exp(-moved) * (1 - prior) / prior)
        scale = share * ((reached - prior) / moved if abs(moved) > 1e-6 else prior * (1 - prior))
        for reading in range(moves.shape[1]):
            changes[case, reading] += scale * moves[case, reading]


@compiled
def credit(
    bins: Bins,
    confidences: Floats,
    sure_bins: Bins,
    trees: PrunedTrees,
    share: float,
    changes: Floats,
    events: Bins,
) -> None:
    """Add to the two arrays of a `Credits`. At an unknown reading the path goes both ways, by weight."""
    roots, nodes, most_paths = trees.roots, trees.nodes, trees.most_paths
    shares, weights = trees.shares, trees.weights
    room, width = min(len(bins), _CASES) * most_paths + 1, bins.shape[1]
    lanes, waiting, flows = np.empty(room, _LANE), np.empty(room, _LANE), np.empty(room, np.float32)
    largest = np.empty(min(len(bins), _CASES) * width, np.uint32)
    for start in range(0, len(bins), _CASES):
        block = slice(start, start + _CASES)
        sure, block_bins, block_changes = (
            sure_bins[block].ravel(),
            bins[block].ravel(),
            changes[block].ravel(),
        )
        doubts, shown = confidences[block].ravel(), events[block].ravel()
        largest[:] = 0
        for tree in range(0, len(roots), TREES):
            paths = count = _start(roots[tree : tree + TREES], len(sure) // width, width, lanes)
            flows[:paths] = share / len(roots)
            while count:
                for _ in range(_STEPS):
                    for at in range(count):
                        here, node = lanes[at]["node"], nodes[lanes[at]["node"]]
                        cell = lanes[at]["row"] + node["reading"]
                        taken = _next(here, node, sure[cell])
                        move = flows[lanes[at]["path"]] * (shares[taken] - shares[here])
                        lanes[at]["node"] = taken
                        block_changes[cell] += move
                        largest[cell] = max(largest[cell], _ranked(move, node))
                count, waited = _sort_out(nodes, sure, lanes, count, waiting)
                while waited:
                    waited -= np.uint64(1)
                    here, row = waiting[waited]["node"], waiting[waited]["row"]
                    held_path = waiting[waited]["path"]
                    node = nodes[here]
                    if node["jump"] == 0:
                        continue
                    cell = row + node["reading"]
                    actual, flow = block_bins[cell], flows[held_path]
                    fails = _fails(actual, node)
                    taken, other = here + node["jump"] + fails, here + node["jump"] + np.uint32(1 - fails)
                    move = flow * (shares[taken] - shares[here])
                    if node["low"] != BLANK:
                        c = 0.5 if actual == UNKNOWN else doubts[cell]
                        astray = (
                            flow * (1 - c) * weights[other] / (c * weights[taken] + (1 - c) * weights[other])
                        )
                        move += np.float32(astray * (shares[other] - shares[taken]))
                        move *= np.float32(actual != UNKNOWN)
                        flows[held_path], flows[paths] = flow - astray, astray
                        if astray * len(roots) > _FAINT * share:
                            count, waited = _place(
                                nodes, sure, other, row, paths, lanes, count, waiting, waited
                            )
                            paths += np.uint64(1)
                    block_changes[cell] += move
                    largest[cell] = max(largest[cell], _ranked(move, node))
                    count, waited = _place(nodes, sure, taken, row, held_path, lanes, count, waiting, waited)
        for cell in range(np.uint64(len(shown))):
            high = UNKNOWN if largest[cell] & BLANK == BLANK else largest[cell] & BLANK
            shown[cell] = high if largest[cell] > BLANK else shown[cell]


@compiled
def _ranked(move: float, node: Any) -> np.uint32:
    """The size of a float is in its high bits, which leaves the low for its event."""
    return np.uint32(np.float32(move).view(np.uint32) & 0x7FFFFF00 | np.uint8(node["low"] + node["span"]))
