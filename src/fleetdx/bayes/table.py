"""A table as people read and write it: events across, weighted rows down."""

from typing import Literal, NamedTuple

from fleetdx.names import Faults, spell_number

Test = Literal["plain", "<=", "=", "blank"]


class Event(NamedTuple):
    """A yes/no question that one reading answers. The `=` events of one reading are one enumerated event.

    >>> str(Event("smoke")), str(Event("oil_kpa", "<=", 140.0)), str(Event("model", "=", "FH16"))
    ('smoke', 'oil_kpa <= 140', 'model = FH16')
    >>> str(Event("hail", "blank"))
    'hail is blank'
    """

    reading: str
    test: Test = "plain"
    value: float | str | None = None

    def __str__(self) -> str:
        if self.test == "plain":
            return self.reading
        if self.test == "blank":
            return f"{self.reading} is blank"
        value = spell_number(self.value) if isinstance(self.value, float) else self.value
        return f"{self.reading} {self.test} {value}"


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
