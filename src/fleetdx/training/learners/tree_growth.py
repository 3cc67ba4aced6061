"""The kernel that grows one decision tree on binned readings."""

import math
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Ints, Records, UInt8s, UInt32s, compiled
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.forest_kernels import BLANK, NODE
from fleetdx.training.samples.events import entropy_left
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Forests

NUMBER, LABEL, FLAG = 0, 1, 2


class TreeCases(NamedTuple):
    """The cases that one tree learns from."""

    columns: UInt8s  # readings by cases: the bin, or `BLANK`
    outcomes: Ints  # by case
    weights: Floats  # by case
    outcome_count: int


class SplitSearch(NamedTuple):
    """Where a node looks for its event."""

    readings: Ints  # those that vary; `grow` shuffles them
    kinds: Ints  # by reading: `NUMBER`, `LABEL` or `FLAG`
    sizes: Ints  # by reading: how many bins
    telling_blanks: Flags  # by reading: whether being blank is an event
    readings_tried: int
    cuts_tried: int  # of each reading, by chance; 0 is all

    @classmethod
    def of(cls, sample: Sample, columns: UInt8s) -> "SplitSearch":
        varied = np.flatnonzero(columns.min(axis=1) < columns.max(axis=1))
        affordable = Forests.most_work / (min(len(sample), Forests.most_cases) * max(len(sample.named), 10))
        return cls(
            readings=varied,
            kinds=np.array([FLAG if r.is_yes_no else LABEL if r.labels else NUMBER for r in sample.readings]),
            sizes=np.array([reading.size for reading in sample.readings]),
            telling_blanks=sample.telling_blanks,
            readings_tried=math.ceil(
                max(min(Forests.readings * len(varied), affordable), math.sqrt(len(varied)))
            ),
            cuts_tried=0,
        )


def byte_columns(bins: Bins) -> UInt8s:
    """Readings by cases: the bin, or `BLANK`."""
    return np.ascontiguousarray(np.minimum(bins, BLANK).astype(np.uint8).T)


class GrowingTree(NamedTuple):
    """What `grow` fills in. Node n's cases are `spans[n, 0]` to `spans[n, 1]` of `order`."""

    order: UInt32s  # the cases
    nodes: Records  # by node, of `NODE`
    spans: Ints  # nodes by two

    @classmethod
    def with_room_for(cls, cases: int) -> "GrowingTree":
        order, nodes = np.arange(cases, dtype=np.uint32), np.zeros(2 * cases, NODE)
        return cls(order=order, nodes=nodes, spans=np.empty((len(nodes), 2), np.int64))


@compiled
def grow(taught: TreeCases, search: SplitSearch, seed: int, tree: GrowingTree) -> int:
    """Split by entropy until each leaf is of one outcome or its cases are alike. Returns the node count."""
    columns, weights = taught.columns, taught.weights
    outcomes, outcome_count = taught.outcomes, taught.outcome_count
    readings, kinds, telling_blanks = search.readings, search.kinds, search.telling_blanks
    tried, cuts_tried = search.readings_tried, search.cuts_tried
    cases, nodes, spans = tree.order, tree.nodes, tree.spans
    np.random.seed(seed)
    counts, totals = np.zeros((BLANK + 1, outcome_count)), np.zeros(BLANK + 1)
    slots, used = np.empty(outcome_count, np.int64), np.empty(BLANK + 1, np.int64)
    case_slots, case_weights = np.empty(len(cases), np.uint32), np.empty(len(cases))
    known, under = np.empty(outcome_count), np.empty(outcome_count)
    spans[0, 0], spans[0, 1], node, size = 0, len(cases), -1, 1
    while node + 1 < size:
        node += 1
        in_node, present = cases[spans[node, 0] : spans[node, 1]], 0
        slots[:] = -1
        for at in range(len(in_node)):  # deep nodes hold few outcomes, so count only those
            if slots[outcomes[in_node[at]]] < 0:
                slots[outcomes[in_node[at]]] = present
                present += 1
            case_slots[at], case_weights[at] = slots[outcomes[in_node[at]]], weights[in_node[at]]
        best, chosen, low, high, looked = 0.0, -1, 0, 0, 0
        for turn in range(len(readings) if present > 1 else 0):
            other = np.random.randint(turn, len(readings))
            readings[turn], readings[other] = readings[other], readings[turn]
            reading = readings[turn]
            column, lowest, highest, count = columns[reading], np.uint8(BLANK), np.uint8(0), 0
            for at in range(len(in_node)):
                actual = column[in_node[at]]
                counts[actual, case_slots[at]] += case_weights[at]
                totals[actual] = 1.0
                lowest, highest = min(lowest, actual), max(highest, actual)
            for filled in range(int(lowest), min(int(highest) + 1, BLANK)):
                used[count] = filled
                count += totals[filled] > 0
            if count > 1 or (count and totals[BLANK] and telling_blanks[reading]):
                kind, blank_tells = kinds[reading], telling_blanks[reading]
                gain, first, last = _best_event(
                    counts, used[:count], known[:present], under, kind, blank_tells, cuts_tried
                )
                if gain > best:
                    best, chosen, low, high = gain, reading, first, last
            used[count] = BLANK
            for at in range(count + 1):
                totals[used[at]] = 0.0
                for slot in range(present):
                    counts[used[at], slot] = 0.0
            looked += best > 0  # it goes on past `tried` until some reading tells the cases apart
            if looked >= tried:
                break
        if chosen >= 0:
            middle = spans[node, 0] + partition(columns[chosen], low, high, in_node)
            nodes[node]["child"], nodes[node]["reading"] = size, chosen
            nodes[node]["low"], nodes[node]["high"] = (UNKNOWN, UNKNOWN) if low == BLANK else (low, high)
            spans[size, 0], spans[size, 1] = spans[node, 0], middle
            spans[size + 1, 0], spans[size + 1, 1] = middle, spans[node, 1]
            size += 2
    return size


@compiled
def _best_event(
    counts: Floats, used: Ints, known: Floats, under: Floats, kind: int, blank_tells: bool, cuts_tried: int
) -> tuple[float, int, int]:
    """One reading's best event: its gain over the cases that know the reading, and its bins."""
    for slot in range(len(known)):
        known[slot], under[slot] = 0.0, 0.0
    for filled in used:
        for slot in range(len(known)):
            known[slot] += counts[filled, slot]
    best, low, high = -np.inf, 0, 0
    choices = len(used) if kind == LABEL and len(used) > 1 else len(used) - 1
    certain = np.random.randint(choices) if cuts_tried and choices else 0
    for at in range(choices):
        for slot in range(len(known)):
            under[slot] = counts[used[at], slot] + under[slot] * (kind != LABEL)
        if not cuts_tried or at == certain or np.random.random() * choices < cuts_tried - 1:
            score = -entropy_left(known, under)
            if score > best:
                best, low, high = score, used[at], used[at]
                if kind == NUMBER:  # midway between the bins in use
                    low, high = 0, (used[at] + used[at + 1] - 1) // 2
                elif kind == FLAG:
                    low, high = 1, 1
    best = max(best + entropy_left(known, known), 1e-12) if choices else 0.0
    if blank_tells:
        for slot in range(len(known)):
            under[slot] = counts[BLANK, slot]
            known[slot] += under[slot]
        gain = entropy_left(known, known) - entropy_left(known, under)
        if gain > max(best, 1e-6):
            best, low, high = gain, BLANK, BLANK
    return best, low, high


@compiled
def partition(column: UInt8s, low: int, high: int, cases: UInt32s) -> int:
    """Put the cases in which the event holds first. One that does not know it goes either way, by chance."""
    holding, known, middle = 0, 0, 0
    for case in cases:
        known += column[case] != BLANK
        holding += low <= column[case] <= high
    for at in range(len(cases)):
        actual = column[cases[at]]
        if np.random.random() * known < holding if actual == BLANK != low else low <= actual <= high:
            cases[middle], cases[at] = cases[at], cases[middle]
            middle += 1
    return middle
