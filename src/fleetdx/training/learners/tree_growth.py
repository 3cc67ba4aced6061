"""The kernel that grows one decision tree on binned readings."""

import numpy as np

from fleetdx.engine.compiled import Array, compiled
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.forest_kernels import BLANK
from fleetdx.training.samples.events import entropy_left

NUMBER, LABEL, FLAG = 0, 1, 2


@compiled
def grow(
    columns: Array,
    outcomes: Array,
    weights: Array,
    outcome_count: int,
    readings: Array,
    kinds: Array,
    telling_blanks: Array,
    tried: int,
    cuts_tried: int,
    seed: int,
    cases: Array,
    nodes: Array,
    spans: Array,
) -> int:
    """Split by entropy until each leaf is of one outcome or its cases are alike. Returns the node count.

    `cases` is reordered so that node n's are `spans[n, 0]` to `spans[n, 1]`.
    """
    np.random.seed(seed)
    counts, totals = np.zeros((BLANK + 1, outcome_count)), np.zeros(BLANK + 1)
    slots, used = np.empty(outcome_count, np.int64), np.empty(BLANK + 1, np.int64)
    own_slots, own_weights = np.empty(len(cases), np.uint32), np.empty(len(cases))
    known, under = np.empty(outcome_count), np.empty(outcome_count)
    spans[0, 0], spans[0, 1], node, size = 0, len(cases), -1, 1
    while node + 1 < size:
        node += 1
        own, present = cases[spans[node, 0] : spans[node, 1]], 0
        slots[:] = -1
        for at in range(len(own)):  # deep nodes hold few outcomes, so count only those
            if slots[outcomes[own[at]]] < 0:
                slots[outcomes[own[at]]] = present
                present += 1
            own_slots[at], own_weights[at] = slots[outcomes[own[at]]], weights[own[at]]
        best, chosen, low, high, looked = 0.0, -1, 0, 0, 0
        for turn in range(len(readings) if present > 1 else 0):
            other = np.random.randint(turn, len(readings))
            readings[turn], readings[other] = readings[other], readings[turn]
            reading = readings[turn]
            column, lowest, highest, count = columns[reading], np.uint8(BLANK), np.uint8(0), 0
            for at in range(len(own)):
                actual = column[own[at]]
                counts[actual, own_slots[at]] += own_weights[at]
                totals[actual] = 1.0
                lowest, highest = min(lowest, actual), max(highest, actual)
            for filled in range(int(lowest), min(int(highest) + 1, BLANK)):
                used[count] = filled
                count += totals[filled] > 0
            if count > 1 or (count and totals[BLANK] and telling_blanks[reading]):
                asked = kinds[reading], telling_blanks[reading], cuts_tried
                gain, first, last = _best_event(counts, used[:count], known[:present], under, asked)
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
            middle = spans[node, 0] + _partition(columns[chosen], low, high, own)
            nodes[node]["child"], nodes[node]["reading"] = size, chosen
            nodes[node]["low"], nodes[node]["high"] = (UNKNOWN, UNKNOWN) if low == BLANK else (low, high)
            spans[size, 0], spans[size, 1] = spans[node, 0], middle
            spans[size + 1, 0], spans[size + 1, 1] = middle, spans[node, 1]
            size += 2
    return size


@compiled
def _best_event(
    counts: Array, used: Array, known: Array, under: Array, asked: tuple[int, bool, int]
) -> tuple[float, int, int]:
    """One reading's best event: its gain over the cases that know the reading, and its bins."""
    kind, blank_tells, cuts_tried = asked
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
def _partition(column: Array, low: int, high: int, cases: Array) -> int:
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
