"""Growing one decision tree on binned readings. Forests and boosting share it.

A tree learns from marks. A mark puts a case's weight in one tally, and a split parts the marks so as to
lower the entropy within each group of tallies. A forest has one group, with a tally for each outcome.
Boosting has a pair for each outcome: where that outcome was thought too unlikely, and where too likely.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints, Records, UInt8s, compiled
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.forest_kernels import BLANK, NODE
from fleetdx.training.samples.events import entropy_left
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Splits

MARK = np.dtype([("case", "u4"), ("tally", "u4"), ("weight", "f8")])


def marks_of(cases: Ints, tallies: Ints, weights: Floats | float) -> Records:
    marks = np.empty(len(cases), MARK)
    marks["case"], marks["tally"], marks["weight"] = cases, tallies, weights
    return marks


class SplitSearch(NamedTuple):
    """Where a node looks for its event."""

    columns: UInt8s  # readings by cases: the bin, or `BLANK`
    readings: Ints  # those that vary; growing shuffles them
    is_number: Flags  # by reading
    cuts: Floats  # readings by bins: a number's cuts
    telling_blanks: Flags  # by reading: whether being blank is an event
    readings_tried: int
    cuts_tried: int  # of each reading: about so many, by chance
    paired: int  # 1 if tallies 2k and 2k + 1 are a group, and 0 if all are one

    @classmethod
    def of(cls, sample: Sample, share: float, cuts_tried: int, paired: int = 0) -> "SplitSearch":
        """A node tries this share of the readings, if it can afford to, and at least their square root."""
        columns = np.ascontiguousarray(np.minimum(sample.bins, BLANK).astype(np.uint8).T)
        varied = np.flatnonzero(columns.min(axis=1) < columns.max(axis=1))
        cuts = np.full((len(columns), BLANK), np.inf)
        for row, reading in zip(cuts, sample.readings, strict=True):
            row[: len(reading.cuts)] = reading.cuts
        is_number = np.array([reading.kind == "number" for reading in sample.readings])
        tried = math.ceil(
            max(min(share * len(varied), Splits.most_work / len(sample)), math.sqrt(len(varied)))
        )
        return cls(columns, varied, is_number, cuts, sample.telling_blanks, tried, cuts_tried, paired)


class Tree(NamedTuple):
    """Node n's marks are `spans[n, 0]` to `spans[n, 1]` of those that it grew on, which are reordered."""

    nodes: Records  # of `NODE`
    spans: Ints


def grown(search: SplitSearch, marks: Records, leaves: int, rng: np.random.Generator) -> Tree:
    """Split where it gains most, until there are so many leaves or none can be split."""
    nodes, spans = np.zeros(2 * leaves - 1, NODE), np.empty((2 * leaves - 1, 2), np.int64)
    size = _grow(
        search, marks, int(marks["tally"].max(initial=0)) + 2, int(rng.integers(2**31)), nodes, spans
    )
    return Tree(nodes[:size], spans[:size])


@compiled
def _grow(search: SplitSearch, marks: Records, tallies: int, seed: int, nodes: Records, spans: Ints) -> int:
    columns, readings, paired = search.columns, search.readings, search.paired
    is_number, cuts, telling_blanks = search.is_number, search.cuts, search.telling_blanks
    np.random.seed(seed)
    counts, filled = np.zeros((BLANK + 1, tallies)), np.zeros(BLANK + 1, np.bool_)
    slots, used, mark_slots = (
        np.empty(tallies, np.int64),
        np.empty(BLANK + 1, np.int64),
        marks["tally"].copy(),
    )
    known, under = np.empty(tallies), np.empty(tallies)
    pending, size = [(0.0, 0, 0, 0, 0)][:0], 1  # a leaf's best split: minus its gain, the leaf and the event
    spans[0, 0], spans[0, 1] = 0, len(marks)
    while size + 2 <= len(nodes):
        for node in range(max(size - 2, 0), size):
            in_node, present = marks[spans[node, 0] : spans[node, 1]], 0
            slots[:] = -1
            for at in range(len(in_node)):  # deep nodes hold few outcomes, so count only those
                tally = np.int64(in_node[at]["tally"])
                if slots[tally >> paired] < 0:
                    slots[tally >> paired] = present
                    present += 1 + paired
                mark_slots[at] = slots[tally >> paired] + (tally & paired)
            best, looked = (0.0, node, 0, 0, 0), 0
            for turn in range(len(readings) if present > 1 else 0):
                other = np.random.randint(turn, len(readings))
                readings[turn], readings[other] = readings[other], readings[turn]
                reading = readings[turn]
                column, lowest, highest, count = columns[reading], np.uint8(BLANK), np.uint8(0), 0
                for at in range(len(in_node)):
                    actual = column[in_node[at]["case"]]
                    counts[actual, mark_slots[at]] += in_node[at]["weight"]
                    filled[actual] = True
                    lowest, highest = min(lowest, actual), max(highest, actual)
                for each in range(int(lowest), min(int(highest) + 1, BLANK)):
                    used[count] = each
                    count += filled[each]
                blank_tells = telling_blanks[reading] and filled[BLANK]
                if count + blank_tells > 1:
                    ordered, tried = is_number[reading], search.cuts_tried
                    gain, at = _best_event(
                        counts, used[:count], known[:present], under, ordered, blank_tells, tried, paired
                    )
                    if -gain < best[0]:
                        low = high = UNKNOWN if at == count else used[at]
                        if at < count and ordered:  # midway between the values on its two sides
                            between = cuts[reading, used[at] : used[at + 1]]
                            low, high = 0, high + np.abs(between - between[0] / 2 - between[-1] / 2).argmin()
                        elif at < count and cuts[reading, 0] < np.inf:  # a table asks whether a flag is set
                            low = high = 1
                        best = (-gain, node, reading, low, high)
                used[count] = BLANK
                for each in used[: count + 1]:
                    filled[each] = False
                    for slot in range(present):
                        counts[each, slot] = 0.0
                looked += best[0] < 0  # it goes on until some reading tells the cases apart
                if looked >= search.readings_tried:
                    break
            if best[0] < 0:
                heapq.heappush(pending, best)
        if not pending:
            break
        _, node, reading, low, high = heapq.heappop(pending)
        nodes[node]["child"], nodes[node]["reading"] = size, reading
        nodes[node]["low"], nodes[node]["high"] = low, high
        split(columns, nodes, node, marks, spans)
        size += 2
    return size


@compiled
def _best_event(
    counts: Floats,
    used: Ints,
    known: Floats,
    under: Floats,
    ordered: bool,
    blank_tells: bool,
    cuts_tried: int,
    paired: int,
) -> tuple[float, int]:
    """A reading's best gain over the cases that know it, and that event's place in `used`, or past it."""
    for slot in range(len(known)):
        known[slot], under[slot] = 0.0, 0.0
    for each in used:
        for slot in range(len(known)):
            known[slot] += counts[each, slot]
    least, best = np.inf, 0
    choices = len(used) - 1 if ordered or len(used) <= 2 else len(used)
    stride = max(-(-choices // cuts_tried), 1)
    first = np.random.randint(0, stride)
    for at in range(choices):
        for slot in range(len(known)):
            under[slot] = counts[used[at], slot] + under[slot] * ordered
        if at == first:
            first += stride
            left = entropy_left(known, under, paired)
            if left < least:
                least, best = left, at
    gain = max(entropy_left(known, known, paired) - least, 1e-12) if choices else 0.0
    if blank_tells:
        for slot in range(len(known)):
            under[slot] = counts[BLANK, slot]
            known[slot] += under[slot]
        of_blank = entropy_left(known, known, paired) - entropy_left(known, under, paired)
        if of_blank > max(gain, 1e-6):
            return of_blank, len(used)
    return gain, best


@compiled
def split(columns: UInt8s, nodes: Records, node: int, marks: Records, spans: Ints) -> None:
    """Share a node's marks between its children.

    One that does not know the event goes either way, by chance.
    """
    column, child = columns[nodes[node]["reading"]], nodes[node]["child"]
    low, high = min(nodes[node]["low"], BLANK), min(nodes[node]["high"], BLANK)
    (start, end), holding, known = spans[node], 0, 0
    for at in range(start, end):
        known += column[marks[at]["case"]] != BLANK
        holding += low <= column[marks[at]["case"]] <= high
    middle = start
    for at in range(start, end):
        actual = column[marks[at]["case"]]
        if np.random.random() * known < holding if actual == BLANK != low else low <= actual <= high:
            case, tally, weight = marks[at]["case"], marks[at]["tally"], marks[at]["weight"]
            marks[at] = marks[middle]
            marks[middle]["case"], marks[middle]["tally"], marks[middle]["weight"] = case, tally, weight
            middle += 1
    spans[child, 0], spans[child, 1], spans[child + 1, 0], spans[child + 1, 1] = start, middle, middle, end
