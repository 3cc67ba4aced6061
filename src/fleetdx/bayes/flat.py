"""A table without paths, weighed a reading at a time in column order.

Weights are kept as logarithms, since 41 mismatches at the default cap underflow a double.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from fleetdx.batch import Floats
from fleetdx.bayes.compiled import Array, compiled
from fleetdx.bayes.credits import Credits
from fleetdx.bayes.evidence import Answers
from fleetdx.bayes.readings import EVENT, UNKNOWN, Reading
from fleetdx.bayes.table import Cell, Row, Table
from fleetdx.names import Faults, key


class FlatTable(Struct, frozen=True, tag="flat"):
    """`confidence` (TC) and `relevance` (R) are events by rows; `outcomes` says which each row names."""

    events: Array
    confidence: Array
    relevance: Array
    weights: Array
    outcomes: Array
    width: int  # how many outcomes there are

    @classmethod
    def of(cls, table: Table, readings: Sequence[Reading], outcomes: Sequence[int]) -> "FlatTable":
        positions = {key(reading.name): at for at, reading in enumerate(readings)}
        events = [(at := positions[key(e.reading)], *readings[at].bins_of(e)) for e in table.events]
        confidence, relevance = np.zeros((2, len(events), len(table.rows)))
        for column, row in enumerate(table.rows):
            for event, cell in row.cells.items():
                confidence[event, column], relevance[event, column] = cell
        weights = np.array([row.weight for row in table.rows], np.float64)
        named = np.array(outcomes, np.int32)
        return cls(np.array(events, EVENT), confidence, relevance, weights, named, max(outcomes) + 1)

    def table(self, readings: Sequence[Reading], outcomes: Sequence[Faults]) -> Table:
        events = [readings[reading].event(high) for reading, _, high in self.events.tolist()]
        rows = []
        for row, (outcome, weight) in enumerate(zip(self.outcomes, self.weights.tolist(), strict=True)):
            cells = enumerate(map(Cell, self.confidence[:, row].tolist(), self.relevance[:, row].tolist()))
            rows.append(Row(outcomes[outcome], weight, {at: cell for at, cell in cells if cell.relevance}))
        return Table(events, rows)


class _Columns(NamedTuple):
    """A flat table's events, gathered by reading. Those of column c are `starts[c]` to `starts[c + 1]`."""

    readings: Array
    enumerated: Array
    starts: Array
    low: Array
    high: Array
    confidence: Array
    relevance: Array
    cap: float


class FlatWeigher:
    """Works out once what each bin of each reading multiplies the rows by."""

    def __init__(self, table: FlatTable, readings: Sequence[Reading], cap: float) -> None:
        self._table = table
        asked = np.array(list(dict.fromkeys(table.events["reading"].tolist())), np.int64)
        column_of = np.zeros(len(readings), np.int64)
        column_of[asked] = np.arange(len(asked))
        columns = column_of[table.events["reading"]]
        order = np.argsort(columns, kind="stable")
        self._columns = _Columns(
            asked,
            np.array([readings[at].kind == "label" for at in asked], bool),
            np.searchsorted(columns[order], np.arange(len(asked) + 1)),
            table.events["low"][order].astype(np.int64),
            table.events["high"][order].astype(np.int64),
            table.confidence[order].astype(np.float64),
            table.relevance[order].astype(np.float64),
            cap,
        )
        self._first_bin, self._line_of_bin, self._logs = self._tabulate(readings)
        with np.errstate(divide="ignore"):
            self._log_weights = np.log(table.weights)
        self._decisive: dict[bytes, Array] = {}

    def shares(self, answers: Answers) -> Floats:
        """Cases by outcomes: the outcome's share of the table's weight."""
        shares = np.zeros((len(answers.bins), self._table.width))
        lookup = self._first_bin, self._line_of_bin, self._logs
        _weigh(*answers, self._columns, *lookup, self._log_weights, self._table.outcomes, shares)
        return shares

    def credit(self, answers: Answers, named: Array, shares: Floats, credits: Credits) -> None:
        """Add `shares` of how far each reading moves the outcomes that `named` marks."""
        rows = named[self._table.outcomes].astype(np.float64)
        lookup = self._first_bin, self._line_of_bin, self._factors
        _credit(*answers, self._columns, *lookup, self._table.weights, rows, shares, credits.changes)
        if (marked := named.tobytes()) not in self._decisive:
            self._decisive[marked] = self._decisive_events(rows)
        credits.events[:, self._columns.readings] = self._decisive[marked]

    def steps(self, answers: Answers) -> Iterator[tuple[int, int, float, Floats]]:
        """For one case, each event that is applied: its reading, last bin, confidence and log factors."""
        columns = self._columns
        for column, reading in enumerate(columns.readings.tolist()):
            actual = int(answers.bins[0, reading])
            confidence = float(answers.confidences[0, reading]) if answers.confidences.size else 1.0
            for event in range(columns.starts[column], columns.starts[column + 1]):
                logs = np.zeros(len(self._log_weights))
                applied = _apply_event(columns, column, event, actual, confidence, logs)
                if applied >= 0:
                    yield reading, int(columns.high[event]), applied, logs

    @cached_property
    def _factors(self) -> Floats:
        factors: Floats = np.exp(self._logs - self._logs.max(axis=1, keepdims=True))
        return factors

    def _tabulate(self, readings: Sequence[Reading]) -> tuple[Array, Array, Floats]:
        """Neighbouring bins that answer every event alike share a line. The unknown bin comes first."""
        columns, line_of_bin, first_bin = self._columns, [], [0]
        lines: list[tuple[int, int]] = []
        for column, reading in enumerate(columns.readings.tolist()):
            events = slice(columns.starts[column], columns.starts[column + 1])
            edges = {0, *columns.low[events].tolist(), *(columns.high[events] + 1).tolist()}
            firsts = sorted(edge for edge in edges if edge < readings[reading].size)
            within = np.searchsorted(firsts, np.arange(-1, readings[reading].size), side="right")
            line_of_bin += (len(lines) + within).tolist()
            first_bin.append(len(line_of_bin))
            lines += [(column, actual) for actual in (UNKNOWN, *firsts)]
        logs = np.zeros((len(lines), len(self._table.weights)))
        _apply_lines(columns, np.array(lines, np.int64).reshape(-1, 2), logs)
        return np.array(first_bin, np.int64), np.array(line_of_bin, np.int32), logs

    def _decisive_events(self, rows: Floats) -> Array:
        """For each column, the last bin of the event on which these rows differ most from the others."""
        columns = self._columns
        contrast = rows / max(rows.sum(), 1) - (1 - rows) / max((1 - rows).sum(), 1)
        gaps = np.abs((columns.relevance * (columns.confidence - 0.5)) @ contrast) - (columns.high == UNKNOWN)
        spans = zip(columns.starts[:-1], columns.starts[1:], strict=True)
        return np.array([columns.high[a + gaps[a:b].argmax()] for a, b in spans], np.uint16)


@compiled
def _apply_event(columns: _Columns, column: int, event: int, actual: int, sure: float, logs: Array) -> float:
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
def _apply_reading(columns: _Columns, column: int, actual: int, sure: float, logs: Array) -> None:
    for event in range(columns.starts[column], columns.starts[column + 1]):
        _apply_event(columns, column, event, actual, sure, logs)


@compiled
def _apply_lines(columns: _Columns, lines: Array, logs: Array) -> None:
    for line in range(len(lines)):
        _apply_reading(columns, lines[line, 0], lines[line, 1], 1.0, logs[line])


@compiled
def _weigh(
    bins: Array,
    confidences: Array,
    columns: _Columns,
    first_bin: Array,
    line_of_bin: Array,
    lines: Array,
    log_weights: Array,
    outcomes: Array,
    shares: Array,
) -> None:
    rows, readings = len(log_weights), columns.readings
    logs = np.empty(rows)
    for case in range(len(bins)):
        for row in range(rows):
            logs[row] = log_weights[row]
        for column in range(len(readings)):
            actual: Any = np.int64(bins[case, readings[column]])
            if confidences.size and confidences[case, readings[column]] < 1:
                _apply_reading(columns, column, actual, confidences[case, readings[column]], logs)
            else:
                line = line_of_bin[first_bin[column] + ((actual + 1) & UNKNOWN)]
                for row in range(rows):
                    logs[row] += lines[line, row]
        top, total = -np.inf, 0.0
        for row in range(rows):
            top = max(top, logs[row])
        for row in range(rows):
            if logs[row] > top - 30:
                weight = np.exp(logs[row] - top)
                shares[case, outcomes[row]] += weight
                total += weight
        for outcome in range(shares.shape[1]):
            shares[case, outcome] /= total


@compiled
def _credit(
    bins: Array,
    confidences: Array,
    columns: _Columns,
    first_bin: Array,
    line_of_bin: Array,
    lines: Array,
    first_weights: Array,
    named: Array,
    shares: Array,
    changes: Array,
) -> None:
    rows, readings = len(named), columns.readings
    weights, logs = np.empty(rows), np.empty(rows)
    for case in range(len(bins)):
        total, own = 0.0, 0.0
        for row in range(rows):
            weights[row] = first_weights[row]
            total += weights[row]
            own += weights[row] * named[row]
        for column in range(len(readings)):
            reading, before, scale = readings[column], own / total, 1 / total
            actual: Any = np.int64(bins[case, reading])
            total, own = 0.0, 0.0
            if confidences.size and confidences[case, reading] < 1:
                logs[:] = 0.0
                _apply_reading(columns, column, actual, confidences[case, reading], logs)
                for row in range(rows):
                    weights[row] *= scale * np.exp(logs[row])
                    total += weights[row]
                    own += weights[row] * named[row]
            else:
                line = line_of_bin[first_bin[column] + ((actual + 1) & UNKNOWN)]
                for row in range(rows):  # the floor keeps a row that falls behind from slow subnormals
                    weight = weights[row] * scale * lines[line, row] + 1e-200
                    weights[row] = weight
                    total += weight
                    own += weight * named[row]
            if not total > 0:
                break
            changes[case, reading] += shares[case] * (own / total - before)
