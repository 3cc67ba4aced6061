"""A table without paths, weighed a reading at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults, key
from fleetdx.engine.compiled import Bins, Flags, Int32s, Records
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import EVENT, UNKNOWN, Reading
from fleetdx.engine.tables import flat_kernels as kernels
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.table import Cell, Row, Table


class FlatTable(Struct, frozen=True, tag="flat"):
    """Each cell has a confidence (TC) and a relevance (R)."""

    events: Records  # by event, of `EVENT`
    confidence: Floats  # events by rows
    relevance: Floats  # events by rows
    weights: Floats  # by row
    outcomes: Int32s  # by row: the outcome that it names
    width: int  # how many outcomes there are
    # A why follows the columns in order. Not in a learned table, whose cells make sense only together.
    in_order: bool = True

    @classmethod
    def of(cls, table: Table, readings: Sequence[Reading], outcomes: Sequence[int]) -> "FlatTable":
        positions = {(key(reading.name), reading.terms): at for at, reading in enumerate(readings)}
        events = [(at := positions[key(e.reading), e.terms], *readings[at].bins_of(e)) for e in table.events]
        confidence, relevance = np.zeros((2, len(events), len(table.rows)))
        for column, row in enumerate(table.rows):
            for event, cell in row.cells.items():
                confidence[event, column], relevance[event, column] = cell
        weights = np.array([row.weight for row in table.rows], np.float64)
        named = np.array(outcomes, np.int32)
        return cls(np.array(events, EVENT), confidence, relevance, weights, named, max(outcomes) + 1)

    @classmethod
    def of_priors(cls, priors: Floats) -> "FlatTable":
        """A row for each outcome, and no event."""
        cells, outcomes = np.zeros((0, len(priors))), np.arange(len(priors), dtype=np.int32)
        return cls(np.zeros(0, EVENT), cells, cells, priors, outcomes, len(priors))

    def table(self, readings: Sequence[Reading], outcomes: Sequence[Faults]) -> Table:
        events = [readings[reading].event(high) for reading, _, high in self.events.tolist()]
        rows = []
        for row, (outcome, weight) in enumerate(zip(self.outcomes, self.weights.tolist(), strict=True)):
            cells = enumerate(map(Cell, self.confidence[:, row].tolist(), self.relevance[:, row].tolist()))
            rows.append(Row(outcomes[outcome], weight, {at: cell for at, cell in cells if cell.relevance}))
        return Table(events, rows)


class FlatWeigher:
    """Works out once what each bin of each reading multiplies the rows by."""

    def __init__(self, table: FlatTable, readings: Sequence[Reading], cap: float) -> None:
        self._table = table
        asked = np.array(list(dict.fromkeys(table.events["reading"].tolist())), np.int64)
        column_of = np.zeros(len(readings), np.int64)
        column_of[asked] = np.arange(len(asked))
        columns = column_of[table.events["reading"]]
        order = np.argsort(columns, kind="stable")
        self._columns = kernels.EventColumns(
            readings=asked,
            enumerated=np.array([readings[at].kind == "label" for at in asked], bool),
            starts=np.searchsorted(columns[order], np.arange(len(asked) + 1)),
            low=table.events["low"][order].astype(np.int64),
            high=table.events["high"][order].astype(np.int64),
            confidence=table.confidence[order].astype(np.float64),
            relevance=table.relevance[order].astype(np.float64),
            cap=cap,
        )
        self._lines = self._tabulate(readings)
        self._sides: dict[bytes, kernels.NamedRows] = {}

    def shares(self, answers: Answers) -> Floats:
        """Cases by outcomes: the outcome's share of the table's weight."""
        shares = np.zeros((len(answers.bins), self._table.width))
        outcomes = self._table.outcomes
        kernels.weigh(answers.bins, answers.confidences, self._columns, self._lines, outcomes, shares)
        return shares

    def credit(self, answers: Answers, named: Flags, share: float, credits: Credits) -> None:
        """Add this share of how far each reading moves the outcomes that `named` marks."""
        if (marked := named.tobytes()) not in self._sides:
            rows, weights = named[self._table.outcomes].astype(np.int32), self._table.weights
            prior = float(weights @ rows / weights.sum())
            self._sides[marked] = kernels.NamedRows(rows, prior, self._decisive_events(rows))
        side, columns, lines = self._sides[marked], self._columns, self._lines
        credit = kernels.credit_in_order if self._table.in_order else kernels.credit_at_the_end
        credit(answers.bins, answers.confidences, columns, lines, side, share, credits)

    def steps(self, answers: Answers) -> Iterator[tuple[int, int, float, Floats]]:
        """For one case, each event that is applied: its reading, last bin, confidence and log factors."""
        columns = self._columns
        for column, reading in enumerate(columns.readings.tolist()):
            actual = int(answers.bins[0, reading])
            confidence = float(answers.confidences[0, reading]) if answers.confidences.size else 1.0
            for event in range(columns.starts[column], columns.starts[column + 1]):
                logs = np.zeros(len(self._table.weights))
                applied = kernels.apply_event(columns, column, event, actual, confidence, logs)
                if applied >= 0:
                    yield reading, int(columns.high[event]), applied, logs

    def _tabulate(self, readings: Sequence[Reading]) -> kernels.BinFactors:
        """Neighbouring bins that answer every event alike share a line."""
        columns, line_of_bin, first_bin = self._columns, [], [0]
        lines: list[tuple[int, int]] = []
        for column, reading in enumerate(columns.readings.tolist()):
            events = slice(columns.starts[column], columns.starts[column + 1])
            edges = {0, *columns.low[events].tolist(), *(columns.high[events] + 1).tolist()}
            size = readings[reading].size
            firsts = sorted(edge for edge in edges if edge < size)
            within = np.array(firsts).searchsorted(np.arange(-1, size), side="right")
            line_of_bin += (len(lines) + within).tolist()
            first_bin.append(len(line_of_bin))
            lines += [(column, actual) for actual in (UNKNOWN, *firsts)]
        logs = np.zeros((len(lines), len(self._table.weights)))
        kernels.apply_lines(columns, np.array(lines, np.int64).reshape(-1, 2), logs)
        with np.errstate(divide="ignore"):
            start = np.log(self._table.weights)
        return kernels.BinFactors(
            first_bin=np.array(first_bin, np.int64),
            line_of_bin=np.array(line_of_bin, np.int32),
            logs=logs,
            start=start,
        )

    def _decisive_events(self, rows: Int32s) -> Bins:
        """For each column, the last bin of the event on which these rows differ most from the others."""
        columns = self._columns
        contrast = rows / max(rows.sum(), 1) - (1 - rows) / max((1 - rows).sum(), 1)
        gaps = np.abs((columns.relevance * (columns.confidence - 0.5)) @ contrast) - (columns.high == UNKNOWN)
        spans = zip(columns.starts[:-1], columns.starts[1:], strict=True)
        return np.array([columns.high[a + gaps[a:b].argmax()] for a, b in spans], np.uint16)
