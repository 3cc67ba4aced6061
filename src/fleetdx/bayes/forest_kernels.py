"""The kernels that walk trees of rows.

All of a case's trees advance together through one queue, and a node is queued by moving the queue's end
by 0 or 1. With no branch to mispredict, the processor overlaps their memory reads.
"""

import numpy as np

from fleetdx.bayes.compiled import Array, compiled
from fleetdx.bayes.readings import UNKNOWN

# A node asks whether a reading's bin is within `low` to `high`. Its "yes" child is at `child`, and
# its "no" child next to it; children follow their parents. A leaf's `child` is 0.
NODE = np.dtype([("child", "<u4"), ("reading", "<u4"), ("low", "<u2"), ("high", "<u2"), ("share", "<f4")])


@compiled
def sum_up(nodes: Array, first_row: Array, row_weights: Array, weights: Array) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node]["child"]
        if child:
            weights[node] = weights[child] + weights[child + 1]
        for row in range(first_row[node], first_row[node + 1]):
            weights[node] += row_weights[row]


@compiled
def prune(roots: Array, nodes: Array, own: Array, weights: Array, kept: Array, sources: Array) -> int:
    """Copy the trees down to where a hypothesis is settled, with its share at each node. Roots come first."""
    at, size = 0, len(roots)
    for tree in range(size):
        sources[tree] = roots[tree]
    while at < size:
        source = sources[at]
        kept[at] = nodes[source]
        kept[at]["share"], kept[at]["child"] = own[source] / weights[source], 0
        if nodes[source]["child"] and 0 < own[source] < weights[source]:
            sources[size], sources[size + 1] = nodes[source]["child"], nodes[source]["child"] + 1
            kept[at]["child"] = size
            size += 2
        at += 1
    return size


@compiled
def _fails(actual: int, low: int, high: int) -> np.uint32:
    return np.uint32(np.uint16(actual - low) > np.uint16(high - low))  # under `low`, it wraps round


@compiled
def _label_factors(
    nodes: Array, parents: Array, at: int, actual: int, match: float, mismatch: float
) -> tuple[float, float]:
    """One reading's labels count once on a path: allow for those that were asked about above this node."""
    above, factors = parents[at], (match, mismatch)
    while above >= 0:
        if nodes[above]["reading"] == nodes[at]["reading"] and nodes[above]["low"] != UNKNOWN:
            if nodes[above]["low"] == actual:
                return 1.0, 1.0
            factors = 1.0, mismatch / match
        above = parents[above]
    return factors


@compiled
def weigh(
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
    """A branch whose factor falls under `floor` is left."""
    room, one = len(nodes) + 1, np.uint64(1)
    queue, leaves, trees = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.uint32)
    factors, totals = np.empty(room), np.empty(len(roots))
    for case in range(len(bins)):
        fuzzy, own = cap >= floor, bins[case]
        for reading in range(confidences.shape[1]):
            fuzzy |= confidences[case, reading] < 1
        for tree in range(len(roots)):
            queue[tree], trees[tree], factors[tree], totals[tree] = roots[tree], tree, 1.0, 0.0
        head, tail, reached = np.uint64(0), np.uint64(len(roots)), np.uint64(0)
        while head < tail:
            node, tree, factor = nodes[queue[head]], trees[head], factors[head]
            actual, inner = own[node["reading"]], node["child"] > 0
            fails = _fails(actual, node["low"], node["high"])
            if fuzzy or (actual == UNKNOWN) & inner:
                match, mismatch = 1.0, 1.0
                if actual != UNKNOWN or node["low"] == UNKNOWN:
                    sure = (
                        confidences[case, node["reading"]]
                        if confidences.size and node["low"] != UNKNOWN
                        else 1.0
                    )
                    match, mismatch = min(max(sure, cap), 1 - cap), min(max(1 - sure, cap), 1 - cap)
                    if inner and enumerated[node["reading"]] and node["low"] != UNKNOWN:
                        match, mismatch = _label_factors(nodes, parents, queue[head], actual, match, mismatch)
                queue[tail], trees[tail], factors[tail] = node["child"] + 1 - fails, tree, factor * mismatch
                tail += np.uint64(inner and factor * mismatch >= floor)
                factor *= match
            queue[tail], trees[tail], factors[tail] = node["child"] + fails, tree, factor
            leaves[reached] = head
            head, tail, reached = head + one, tail + np.uint64(inner), reached + np.uint64(not inner)
        for leaf in leaves[:reached]:
            for row in range(first_row[queue[leaf]], first_row[queue[leaf] + one]):
                totals[trees[leaf]] += factors[leaf] * weights[row]
        for leaf in leaves[:reached]:
            factor = factors[leaf] / (totals[trees[leaf]] * len(roots))
            for row in range(first_row[queue[leaf]], first_row[queue[leaf] + one]):
                shares[case, outcomes[row]] += factor * weights[row]


@compiled
def credit(
    bins: Array,
    confidences: Array,
    trees: int,
    nodes: Array,
    weights: Array,
    share: float,
    changes: Array,
    events: Array,
) -> None:
    """On pruned trees. An unknown reading changes nothing: the path goes both ways, by their weights."""
    room, one = len(nodes) + 1, np.uint64(1)
    queue, flows, moves = np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.float32)
    largest, bits = np.empty(bins.shape[1], np.uint32), moves.view(np.uint32)
    for case in range(len(bins)):
        head, tail, own = np.uint64(0), np.uint64(0), bins[case]
        for tree in range(trees):
            queue[tail], flows[tail] = tree, share / trees
            tail += np.uint64(nodes[tree]["child"] > 0)
        while head < tail:
            node, flow = nodes[queue[head]], flows[head]
            actual = own[node["reading"]]
            fails = _fails(actual, node["low"], node["high"])
            taken = node["child"] + fails
            moves[head] = flow * (nodes[taken]["share"] - node["share"])
            doubted = actual == UNKNOWN or (confidences.size > 0 and confidences[case, node["reading"]] < 1)
            if doubted and node["low"] != UNKNOWN:
                other = node["child"] + np.uint32(1 - fails)
                sure = 0.5 if actual == UNKNOWN else confidences[case, node["reading"]]
                astray = np.float32(
                    (1 - sure) * weights[other] / (sure * weights[taken] + (1 - sure) * weights[other])
                )
                moves[head] += flow * astray * (nodes[other]["share"] - nodes[taken]["share"])
                moves[head] *= actual != UNKNOWN
                queue[tail], flows[tail] = other, flow * astray
                tail, flow = tail + np.uint64(nodes[other]["child"] > 0), flow - flow * astray
            queue[tail], flows[tail] = taken, flow
            head, tail = head + one, tail + np.uint64(nodes[taken]["child"] > 0)
        largest[:] = 0
        for at in range(tail):  # the size of a float is in its high bits, which leaves the low for its event
            node = nodes[queue[at]]
            changes[case, node["reading"]] += moves[at]
            largest[node["reading"]] = max(
                largest[node["reading"]], np.uint32(bits[at] & 0x7FFF0000 | node["high"])
            )
        for reading in range(len(largest)):
            events[case, reading] = (
                largest[reading] & 0xFFFF if largest[reading] > 0xFFFF else events[case, reading]
            )
