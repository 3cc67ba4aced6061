"""A table without paths, weighed a reading at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults, key
from fleetdx.engine.compiled import Flags, Int32s, Records, UInt32s, aligned
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import EVENT, UNKNOWN, Reading
from fleetdx.engine.tables import flat_kernels as kernels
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
        by_reading: dict[int, list[int]] = {}
        for event, reading in enumerate(table.events["reading"].tolist()):
            by_reading.setdefault(reading, []).append(event)
        order, columns, line_of_bin, asked = list[int](), [], list[int](), list[tuple[int, int]]()
        for column, (at, of_reading) in enumerate(by_reading.items()):
            size, events = readings[at].size, table.events[of_reading].tolist()
            span = len(order), len(order) + len(events)
            columns.append((at, len(line_of_bin), *span, readings[at].kind == "label"))
            # Neighbouring bins that answer every event alike share a line.
            firsts = sorted({0, *(edge for _, a, b in events for edge in (a, b + 1) if edge < size)})
            line_of_bin += (len(asked) + np.array(firsts).searchsorted(np.arange(-1, size), "right")).tolist()
            asked += [(column, actual) for actual in (UNKNOWN, *firsts)]
            order += of_reading
        rows = len(table.weights)
        length = rows + -rows % kernels.ROWS
        logs = aligned(np.zeros((2 + len(asked), length), np.float64 if table.in_order else np.float32))
        with np.errstate(divide="ignore"):
            logs[1] = np.log(np.pad(table.weights / table.weights.max(), (0, length - rows)))
        self.lines = kernels.Lines(
            columns=np.array(columns, kernels.COLUMN),
            events=table.events[order],
            cells=np.stack([table.confidence[order], table.relevance[order]], axis=1, dtype=np.float64),
            line_of_bin=(2 + np.array(line_of_bin, np.uint32)) * length,
            logs=logs.ravel(),
            length=length,
            outcomes=table.outcomes,
            cap=cap,
        )
        kernels.tabulate(self.lines, np.array(asked, np.int64).reshape(-1, 2))
        self._readings = len(readings)

    def shares(self, answers: Answers, out: Floats | None = None) -> Floats:
        """Cases by outcomes: the outcome's share of the table's weight."""
        shares = np.empty((len(answers.bins), self._table.width)) if out is None else out
        behind = kernels.weigh(*answers, self.lines)
        kernels.share_out(np.exp(behind, out=behind), self._table.outcomes, shares)
        return shares

    def named(self, named: Flags, say: float) -> kernels.NamedRows:
        """The rows of the outcomes that `named` marks, ready for a why."""
        rows, weights = named[self._table.outcomes].astype(np.int32), self._table.weights
        padded = np.pad(rows, (0, self.lines.length - len(rows)))
        prior = float(weights @ rows / weights.sum())
        return kernels.NamedRows(padded, prior, self._table.in_order, float(say))

    def steps(self, answers: Answers) -> Iterator[tuple[int, int, float, Floats]]:
        """For one case, each event that is applied: its reading, last bin, confidence and log factors."""
        for column, (reading, _, first, end, _) in enumerate(self.lines.columns.tolist()):
            actual = int(answers.bins[0, reading])
            confidence = float(answers.confidences[0, reading]) if answers.confidences.size else 1.0
            for event in range(first, end):
                logs = np.zeros(len(self._table.weights))
                if (applied := kernels.apply_event(self.lines, column, event, actual, confidence, logs)) >= 0:
                    yield reading, int(self.lines.events[event]["high"]), applied, logs

    def decisive_events(self, named: Flags) -> UInt32s:
        """By reading: the event on which the rows of these outcomes differ most from the others, or 0.

        It is ranked just above no event, so a forest's own event, which is of the very case, comes before it.
        """
        rows, events = 1 * named[self._table.outcomes], np.zeros(self._readings, np.uint32)
        cells, highs = self.lines.cells, self.lines.events["high"].astype(np.uint32)
        contrast = rows / max(rows.sum(), 1) - (1 - rows) / max((1 - rows).sum(), 1)
        gaps = np.abs((cells[:, 1] * (cells[:, 0] - 0.5)) @ contrast) - (highs == UNKNOWN)
        shown = highs[[a + gaps[a:b].argmax() for _, _, a, b, _ in self.lines.columns.tolist()]]
        events[self.lines.columns["reading"]] = shown | (shown != UNKNOWN) << 16
        return events
