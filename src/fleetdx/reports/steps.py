"""The formula on one table, printed an event at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fleetdx.domain.messages import Case
from fleetdx.domain.names import OK, spell_faults
from fleetdx.engine.diagnoser import Diagnoser, Step
from fleetdx.engine.tables.table import Cell, Table

_MOST_CELLS = 600  # a larger table cannot be read whole after every event
_LEADING = 3
_NOTABLE = 0.001


def step_lines(diagnoser: Diagnoser, case: Case, table: int = 0) -> Iterator[str]:
    """A small table is shown whole after each event; a large one gets a line for each event that matters."""
    rows, steps = diagnoser.model.table(table), diagnoser.steps(case, table)
    small = len(rows.rows) * len(rows.events) <= _MOST_CELLS
    return (_whole if small else _brief)(rows, steps)


def _whole(table: Table, steps: Iterator[Step]) -> Iterator[str]:
    weights = [row.weight for row in table.rows]
    yield from _table_lines(table, weights)
    yield from _probability_lines(table, weights)
    for step in steps:
        yield f"--- Applying event {step.event}, c={step.confidence:.6f}"
        yield from _table_lines(table, weights := step.weights.tolist())
    yield from _probability_lines(table, weights)


def _brief(table: Table, steps: Iterator[Step]) -> Iterator[str]:
    weights = [row.weight for row in table.rows]
    shown = _probabilities(table, weights)
    yield f"--- {len(table.rows):,} rows and {len(table.events):,} events; those that matter are shown"
    yield _leading(shown)
    for step in steps:
        now = _probabilities(table, weights := step.weights.tolist())
        if any(abs(now[hypothesis] - before) >= _NOTABLE for hypothesis, before in shown.items()):
            yield f"--- Applying event {step.event}, c={step.confidence:.6f}"
            yield _leading(shown := now)
    yield from _probability_lines(table, weights)


def _probabilities(table: Table, weights: Sequence[float]) -> dict[str, float]:
    total = sum(weights) or float("nan")
    shares: dict[str, float] = defaultdict(float)
    for row, weight in zip(table.rows, weights, strict=True):
        for hypothesis in row.faults or [OK]:
            shares[hypothesis] += weight / total
    return shares


def _leading(probabilities: dict[str, float]) -> str:
    ranked = sorted(probabilities.items(), key=lambda item: -item[1])[:_LEADING]
    return ", ".join(f"{hypothesis} {probability:.5f}" for hypothesis, probability in ranked)


def _probability_lines(table: Table, weights: Sequence[float]) -> Iterator[str]:
    probabilities = _probabilities(table, weights)
    width = max(7, *map(len, probabilities))
    yield "--- Probabilities"
    yield from (f"{hypothesis:<{width}} {share:.5f}" for hypothesis, share in sorted(probabilities.items()))


def _table_lines(table: Table, weights: Sequence[float]) -> Iterator[str]:
    lines = [["!", "", *map(str, table.events)]]
    for row, weight in zip(table.rows, weights, strict=True):
        cells = (_cell(row.cells.get(event)) for event in range(len(table.events)))
        lines.append([spell_faults(row.faults), f"{weight:.5f}", *cells])
    widths = [max(7, *map(len, column)) for column in zip(*lines, strict=True)]
    return ("".join(f"{cell:<{width}}," for cell, width in zip(line, widths, strict=True)) for line in lines)


def _cell(cell: Cell | None) -> str:
    return "-" if cell is None else f"{cell.confidence:.5f}/{cell.relevance:.2f}"
