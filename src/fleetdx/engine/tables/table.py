"""A table as people read and write it: events across, weighted rows down."""

from typing import NamedTuple

from fleetdx.domain.names import Faults
from fleetdx.engine.readings.event import Event


class Cell(NamedTuple):
    """How often the event held in the row's cases (TC), and how much that matters (R)."""

    confidence: float
    relevance: float = 1.0


class Row(NamedTuple):
    """`cells` is keyed by the event's position in the table. An event without a cell is irrelevant."""

    faults: Faults
    weight: float
    cells: dict[int, Cell]


class Table(NamedTuple):
    events: list[Event]
    rows: list[Row]
