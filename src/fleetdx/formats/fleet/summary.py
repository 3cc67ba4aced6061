"""What was read of a fleet, as data and in sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from fleetdx.domain.names import OK, key, usual_spellings
from fleetdx.domain.signals import Order

_NAMED = 12  # columns and files; a sentence only counts the rest


class BadRow(Struct, frozen=True):
    file: str
    place: str  # such as "line 7"
    cause: str


class FileSummary(Struct):
    file: str
    rows: int = 0  # that were read
    bad_rows: int = 0  # that were skipped


class ColumnSummary(Struct):
    """How the cells of one reading were taken. `left_out` says why the column, or its labels, were not."""

    name: str
    numbers: int = 0
    labels: int = 0
    left_out: str | None = None


class SourceSummary(Struct):
    kind: str  # assets, telemetry, codes or orders
    pattern: str
    files: list[FileSummary] = []
    columns: list[ColumnSummary] = []
    first_bad_rows: list[BadRow] = []
    first: float | None = None
    last: float | None = None
    assets: int = 0
    assets_from_paths: bool = False
    orders: int = 0  # that its rows make
    unmatched: int = 0  # of its assets, those that no other kind of source has
    unmatched_examples: list[str] = []

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def bad_rows(self) -> int:
        return sum(file.bad_rows for file in self.files)


class OrderSummary(Struct, frozen=True):
    """`repairs` and `without_fault` count the unplanned orders that have closed."""

    planned: int
    unplanned: int
    open: int
    without_fault: int
    repairs: dict[str, int]  # by fault, most first; `ok` is an order that found nothing

    @classmethod
    def of(cls, orders: Sequence[Order]) -> "OrderSummary":
        planned = sum(order.planned for order in orders)
        found = [order.faults for order in orders if not order.planned and order.closed is not None]
        faults = [fault for some in found if some is not None for fault in some or [OK]]
        usual = usual_spellings(faults)
        return cls(
            planned,
            len(orders) - planned,
            sum(order.closed is None for order in orders),
            found.count(None),
            dict(Counter(usual[key(fault)] for fault in faults).most_common()),
        )


class FleetSummary(Struct, frozen=True):
    sources: list[SourceSummary]
    assets: int
    signals: int
    first: float | None  # of the signals
    last: float | None
    orders: OrderSummary

    @property
    def bad_rows(self) -> int:
        return sum(source.bad_rows for source in self.sources)


def summary_lines(summary: FleetSummary) -> list[str]:
    """Plain text, which holds names from the user's files: escape it for a page."""
    lines = [line for source in summary.sources for line in _source_lines(source)]
    span = _span(summary.first, summary.last)
    lines.append(
        f"In all: {counted(summary.assets, 'asset')} and {counted(summary.signals, 'signal')}{span}."
    )
    lines += _order_lines(summary.orders)
    return ["".join(c if c.isprintable() else " " for c in line) for line in lines]


def _source_lines(source: SourceSummary) -> Iterator[str]:
    files = f" in {len(source.files):,} files" if len(source.files) > 1 else ""
    yield (
        f"{source.kind.capitalize()} from {source.pattern}: {counted(source.rows, 'row')}{files}, "
        f"of {counted(source.assets, 'asset')}{_span(source.first, source.last)}."
    )
    if source.assets_from_paths:
        yield "  Each file's path names its asset."
    if 0 < source.orders < source.rows:
        yield f"  They make {counted(source.orders, 'order')}, since some repeat one or add a line to it."
    yield from _column_lines(source.columns)
    examples = ", ".join(source.unmatched_examples) + ", ..." * (
        source.unmatched > len(source.unmatched_examples)
    )
    if source.unmatched and source.unmatched == source.assets:
        subject = "This telemetry matches" if source.kind == "telemetry" else f"These {source.kind} match"
        yield (
            f"  {subject} no asset in the other sources ({examples}). "
            "If they are the same assets under other names, give those as `aliases` in [[assets]]."
        )
    elif source.unmatched:
        verb = "matches" if source.unmatched == 1 else "match"
        yield f"  Of its assets, {source.unmatched:,} {verb} nothing in the other sources ({examples})."
    if source.bad_rows:
        first = f"; the first {len(source.first_bad_rows)} are" * (
            source.bad_rows > len(source.first_bad_rows)
        )
        yield f"  Skipped {counted(source.bad_rows, 'bad row')}{first}:"
        yield from (f"    {row.file}, {row.place}: {row.cause}" for row in source.first_bad_rows)


def _column_lines(columns: Sequence[ColumnSummary]) -> Iterator[str]:
    taken = [column for column in columns if not column.left_out]
    groups = {
        "Numbers": [c.name for c in taken if c.numbers and not c.labels],
        "Labels": [c.name for c in taken if c.labels and not c.numbers],
        "Numbers and labels": [
            f"{c.name} ({c.numbers:,} and {c.labels:,})" for c in taken if c.labels and c.numbers
        ],
        "Always blank": [c.name for c in taken if not (c.labels or c.numbers)],
        "Left out": [f"{c.name} ({c.left_out})" for c in columns if c.left_out],
    }
    for title, names in groups.items():
        if names:
            more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
            yield f"  {title}: {', '.join(names[:_NAMED])}{more}."


def _order_lines(orders: OrderSummary) -> Iterator[str]:
    if not orders.planned + orders.unplanned:
        yield "There are no work orders."
        return
    still_open = f", of which {orders.open:,} still open" if orders.open else ""
    yield f"Work orders: {orders.unplanned:,} unplanned and {orders.planned:,} planned{still_open}."
    if orders.repairs:
        named = [f"{fault} {count:,}" for fault, count in orders.repairs.items()]
        more = f" and {len(named) - 3 * _NAMED:,} more faults" if len(named) > 3 * _NAMED else ""
        yield f"Repairs by fault: {', '.join(named[: 3 * _NAMED])}{more}."
    if orders.without_fault:
        yield f"No fault is named in {counted(orders.without_fault, 'unplanned order')}."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _span(first: float | None, last: float | None) -> str:
    if first is None or last is None:
        return ""
    return f", from {datetime.fromtimestamp(first, UTC).date()} to {datetime.fromtimestamp(last, UTC).date()}"
