"""Everything that is said of a period's money, for the cost page, `/v1/report` and `ledger report` alike."""

from typing import Any

from msgspec import Struct

from fleetdx.accounting.report import Report, Reports
from fleetdx.domain.costs import Bill, Costs
from fleetdx.domain.periods import Days
from fleetdx.evaluation.figures import figures
from fleetdx.feeds.report import FeedReport, feed_report
from fleetdx.formats.fleet.sources import zone_of
from fleetdx.ledger import Ledger, prices, totals
from fleetdx.ledger.totals import day_number


class FeedCosts(Struct):
    """A feed's orders and verdicts are all priced at the `costs` in force."""

    report: FeedReport
    costs: Costs

    @classmethod
    def of(cls, ledger: Ledger, days: Days) -> "FeedCosts":
        with ledger.snapshot() as db:
            costs = prices.in_force(db)
            return cls(feed_report(db, costs, *days.seconds(zone_of(totals.time_zone(db)))), costs)

    def figures(self) -> dict[str, Any]:
        unit = {"currency": self.costs.currency, "placeholder_costs": self.costs.placeholder}
        return self.report.figures() | unit


class CostReport(Struct):
    """`feed` is None unless a raw feed was looked at in these days."""

    report: Report
    by_fault: dict[str, Bill]
    feed: FeedCosts | None

    @classmethod
    def of(cls, ledger: Ledger, reports: Reports, days: Days, unit: str | None = None) -> "CostReport":
        report = reports.of_days(days, unit)
        with ledger.read() as db:
            looks = totals.LOOKS.within(db, day_number(days.first), day_number(days.last) + 1).looks
        return cls(report, reports.by_fault(days, report.unit), FeedCosts.of(ledger, days) if looks else None)

    def figures(self) -> dict[str, Any]:
        rest = {"by_fault": fault_figures(self.by_fault), "feed": self.feed and self.feed.figures()}
        return self.report.figures() | rest


def fault_figures(bills: dict[str, Bill]) -> dict[str, dict[str, float | None]]:
    return {fault: figures(bill) | {"excess": bill.excess} for fault, bill in bills.items()}
