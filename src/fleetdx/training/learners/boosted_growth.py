"""The kernel that grows one boosted tree, splitting next the leaf whose split lowers the log loss most."""

from typing import NamedTuple

import numpy as np

from fleetdx.engine.compiled import Flags, Float32s, Ints, Records, UInt8s, UInt32s, compiled
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.forest_kernels import BLANK
from fleetdx.training.learners.tree_growth import FLAG, LABEL, NUMBER, SplitSearch, partition

_KNOWN, _UNDER = BLANK + 1, BLANK + 2  # two rows for running sums, after those of the bins


class BoostingRound(NamedTuple):
    """What one tree is fitted to."""

    drawn: UInt32s  # the cases that choose its splits
    slopes: Float32s  # by case: the log loss's slope and curvature, in turn, for a few outcomes
    ridge: float
    group_bits: int  # a number's bins are pooled into at most two to this power of groups


@compiled
def grow_best_first(
    columns: UInt8s,
    taught: BoostingRound,
    search: SplitSearch,
    seed: int,
    order: UInt32s,
    nodes: Records,
    spans: Ints,
) -> int:
    """Fill in `nodes`, and return how many are used. A node's spans are of `order`, and then of `drawn`."""
    drawn, slopes, ridge = taught.drawn, taught.slopes, taught.ridge
    readings, kinds, telling_blanks = search.readings, search.kinds, search.telling_blanks
    np.random.seed(seed)
    sums, seen = np.zeros((_UNDER + 1, slopes.shape[1]), np.float32), np.zeros(BLANK + 1, np.bool_)
    gains, events = np.zeros(len(nodes)), np.zeros((len(nodes), 3), np.int64)
    spans[0, 1], spans[0, 3], size = len(order), len(drawn), 1
    while size + 2 <= len(nodes):
        for node in range(max(size - 2, 0), size):
            cases = drawn[spans[node, 2] : spans[node, 3]]
            for turn in range(search.readings_tried if len(cases) > 1 else 0):
                other = np.random.randint(turn, len(readings))
                readings[turn], readings[other] = readings[other], readings[turn]
                at, shift = readings[turn], 0
                while kinds[at] == NUMBER and (search.sizes[at] - 1) >> (shift + taught.group_bits):
                    shift += 1
                gain, low, high = _best_event(
                    columns[at], cases, slopes, kinds[at], shift, telling_blanks[at], ridge, sums, seen
                )
                if gain > gains[node]:
                    gains[node], events[node, 0], events[node, 1], events[node, 2] = gain, at, low, high
        node = int(np.argmax(gains))
        if gains[node] <= 0:
            break
        reading, low, high = events[node]
        gains[node], nodes[node]["child"], nodes[node]["reading"] = 0, size, reading
        nodes[node]["low"], nodes[node]["high"] = (UNKNOWN, UNKNOWN) if low == BLANK else (low, high)
        for side, cases in ((0, order), (2, drawn)):
            first, end = spans[node, side], spans[node, side + 1]
            middle = first + partition(columns[reading], low, high, cases[first:end])
            spans[size, side], spans[size, side + 1] = first, middle
            spans[size + 1, side], spans[size + 1, side + 1] = middle, end
        size += 2
    return size


@compiled
def _best_event(
    column: UInt8s,
    cases: UInt32s,
    slopes: Float32s,
    kind: int,
    shift: int,
    blank_tells: bool,
    ridge: float,
    sums: Float32s,
    seen: Flags,
) -> tuple[float, int, int]:
    """One reading's best event: its gain over the cases that know the reading, and its bins.

    Bins are pooled from an edge drawn by chance, so that the trees together cut a number everywhere.
    """
    width, offset, lowest, highest = slopes.shape[1], np.random.randint(1 << shift), BLANK, -1
    for case in cases:
        actual = np.int64(column[case])
        pooled = BLANK if actual == BLANK else int(actual + offset) >> shift
        for at in range(width):
            sums[np.uint64(pooled), at] += slopes[case, at]
        seen[np.uint64(pooled)] = True
        lowest, highest = min(lowest, pooled), max(highest, -1 if actual == BLANK else pooled)
    for at in range(width):
        sums[_KNOWN, at], sums[_UNDER, at] = 0, 0
    for group in range(lowest, highest + 1):
        for at in range(width):
            sums[_KNOWN, at] += sums[group, at]
    unsplit = _fall(sums, _KNOWN, ridge)
    best, low, high = 0.0, 0, 0
    for group in range(lowest, highest + (kind == LABEL and highest > lowest)):
        if seen[group]:
            for at in range(width):
                sums[_UNDER, at] = sums[group, at] + sums[_UNDER, at] * np.float32(kind != LABEL)
            gain = _fall(sums, _UNDER, ridge) - unsplit
            if gain > best:
                best, low, high, following = gain, group, group, group + 1
                if kind == NUMBER:  # midway between the groups in use
                    while not seen[following]:
                        following += 1
                    low, high = 0, ((group + following + 1) << shift >> 1) - offset - 1
                elif kind == FLAG:
                    low, high = 1, 1
    if blank_tells and seen[BLANK] and highest >= 0:
        for at in range(width):
            sums[_KNOWN, at] += sums[BLANK, at]
        of_blank = _fall(sums, BLANK, ridge) - _fall(sums, _KNOWN, ridge)
        if of_blank > best:
            best, low, high = of_blank, BLANK, BLANK
    sums[lowest : highest + 1], sums[BLANK] = 0, 0
    seen[lowest : highest + 1], seen[BLANK] = False, False
    return best, low, high


@compiled
def _fall(sums: Float32s, part: int, ridge: float) -> float:
    """Twice the fall in log loss from one Newton step on this part of the cases, and one on the rest."""
    fall = 0.0
    for at in range(0, sums.shape[1], 2):
        slope, curvature = sums[part, at], sums[part, at + 1]
        fall += slope * slope / (curvature + ridge)
        fall += (sums[_KNOWN, at] - slope) ** 2 / (sums[_KNOWN, at + 1] - curvature + ridge)
    return fall
