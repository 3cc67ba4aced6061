"""A feed's figures as metrics. They are measured on the side, so that a scrape never waits for them."""

from collections.abc import Iterator
from math import inf

from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import UnavailableError
from fleetdx.feeds.looks.pace import DAY
from fleetdx.feeds.overview.fleet import silent_before
from fleetdx.feeds.report import feed_report
from fleetdx.ledger import Ledger
from fleetdx.ledger.feed import assets, standings
from fleetdx.monitoring.ledger_metrics import gauge, gauges

_RECENT = 90 * DAY  # before the fleet's clock
_JOININGS = ("joined", "unforeseen", "faultless", "unjoined")


class FeedCollector(Collector):
    """Like the ledger's other figures, they are the same on every replica. Without a feed they are 0."""

    def __init__(self, ledger: Ledger, costs: Costs) -> None:
        self._ledger, self._costs = ledger, costs
        self._figures: list[Metric] = []

    def collect(self) -> list[Metric]:
        return self._figures

    def measure(self) -> Iterator[None]:
        try:
            with self._ledger.snapshot() as db:
                self._figures = list(self._read(db))
        except UnavailableError:
            self._figures = []
            raise
        yield

    def _read(self, db: Connection) -> Iterator[Metric]:
        clock, cutoff = assets.last_look(db), silent_before(db)
        since = -inf if clock is None else clock - _RECENT
        reporting, silent = (0, 0) if cutoff is None else standings.count_heard(db, cutoff)
        joinings, caught = standings.joinings_since(db, since), feed_report(db, self._costs, since).catches
        yield gauge("fleet_clock_timestamp_seconds", "What half of the assets have reached.", clock or 0)
        yield gauges(
            "assets", "Assets that have had a look.", "state", {"reporting": reporting, "silent": silent}
        )
        by_joining = {joining: joinings.get(joining, 0) for joining in _JOININGS}
        yield gauges("recent_orders", "Closed, unplanned orders of 90 days.", "joining", by_joining)
        yield gauge("unmapped_orders", "Orders whose text is not understood.", standings.count_unmapped(db))
        failures = {"caught": caught.caught, "missed": caught.failures - caught.caught}
        yield gauges("recent_failures", "Failures of 90 days.", "result", failures)
        yield gauge(
            "recent_warning_seconds", "The median warning of those caught.", (caught.warning_days or 0) * DAY
        )
