"""The kernels that weigh a flat table and credit its readings.

Weights are kept as logarithms, since 41 mismatches at the default cap underflow a double.
"""

from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Int32s, Ints, compiled
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.credits import Credits

_FAR_BEHIND = 25  # a row this far under the top one, in log weight, is negligible
_CASES = 64  # that share a column's lines while those are in the cache


class EventColumns(NamedTuple):
    """A flat table's events, gathered by reading. Those of column c are `starts[c]` to `starts[c + 1]`."""

    readings: Ints  # by column
    enumerated: Flags  # by column: whether its reading is a label
    starts: Ints  # by column, and one more
    low: Ints  # by event: the first bin in which it holds
    high: Ints  # by event: the last
    confidence: Floats  # events by rows
    relevance: Floats  # events by rows
    cap: float


class BinFactors(NamedTuple):
    """Each bin's log factors. Column c's bins start at `first_bin[c]`, with the unknown one."""

    first_bin: Ints  # by column, and one more
    line_of_bin: Int32s  # by bin of every column
    logs: Floats  # lines by rows
    start: Floats  # by row: its log weight before any reading


class NamedRows(NamedTuple):
    """The rows that make one hypothesis true."""

    named: Int32s  # by row: 1 if it is one of them, else 0
    prior: float  # their share of the table's weight
    events: Bins  # by column: the last bin of the event on which they differ most from the other rows


@compiled
def apply_event(
    columns: EventColumns, column: int, event: int, actual: int, sure: float, logs: Floats
) -> float:
    """The formula. Adds each row's log factor and returns the capped confidence, or -1 if it was skipped."""
    blank = columns.low[event] == UNKNOWN
    if actual == UNKNOWN and not blank:
        return -1.0
    labels = columns.enumerated[column] and not blank
    first, end = columns.starts[column], columns.starts[column + 1]
    if labels:  # one reading's labels are one event, applied at the first of them
        for earlier in range(first, event):
            if columns.low[earlier] != UNKNOWN:
                return -1.0
    yes, no = (1.0, 0.0) if blank else (sure, 1.0 - sure)
    if not labels and not columns.low[event] <= actual <= columns.high[event]:
        yes, no = no, yes
    cap = columns.cap
    yes, no = min(max(yes, cap), 1 - cap), min(max(no, cap), 1 - cap)
    for row in range(len(logs)):
        confidence, relevance = columns.confidence[event, row], columns.relevance[event, row]
        if labels:  # a label without a cell has what the row's other labels leave
            confidence, relevance = 1.0, 0.0
            for label in range(first, end):
                if columns.low[label] != UNKNOWN and columns.relevance[label, row] > 0:
                    if columns.low[label] == actual:
                        confidence, relevance = columns.confidence[label, row], columns.relevance[label, row]
                        break
                    confidence = max(confidence - columns.confidence[label, row], 0.0)
                    relevance = max(relevance, columns.relevance[label, row])
        if relevance >= 1:  # said apart so that a tiny match is never added to 1 and lost
            logs[row] += np.log(confidence * yes + (1 - confidence) * no)
        elif relevance > 0:
            logs[row] += np.log((1 - relevance) + relevance * (confidence * yes + (1 - confidence) * no))
    return yes


@compiled
def _apply_reading(columns: EventColumns, column: int, actual: int, sure: float, logs: Floats) -> None:
    for event in range(columns.starts[column], columns.starts[column + 1]):
        apply_event(columns, column, event, actual, sure, logs)


@compiled
def apply_lines(columns: EventColumns, lines: Ints, logs: Floats) -> None:
    for line in range(len(lines)):
        _apply_reading(columns, lines[line, 0], lines[line, 1], 1.0, logs[line])


@compiled
def _lines_of(bins: Bins, confidences: Floats, columns: EventColumns, lines: BinFactors) -> Int32s:
    """Cases by columns: the line, or -1 where the reading is in doubt and the formula must be applied."""
    found = np.empty((len(bins), len(columns.readings)), np.int32)
    for column in range(len(columns.readings)):
        reading, line_of_bin = (
            np.uint64(columns.readings[column]),
            lines.line_of_bin[lines.first_bin[column] :],
        )
        for case in range(len(bins)):
            found[case, column] = line_of_bin[np.uint16(bins[case, reading] + 1)]
        for case in range(len(confidences)):
            if confidences[case, reading] < 1:
                found[case, column] = -1
    return found


@compiled
def _apply_doubted(
    bins: Bins, confidences: Floats, case: int, columns: EventColumns, column: int, logs: Floats
) -> None:
    actual: Any = np.int64(bins[case, columns.readings[column]])
    _apply_reading(columns, column, actual, confidences[case, columns.readings[column]], logs)


@compiled
def weigh(
    bins: Bins,
    confidences: Floats,
    columns: EventColumns,
    lines: BinFactors,
    outcomes: Int32s,
    shares: Floats,
) -> None:
    """Fill in `shares`, cases by outcomes. `outcomes` is by row."""
    found = _lines_of(bins, confidences, columns, lines)
    _share_out(_log_weights(bins, confidences, columns, lines, found), outcomes, shares)


@compiled
def _log_weights(
    bins: Bins, confidences: Floats, columns: EventColumns, lines: BinFactors, found: Int32s
) -> Floats:
    """Cases by rows: the log weights once every reading is applied. `found` is from `_lines_of`."""
    start, table = lines.start, lines.logs
    logs = np.empty((len(bins), len(start)))
    for case in range(len(bins)):
        for row in range(len(start)):
            logs[case, row] = start[row]
    for first in range(0, found.shape[1], 4):  # four columns at a time, whose lines stay in the cache
        for case in range(len(bins)):
            if first + 4 <= found.shape[1] and not confidences.size:
                a, b = np.uint32(found[case, first]), np.uint32(found[case, first + 1])
                c, d = np.uint32(found[case, first + 2]), np.uint32(found[case, first + 3])
                for row in range(logs.shape[1]):
                    logs[case, row] += table[a, row] + table[b, row] + table[c, row] + table[d, row]
                continue
            for column in range(first, min(first + 4, found.shape[1])):
                line = found[case, column]
                if line < 0:
                    _apply_doubted(bins, confidences, case, columns, column, logs[case])
                else:
                    for row in range(logs.shape[1]):
                        logs[case, row] += table[line, row]
    return logs


@compiled
def _mark(readings: Ints, events: Bins, shown: Bins) -> None:
    for case in range(len(shown)):
        for column in range(len(readings)):
            shown[case, np.uint64(readings[column])] = events[column]


@compiled
def _share_out(logs: Floats, outcomes: Int32s, shares: Floats) -> None:
    for case in range(len(logs)):
        top, total = -np.inf, 0.0
        for row in range(len(outcomes)):
            top = max(top, logs[case, row])
        for row in range(len(outcomes)):
            if logs[case, row] > top - _FAR_BEHIND:
                weight = np.exp(logs[case, row] - top)
                shares[case, outcomes[row]] += weight
                total += weight
        for outcome in range(shares.shape[1]):
            shares[case, outcome] /= total


@compiled
def credit_in_order(
    bins: Bins,
    confidences: Floats,
    columns: EventColumns,
    lines: BinFactors,
    side: NamedRows,
    share: float,
    credits: Credits,
) -> None:
    """Each reading gets the change in the named rows' probability as it is applied."""
    _mark(columns.readings, side.events, credits.events)
    start, named, changes = lines.start, side.named, credits.changes
    every, logs = _lines_of(bins, confidences, columns, lines), np.empty((1, len(named)))
    sides = np.empty((1, 2))
    for case in range(len(bins)):
        found, before = every[case], 0.0
        for column in range(-1, len(found)):
            if column >= 0 and found[column] < 0:
                _apply_doubted(bins, confidences, case, columns, column, logs[0])
            else:
                for row in range(len(named)):
                    logs[0, row] = start[row] if column < 0 else logs[0, row] + lines.logs[found[column], row]
            sides[0, 0], sides[0, 1] = 0.0, 0.0
            _share_out(logs, named, sides)
            if column >= 0:
                changes[case, columns.readings[column]] += share * (sides[0, 1] - before)
            before = sides[0, 1]


@compiled
def credit_at_the_end(
    bins: Bins,
    confidences: Floats,
    columns: EventColumns,
    lines: BinFactors,
    side: NamedRows,
    share: float,
    credits: Credits,
) -> None:
    """Each reading gets what it adds to the log odds of the named rows, given all the other readings."""
    _mark(columns.readings, side.events, credits.events)
    named, prior, changes = side.named, side.prior, credits.changes
    found, table, rows = _lines_of(bins, confidences, columns, lines), lines.logs, len(named)
    logs = _log_weights(bins, confidences, columns, lines, found)
    doubted, pulls = np.empty(rows), logs
    for case in range(len(bins)):
        _pull(logs, case, named, prior, share)
    for start in range(0, len(bins), _CASES):
        for column in range(found.shape[1]):
            reading = np.uint64(columns.readings[column])
            for case in range(start, min(start + _CASES, len(bins))):
                unsigned_case, line, change = np.uint64(case), found[case, column], 0.0
                if line < 0:
                    doubted[:] = 0.0
                    _apply_doubted(bins, confidences, case, columns, column, doubted)
                    for row in range(rows):
                        change += pulls[unsigned_case, row] * doubted[row]
                else:
                    for row in range(rows):
                        change += pulls[unsigned_case, row] * table[np.uint32(line), row]
                changes[unsigned_case, reading] += change


@compiled
def _pull(logs: Floats, case: int, named: Int32s, prior: float, share: float) -> None:
    """Replace each row's log weight with how far its log factors move the named rows' probability."""
    top, rival, total, rivals = -np.inf, -np.inf, 0.0, 0.0
    for row in range(len(named)):
        top = max(top, logs[case, row] if named[row] else -np.inf)
        rival = max(rival, -np.inf if named[row] else logs[case, row])
    for row in range(len(named)):
        behind = (top if named[row] else rival) - logs[case, row]
        logs[case, row] = np.exp(-behind) if behind < 8 else 0.0
        total, rivals = total + logs[case, row] * named[row], rivals + logs[case, row] * (1 - named[row])
    if total * rivals > 0:
        odds = top - rival + np.log(total / rivals)
        moved, reached = odds - np.log(prior / (1 - prior)), 1 / (1 + np.exp(-odds))
        scale = share * ((reached - prior) / moved if abs(moved) > 1e-6 else prior * (1 - prior))
        total, rivals = scale / total, -scale / rivals
    else:
        total, rivals = 0.0, 0.0
    for row in range(len(named)):
        logs[case, row] *= total if named[row] else rivals
