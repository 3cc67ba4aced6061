"""The ledger's figures as metrics, read at each scrape, so that they survive restarts and corrections.

They are gauges, since a correction can lower them. Every replica of `serve` reports the same values:
queries take their `max`, never their `sum`.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fleetdx.accounting.estimate import Estimate
from fleetdx.accounting.report import Report, Reports
from fleetdx.domain.costs import Bill, Costs
from fleetdx.domain.errors import UnavailableError
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.escalations.queue import Queue
from fleetdx.ledger import Ledger, jobs
from fleetdx.ledger.models import Models
from fleetdx.ledger.outbox import Channel, Outbox
from fleetdx.ledger.rebuilds import Decision, Rebuilds
from fleetdx.monitoring.drift import DriftWatch
from fleetdx.rebuilds.rebuild import is_due

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 3  # for the ledger, at a scrape; Prometheus gives up after 10
NAMED_FAULTS = 20
OTHER = "other"
_NAMED_READINGS = 5
_NOTABLE_DRIFT = 0.1  # under this, which readings lead is chance, and naming them would churn the series


class LedgerCollector(Collector):
    def __init__(
        self,
        ledger: Ledger,
        costs: Costs,
        reports: Reports,
        queue: Queue,
        outbox: Outbox,
        diagnoser: Callable[[], Diagnoser | None],
        clock: Callable[[], float],
    ) -> None:
        self._ledger, self._prices, self._reports, self._escalations = ledger, costs, reports, queue
        self._outbox, self._diagnoser, self._clock = outbox, diagnoser, clock
        self._drift = DriftWatch(ledger, diagnoser, clock)
        self._scraping = threading.Lock()
        self._reader: threading.Thread | None = None
        self._answered = False  # whether the ledger has answered the latest reader
        self._figures: list[Metric] = []

    def collect(self) -> list[Metric]:
        """A ledger that is slow leaves its last figures, and one that is silent counts as down."""
        with self._scraping:
            if not (self._reader and self._reader.is_alive()):
                self._answered = False
                self._reader = threading.Thread(target=self._read, name="ledger metrics", daemon=True)
                self._reader.start()
            reader = self._reader
        reader.join(PATIENCE_SECONDS)
        is_up = self._answered
        text = "Whether this scrape could read the ledger."
        return [gauge("ledger_up", text, is_up), *(self._figures if is_up else [])]

    def _read(self) -> None:
        try:
            figures = list(self._jobs())
            self._answered = True
            figures += [*self._costs(), *self._faults(), *self._queue(), *self._rebuilds(), *self._drifts()]
            self._figures = figures
        except Exception as error:  # nobody else would hear of it on this thread
            self._answered = False
            unforeseen = not isinstance(error, UnavailableError)
            log.warning("metrics are served without the ledger's figures: %s", error, exc_info=unforeseen)

    def _jobs(self) -> Iterator[Metric]:
        with self._ledger.read() as db:
            idle = max((job.idle_seconds for job in jobs.unfinished(db)), default=0)
        yield gauge("job_idle_seconds", "How long an unfinished import or rename has stood still.", idle)

    def _costs(self) -> Iterator[Metric]:
        report = self._reports.overall()
        yield from _confirmed(report)
        yield gauges("prices_info", "The unit of every cost.", "unit", {report.unit: 1})
        periods = {"all": report}
        for week in self._reports.periods(days=7, count=1, unit=report.unit):
            periods["week"] = week.report
        yield from _estimates(
            {name: period.estimated for name, period in periods.items() if period.estimated}
        )

    def _faults(self) -> Iterator[Metric]:
        bills = self._reports.by_fault()
        if diagnoser := self._diagnoser():
            bills |= {fault: Bill() for fault in diagnoser.model.faults if fault not in bills}
        capped = dict(
            islice(((fault, bill) for fault, bill in bills.items() if fault != OTHER), NAMED_FAULTS)
        )
        capped[OTHER] = sum((bill for fault, bill in bills.items() if fault not in capped), Bill())
        for name, text, measure in (
            ("fault_cost", "Cost by fault.", "cost"),
            ("fault_excess_cost", "Cost over perfect, by fault.", "excess"),
            ("fault_false_positives", "Needless repairs, by fault.", "false_positives"),
            ("fault_false_negatives", "Faults left in service, by fault.", "false_negatives"),
        ):
            yield gauges(
                name, text, "fault", {fault: getattr(bill, measure) for fault, bill in capped.items()}
            )

    def _queue(self) -> Iterator[Metric]:
        queue, waiting = self._escalations.summary(), self._outbox.waiting()
        age = max(0.0, self._clock() - queue.oldest.timestamp()) if queue.oldest else 0.0
        parcels = {channel: waiting.get(channel, 0) for channel in get_args(Channel)}
        yield gauges("open_escalations", "Escalations in the queue.", "reason", dict(queue.by_reason.items()))
        yield gauge("oldest_escalation_age_seconds", "How long the oldest one has been open.", age)
        yield gauges("outbox_parcels", "Webhook calls and batches that await delivery.", "channel", parcels)
        stuck = dict.fromkeys(parcels, False) | dict.fromkeys(self._outbox.stuck(), True)
        yield gauges("outbox_stuck", "Whether deliveries fail, or nobody makes them.", "channel", stuck)

    def _rebuilds(self) -> Iterator[Metric]:
        ledger = self._ledger
        serving, summary = Models(ledger).in_service(), Rebuilds(ledger).summary()
        yield gauge("model_in_service", "The version that the ledger names; 0 is none.", serving.version or 0)
        yield gauge("model_pinned", "Whether that model is pinned.", serving.pinned)
        decided = CounterMetricFamily("fleetdx_rebuilds", "Rebuilds, by decision.", labels=["decision"])
        for decision in get_args(Decision):
            decided.add_metric([decision], summary.counts.get(decision, 0))
        yield decided
        times = {decision: time.timestamp() for decision, time in summary.last_at.items()}
        last = max(times, key=times.__getitem__, default=None)
        is_last = {decision: decision == last for decision in get_args(Decision)}
        yield gauges("rebuild_last_decision", "1 for the last rebuild's decision.", "decision", is_last)
        success = max((time for decision, time in times.items() if decision != "failed"), default=0)
        yield gauge("rebuild_last_success_timestamp_seconds", "When one last reached a decision.", success)
        due = is_due(ledger, self._prices)
        yield gauge("rebuild_due", "Whether there are outcomes that no rebuild has read.", due)

    def _drifts(self) -> Iterator[Metric]:
        drift = self._drift.current()
        yield gauge(
            "drift_cases", "Cases in the shorter of the two runs compared; 0 if too few.", drift.cases
        )
        yield gauge("fault_mix_drift", "Stability index of the mix of faults.", drift.fault_mix)
        text = "Stability indices of the readings that have moved most."
        readings = GaugeMetricFamily("fleetdx_reading_drift", text, labels=["rank", "reading"])
        padded = [*drift.readings.items(), *[("", 0.0)] * _NAMED_READINGS]
        for rank, (name, index) in enumerate(padded[:_NAMED_READINGS], 1):
            readings.add_metric([str(rank), name if index >= _NOTABLE_DRIFT else ""], index)
        yield readings


def _confirmed(report: Report) -> Iterator[Metric]:
    bill = report.bill
    yield gauges("diagnosed_cases", "Cases, by latest verdict.", "verdict", dict(report.verdicts.items()))
    yield gauge("confirmed_cases", "Diagnosed cases with an outcome; the costs are theirs.", bill.cases)
    yield gauge("confirmed_ratio", "The share of diagnosed cases confirmed.", report.share_confirmed or 0)
    yield gauge("cost", "What the confirmed cases cost.", bill.cost)
    yield gauge("cost_perfect", "What they would have cost with a perfect diagnoser.", bill.cost_perfect)
    yield gauge("cost_human", "What they would have cost with a person on each.", bill.cost_human)
    yield gauge("savings", "What they saved against a person on each.", bill.savings)
    yield gauge("cost_nothing", "What they would have cost had every fault been left.", bill.cost_nothing)
    parts = {part: getattr(bill, part) for part in ("wasted_repairs", "misses", "human_diagnoses")}
    yield gauges("excess_cost", "Their cost over perfect, by part.", "part", parts)
    yield gauge("expected_excess_cost", "The excess that their diagnoses expected.", report.expected_cost)
    yield gauge("audit_cost", "What audits cost, on top of that.", report.audit_cost)


def _estimates(by_period: Mapping[str, Estimate]) -> Iterator[Metric]:
    """A period with too few outcomes has no series, rather than a figure that nobody should believe."""
    for measure in ("cost", "cost_perfect", "cost_human", "cost_nothing", "savings", "cost_share"):
        text = f"The whole fleet's estimated {measure}; `low` to `high` is a 95% interval."
        family = GaugeMetricFamily(f"fleetdx_estimated_{measure}", text, labels=["period", "bound"])
        for period, estimate in by_period.items():
            for bound, suffix in (("low", "_low"), ("best", ""), ("high", "_high")):
                if (value := getattr(estimate, measure + suffix, None)) is not None:
                    family.add_metric([period, bound], value)
        yield family


def gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"fleetdx_{name}", text, value)


def gauges(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"fleetdx_{name}", text, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family
