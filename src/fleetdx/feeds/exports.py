"""A fleet's exported files, taken into a ledger by the same way as live signals and orders."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from fleetdx.domain.progress import Progress
from fleetdx.domain.signals import Order
from fleetdx.feeds.intake import FeedIntake
from fleetdx.feeds.learning.fleet_past import shortage
from fleetdx.feeds.looks.cases import moment
from fleetdx.feeds.looks.pace import Pace
from fleetdx.feeds.looks.visits import Visit
from fleetdx.feeds.texts.lines import fresh_reader, lines_of
from fleetdx.feeds.watched import pace_of
from fleetdx.formats.fleet.reading import FleetExport, FleetSummary, summary_lines
from fleetdx.ledger import Ledger, faults
from fleetdx.ledger.feed import assets, orders, vendor_definitions

_ORDERS_AT_ONCE = 5000
_FAULTS_SHOWN = 30


class FleetReading(Struct):
    """What was read of the files, and what became of the ledger's closed, unplanned orders."""

    files: FleetSummary
    joined: int  # to a case, or to the signals in the horizon before them
    not_joined: int
    repairs: dict[str, int]  # among the joined, by fault
    shortage: str | None  # why no model can be learned from them
    unmapped: int  # those that have only a text, of which it is not sure what it means

    def lines(self) -> list[str]:
        lines = summary_lines(self.files)
        if self.joined or self.not_joined:
            why_not = ", as their asset sent none in the horizon before" if self.not_joined else ""
            lines.append(
                f"Closed, unplanned orders: {self.joined:,} joined to the signals before them, and "
                f"{self.not_joined:,} not joined{why_not}."
            )
        if self.repairs:
            by_fault = ", ".join(
                f"{fault} {count:,}" for fault, count in islice(self.repairs.items(), _FAULTS_SHOWN)
            )
            lines.append(f"Repairs to learn from: {by_fault}{', ...' * (len(self.repairs) > _FAULTS_SHOWN)}.")
        if self.unmapped:
            lines.append(
                f"The text of {self.unmapped:,} unplanned orders is not mapped, so they teach nothing; "
                "`fleetdx orders list` writes their lines for a person to map."
            )
        return [*lines, f"There are {self.shortage}."] if self.shortage else lines


class ExportLoader:
    def __init__(self, export: FleetExport, ledger: Ledger, intake: FeedIntake) -> None:
        """Stores the fleet's horizon and lateness, where the file gives them, and its list of units."""
        self._export, self._ledger, self._intake = export, ledger, intake
        with ledger.read() as db:
            stored = pace_of(db)
        self.pace = Pace(
            export.horizon or stored.horizon, stored.lateness if export.lateness is None else export.lateness
        )
        ledger.transact(lambda db: assets.set_pace(db, self.pace.horizon, self.pace.lateness))
        ledger.transact(lambda db: vendor_definitions.store(db, export.definitions))
        intake.load_assets(export.assets)
        intake.map_texts(export.text_map)

    def load(
        self, start: float, end: float, progress: Progress, *, verdicts: bool, finish: bool = True
    ) -> None:
        """The signals from `start` to before `end`, and the orders as they stood at `end`.

        With `finish`, no more is awaited, so the last looks are made.
        """
        known = list(self._orders(end))
        for at in range(0, len(known), _ORDERS_AT_ONCE):
            self._intake.load_orders(known[at : at + _ORDERS_AT_ONCE])
        first, last = max(start, self._export.time_at(0.001)), min(end, self._export.time_at(0.999))
        for batch in self._export.signals(start, end):
            time = min(
                [*(samples.times.min() for samples in batch.samples), *(s.time for s in batch.signals)]
            )
            progress(
                min(max((time - first) / max(last - first, 1), 0), 1), f"Signals of {moment(time):%Y-%m-%d}"
            )
            self._intake.load_signals(batch, verdicts=verdicts)
        if finish:
            self._intake.finish(verdicts=verdicts)

    def reading(self) -> FleetReading:
        with self._ledger.read() as db:
            every, names = list(orders.opened_within(db, -inf, inf)), faults.every(db)
            texts, sent = fresh_reader(db)
        closed = [stored for stored in every if stored.joining != "no_outcome"]
        joined = [stored for stored in closed if stored.joining not in ("new", "unjoined")]
        repairs = Counter(fault for s in joined for fault in Visit.of(s.order, texts, names).faults or ())
        return FleetReading(
            self._export.summary,
            len(joined),
            len(closed) - len(joined),
            dict(repairs.most_common()),
            shortage(repairs.total()),
            sum(line.orders for line in lines_of(sent, texts) if not line.mapped_by),
        )

    def _orders(self, end: float) -> Iterator[Order]:
        for order in self._export.orders:
            if order.opened < end:
                still_open = order.closed is not None and order.closed >= end
                yield replace(order, closed=None, faults=None, text=None, cost=None) if still_open else order
