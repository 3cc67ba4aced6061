"""The kernels that weigh a flat table and credit its readings.

Weights are kept as logarithms, since 41 mismatches at the default cap underflow a double.
"""

from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Int32s, Ints, Records, UInt32s, compiled
from fleetdx.engine.lanes import full, load, store, summed
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.credits import per_log_odds

# A reading that the table asks about: where its bins start in `line_of_bin`, and which events are its.
COLUMN = np.dtype([("reading", "<u4"), ("bins", "<u4"), ("first", "<u4"), ("end", "<u4"), ("label", "?")])
ROWS = 8  # that are added at once
FAR_BEHIND = 25  # a row this far under the top one, in log weight, is negligible


class Lines(NamedTuple):
    """A flat table, ready to weigh. A line is the log factors that a bin gives the rows, padded to `ROWS`."""

    columns: Records  # of `COLUMN`
    events: Records  # of `EVENT`, column by column
    cells: Floats  # events by confidence and relevance by rows
    line_of_bin: UInt32s  # by bin of every column, whose unknown bin comes first
    logs: Floats  # lines by rows; the last is the rows' own log weights
    outcomes: Int32s  # by row
    cap: float


@compiled
def apply_event(table: Lines, column: int, event: int, actual: int, sure: float, logs: Floats) -> float:
    """The formula. Adds each row's log factor and returns the capped confidence, or -1 if it was skipped."""
    events, cells, cap, asked = table.events, table.cells, table.cap, table.columns[column]
    blank = events[event]["low"] == UNKNOWN
    if actual == UNKNOWN and not blank:
        return -1.0
    labels = asked["label"] and not blank
    if labels:  # one reading's labels are one event, applied at the first of them
        for earlier in range(asked["first"], event):
            if events[earlier]["low"] != UNKNOWN:
                return -1.0
    yes, no = (1.0, 0.0) if blank else (sure, 1.0 - sure)
    if not labels and not events[event]["low"] <= actual <= events[event]["high"]:
        yes, no = no, yes
    yes, no = min(max(yes, cap), 1 - cap), min(max(no, cap), 1 - cap)
    for row in range(cells.shape[2]):
        confidence, relevance = cells[event, 0, row], cells[event, 1, row]
        if labels:  # a label without a cell has what the row's other labels leave
            confidence, relevance = 1.0, 0.0
            for label in range(asked["first"], asked["end"]):
                if events[label]["low"] != UNKNOWN and cells[label, 1, row] > 0:
                    if events[label]["low"] == actual:
                        confidence, relevance = cells[label, 0, row], cells[label, 1, row]
                        break
                    confidence = max(confidence - cells[label, 0, row], 0.0)
                    relevance = max(relevance, cells[label, 1, row])
        if relevance >= 1:  # said apart so that a tiny match is never added to 1 and lost
            logs[row] += np.log(confidence * yes + (1 - confidence) * no)
        elif relevance > 0:
            logs[row] += np.log((1 - relevance) + relevance * (confidence * yes + (1 - confidence) * no))
    return yes


@compiled
def apply_reading(table: Lines, column: int, actual: int, sure: float, logs: Floats) -> None:
    logs[:] = 0.0
    for event in range(table.columns[column]["first"], table.columns[column]["end"]):
        apply_event(table, column, event, actual, sure, logs)


@compiled
def tabulate(table: Lines, asked: Ints) -> None:
    """Fill in the lines. `asked` has the column and the bin of each."""
    for line in range(len(asked)):
        apply_reading(table, asked[line, 0], asked[line, 1], 1.0, table.logs[line])


@compiled
def _find(bins: Bins, case: int, columns: Records, line_of_bin: UInt32s, found: UInt32s) -> None:
    """Fill in the line of each column."""
    for at in range(len(columns)):
        found[at] = line_of_bin[columns[at]["bins"] + np.uint16(bins[case, columns[at]["reading"]] + 1)]


@compiled
def _doubt(table: Lines, bins: Bins, confidences: Floats, found: UInt32s, lines: Floats) -> None:
    """Give one case `lines` of its own, a line a column, since no bin's line allows for a doubt."""
    for at in range(len(found)):
        reading = table.columns[at]["reading"]
        if confidences[reading] < 1:
            actual: Any = np.int64(bins[reading])
            apply_reading(table, at, actual, confidences[reading], lines[at])
        else:
            for row in range(lines.shape[1]):
                lines[at, row] = table.logs[found[at], row]
        found[at] = at


@compiled
def _add_up(logs: Floats, lines: Floats, found: UInt32s, weights: Floats) -> None:
    for first in range(0, len(weights), ROWS):
        total = load(logs, (len(logs) - 1, first), ROWS)
        for at in range(len(found)):
            total = total + load(lines, (found[at], first), ROWS)
        store(weights, (first,), total)


@compiled
def _share_out(weights: Floats, outcomes: Int32s, shares: Floats, case: int) -> None:
    top, total = -np.inf, 0.0
    for row in range(len(outcomes)):
        top = max(top, weights[row])
    for outcome in range(shares.shape[1]):
        shares[case, outcome] = 0.0
    for row in range(len(outcomes)):
        if weights[row] > top - FAR_BEHIND:
            weight = np.exp(weights[row] - top)
            shares[case, np.uint32(outcomes[row])] += weight
            total += weight
    for outcome in range(shares.shape[1]):
        shares[case, outcome] /= total


@compiled
def weigh(bins: Bins, confidences: Floats, table: Lines, shares: Floats) -> None:
    """Fill in `shares`, cases by outcomes."""
    columns, line_of_bin, logs, outcomes = table.columns, table.line_of_bin, table.logs, table.outcomes
    found, weights = np.empty(len(columns), np.uint32), np.empty(logs.shape[1])
    lines = np.empty((len(columns), len(weights))) if confidences.size else logs
    for case in range(len(bins)):
        _find(bins, case, columns, line_of_bin, found)
        if confidences.size:
            _doubt(table, bins[case], confidences[case], found, lines)
        _add_up(logs, lines, found, weights)
        _share_out(weights, outcomes, shares, case)


class NamedRows(NamedTuple):
    """The rows that make one hypothesis true."""

    named: Int32s  # by row: 1 if it is one of them, else 0
    prior: float  # their share of the table's weight
    events: UInt32s  # by column: the event on which they differ most from the other rows, `ranked`
    in_order: bool
    say: float


@compiled
def credit(
    bins: Bins, confidences: Floats, table: Lines, side: NamedRows, changes: Floats, events: UInt32s
) -> None:
    """Add to the two arrays of a `Credits`.

    A reading gets the change in the named rows' probability as it is applied, if the table is `in_order`.
    Else it gets what it adds to their log odds, given all the other readings.
    """
    (named, prior, shown, in_order, say), (columns, _, _, line_of_bin, logs, _, _) = side, table
    found, weights, sides = np.empty(len(columns), np.uint32), np.empty(logs.shape[1]), np.empty((1, 2))
    lines, pulling = np.empty((len(found), len(weights))) if confidences.size else logs, named.copy()
    for case in range(len(bins)):
        _find(bins, case, columns, line_of_bin, found)
        if confidences.size:
            _doubt(table, bins[case], confidences[case], found, lines)
        if in_order:
            before = prior
            _add_up(logs, lines, found[:0], weights)
            for at in range(len(found)):
                for row in range(len(named)):
                    weights[row] += lines[found[at], row]
                _share_out(weights, named, sides, 0)
                changes[case, columns[at]["reading"]] += say * (sides[0, 1] - before)
                before = sides[0, 1]
        else:
            _add_up(logs, lines, found, weights)
            count = _pull(weights, named, prior, say, pulling)
            first, pull = np.uint32(pulling[0] * (count > 0)), full(ROWS, 0.0)
            pull = load(weights, (first,), ROWS) if count else pull
            for at in range(len(found)):
                change = pull * load(lines, (found[at], first), ROWS)
                for part in range(1, count):
                    other = np.uint32(pulling[np.uint64(part)])
                    change = change + load(weights, (other,), ROWS) * load(lines, (found[at], other), ROWS)
                changes[case, columns[at]["reading"]] += summed(change)
        for at in range(len(found)):
            cell = case, columns[at]["reading"]
            events[cell] = max(events[cell], shown[at])


@compiled
def _pull(weights: Floats, named: Int32s, prior: float, say: float, pulling: Int32s) -> int:
    """Replace each row's log weight with how far its log factors move the named rows' probability.

    Returns how many runs of `ROWS` have any pull, and leaves their first rows in `pulling`.
    """
    top, rival, total, rivals, count = -np.inf, -np.inf, 0.0, 0.0, 0
    for row in range(len(named)):
        top = max(top, weights[row] if named[row] else -np.inf)
        rival = max(rival, -np.inf if named[row] else weights[row])
    for row in range(len(named)):
        behind, weights[row] = (top if named[row] else rival) - weights[row], 0.0
        if behind < FAR_BEHIND / 3:  # a why needs fewer digits
            weights[row] = np.exp(-behind)
            total, rivals = total + weights[row] * named[row], rivals + weights[row] * (1 - named[row])
            if count == 0 or row >= pulling[count - 1] + ROWS:
                pulling[count], count = row - row % ROWS, count + 1
    if not total * rivals > 0:
        return 0
    scale = say * per_log_odds(top - rival + np.log(total / rivals * (1 - prior) / prior), prior)
    for row in range(len(named)):
        weights[row] *= scale / total if named[row] else -scale / rivals
    return count
