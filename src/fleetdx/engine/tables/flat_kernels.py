"""The kernels that weigh a flat table and credit its readings.

Weights are kept as logarithms, since 41 mismatches at the default cap underflow a double.
Those of a learned table, which has no such extremes, are in single precision.
"""

from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Array, Bins, Int32s, Ints, Records, UInt32s, compiled
from fleetdx.engine.lanes import greatest, larger, load, store, summed, where
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.credits import per_log_odds

# A reading that the table asks about: where its bins start in `line_of_bin`, and which events are its.
COLUMN = np.dtype([("reading", "<u4"), ("bins", "<u4"), ("first", "<u4"), ("end", "<u4"), ("label", "?")])
ROWS = 8  # that are added at once
_AT_ONCE = 4  # lines
FAR_BEHIND = 25  # a row this far under the top one, in log weight, is negligible


class Lines(NamedTuple):
    """A flat table, ready to weigh. A line is the log factors that a bin gives the rows, padded to `ROWS`."""

    columns: Records  # of `COLUMN`
    events: Records  # of `EVENT`, column by column
    cells: Floats  # events by confidence and relevance by rows
    line_of_bin: UInt32s  # by bin of every column, whose unknown bin comes first: where its line starts
    logs: Array  # the lines end to end. The first is all 0, and the second is the rows' own log weights
    length: int  # of a line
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
def _apply_reading(table: Lines, column: int, actual: int, sure: float, line: Array) -> None:
    """Only differences between rows count, so the line is moved to where floats are finest."""
    logs = np.zeros(len(table.outcomes))
    for event in range(table.columns[column]["first"], table.columns[column]["end"]):
        apply_event(table, column, event, actual, sure, logs)
    top = -1e300
    for log in logs:
        top = max(top, log)
    for row in range(len(line)):
        line[row] = logs[row] - top if row < len(logs) else 0.0


@compiled
def tabulate(table: Lines, asked: Ints) -> None:
    """Fill in the lines after the first two. `asked` has the column and the bin of each."""
    for at in range(len(asked)):
        _apply_reading(
            table, asked[at, 0], asked[at, 1], 1.0, table.logs[(2 + at) * table.length :][: table.length]
        )


@compiled
def _room(table: Lines, in_doubt: bool) -> tuple[UInt32s, Array, Array]:
    """For a case's lines: where each starts, filled up with the line of 0; the lines; and their sum."""
    count = len(table.columns)
    lines = np.zeros((count + 1) * table.length, table.logs.dtype) if in_doubt else table.logs
    return np.zeros(count + -count % _AT_ONCE, np.uint32), lines, np.empty(table.length, table.logs.dtype)


@compiled
def _find(bins: Bins, case: int, columns: Records, line_of_bin: UInt32s, found: UInt32s) -> None:
    """Fill in where the line of each column starts."""
    for at in range(len(columns)):
        found[at] = line_of_bin[columns[at]["bins"] + np.uint16(bins[case, columns[at]["reading"]] + 1)]


@compiled
def _doubt(table: Lines, bins: Bins, confidences: Floats, found: UInt32s, lines: Array) -> None:
    """Give one case `lines` of its own, a line a column, since no bin's line allows for a doubt."""
    for at in range(len(table.columns)):
        reading, start = table.columns[at]["reading"], (at + 1) * table.length
        if confidences[reading] < 1:
            actual: Any = np.int64(bins[reading])
            _apply_reading(table, at, actual, confidences[reading], lines[start : start + table.length])
        else:
            for row in range(table.length):
                lines[start + row] = table.logs[found[at] + row]
        found[at] = start


@compiled
def _add_up(logs: Array, lines: Array, found: UInt32s, weights: Array) -> None:
    for first in range(0, len(weights), ROWS):
        total = load(logs, (len(weights) + first,), ROWS)
        for run in range(len(found) // _AT_ONCE):  # in pairs, as one long chain of sums would wait on itself
            a, b, c, d = found[4 * run], found[4 * run + 1], found[4 * run + 2], found[4 * run + 3]
            pair = load(lines, (first + a,), ROWS) + load(lines, (first + b,), ROWS)
            total = total + (pair + (load(lines, (first + c,), ROWS) + load(lines, (first + d,), ROWS)))
        store(weights, (first,), total)


@compiled
def weigh(bins: Bins, confidences: Floats, table: Lines) -> Array:
    """Cases by rows: each log weight less that of the case's top row; minus infinity if `FAR_BEHIND`."""
    columns, line_of_bin, logs, rows = table.columns, table.line_of_bin, table.logs, len(table.outcomes)
    found, lines, weights = _room(table, confidences.size > 0)
    behind = np.empty((len(bins), rows), logs.dtype)
    for case in range(len(bins)):
        _find(bins, case, columns, line_of_bin, found)
        if confidences.size:
            _doubt(table, bins[case], confidences[case], found, lines)
        _add_up(logs, lines, found, weights)
        top = _top(weights)
        for row in range(rows):
            behind[case, row] = weights[row] - top if weights[row] - top > -FAR_BEHIND else -np.inf
    return behind


@compiled
def _top(weights: Array) -> Any:
    tops = load(weights, (0,), ROWS)
    for first in range(ROWS, len(weights), ROWS):
        tops = larger(tops, load(weights, (first,), ROWS))
    return greatest(tops)


@compiled
def share_out(weights: Array, outcomes: Int32s, shares: Floats) -> None:
    """Fill in `shares`, cases by outcomes, from cases by rows."""
    for case in range(len(weights)):
        total = 0.0
        for row in range(len(outcomes)):
            total += weights[case, row]
        for outcome in range(shares.shape[1]):
            shares[case, outcome] = 0.0
        for row in range(len(outcomes)):
            shares[case, np.uint32(outcomes[row])] += weights[case, row] * (1 / total)


class NamedRows(NamedTuple):
    """The rows that make one hypothesis true."""

    named: Int32s  # by row, padded to `ROWS`: 1 if it is one of them, else 0
    prior: float  # their share of the table's weight
    in_order: bool
    say: float


@compiled
def credit(bins: Bins, confidences: Floats, table: Lines, side: NamedRows, changes: Floats) -> None:
    """Add to the `changes` of a `Credits`.

    A reading gets the change in the named rows' probability as it is applied, if the table is `in_order`.
    Else it gets what it adds to their log odds, given all the other readings.
    """
    (named, prior, in_order, say), (columns, _, _, line_of_bin, logs, _, _, _) = side, table
    (found, lines, weights), pulling = _room(table, confidences.size > 0), np.empty(len(named), np.uint32)
    for case in range(len(bins)):
        _find(bins, case, columns, line_of_bin, found)
        if confidences.size:
            _doubt(table, bins[case], confidences[case], found, lines)
        if in_order:
            before = prior
            _add_up(logs, lines, found[:0], weights)
            for at in range(len(columns)):
                for row in range(len(named)):
                    weights[row] += lines[found[at] + row]
                after = _share(weights, named)
                changes[case, columns[at]["reading"]] += say * (after - before)
                before = after
        else:
            _add_up(logs, lines, found, weights)
            count = _pull(weights, named, prior, say, pulling)
            for at in range(len(columns) if count else 0):
                change = load(weights, (pulling[0],), ROWS) * load(lines, (found[at] + pulling[0],), ROWS)
                for run in range(1, count):
                    first = pulling[run]
                    change = change + load(weights, (first,), ROWS) * load(lines, (found[at] + first,), ROWS)
                changes[case, columns[at]["reading"]] += summed(change)


@compiled
def _share(weights: Array, named: Int32s) -> float:
    """That of the named rows, from their log weights."""
    top, total, part = _top(weights), 0.0, 0.0
    for row in range(len(named)):
        if weights[row] > top - FAR_BEHIND:
            weight = np.exp(weights[row] - top)
            total, part = total + weight, part + weight * named[row]
    return part / total


@compiled
def _pull(weights: Array, named: Int32s, prior: float, say: float, pulling: UInt32s) -> int:
    """Replace the rows' log weights with how far their log factors move the named rows' probability.

    Returns how many runs of `ROWS` have any pull, and leaves their first rows in `pulling`.
    """
    totals = rivals = where(np.uint64(0), load(weights, (0,), ROWS), 0)
    tops, rival_tops, count = totals - np.inf, totals - np.inf, 0
    for first in range(0, len(weights), ROWS):
        logs, ours = load(weights, (first,), ROWS), load(named, (first,), ROWS) > 0
        tops = larger(tops, where(ours, logs, -np.inf))
        rival_tops = larger(rival_tops, where(~ours, logs, -np.inf))
    top, rival_top = greatest(tops), greatest(rival_tops)
    for first in range(0, len(weights), ROWS):
        logs, ours = load(weights, (first,), ROWS), load(named, (first,), ROWS) > 0
        behind = where(ours, logs - top, logs - rival_top)
        near = behind > -FAR_BEHIND / 3  # a why needs fewer digits
        shares = where(near, _exp(behind), 0)
        store(weights, (first,), shares)
        totals, rivals = totals + where(ours, shares, 0), rivals + where(~ours, shares, 0)
        pulling[count], count = first, count + (near > 0)
    total, rival = summed(totals), summed(rivals)
    if not total * rival > 0:
        return 0
    scale = say * per_log_odds(top - rival_top + np.log(total / rival * (1 - prior) / prior), prior)
    for run in range(count):
        shares, ours = load(weights, (pulling[run],), ROWS), load(named, (pulling[run],), ROWS) > 0
        store(weights, (pulling[run],), where(ours, shares * (scale / total), shares * (-scale / rival)))
    return count


@compiled
def _exp(lanes: Any) -> Any:
    """Of -9 to 0, within 0.00001: the series at a sixty-fourth of the way, squared six times."""
    x = lanes * (1 / 64)
    power = ((x * (1 / 6) + 0.5) * x + 1) * x + 1
    for _ in range(6):
        power = power * power
    return power
