"""What one process has done since it started. Each call takes a batch, and no label is a user's text."""

import re
import time
from collections import Counter as Tally
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, get_args

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from fleetdx.domain.messages import Diagnosis, Gist, Reason, Verdict

MessageKind = Literal["case", "outcome", "signal", "order"]
KINDS: tuple[MessageKind, ...] = get_args(MessageKind)
LossCause = Literal["retention", "refused"]

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
_REJECT_REASONS = {
    "empty": re.compile(r"the message is empty"),
    "malformed": re.compile(
        r"JSON is malformed|Input data was trunc|Invalid UTF|the message is (not UTF|nested)"
    ),
    "over_limit": re.compile(r".*; the limit is [\d,]+$|Expected `\w+` of length <="),
    "invalid": re.compile(r""),
}


class Metrics:
    """Thread-safe. Every series exists from the start, at zero."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self.registry = registry
        self.kafka_unavailable: Callable[[], bool] | None = None  # None in a process without Kafka
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, namespace="fleetdx", registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(name, text, namespace="fleetdx", registry=registry)

        def histogram(name: str, text: str, *labels: str) -> Histogram:
            return Histogram(name, text, labels, namespace="fleetdx", registry=registry, buckets=_SECONDS)

        self._cases = counter("cases", "Diagnoses stored, by verdict.", "verdict")
        self._escalations = counter("escalations", "Diagnoses that call for a person, by reason.", "reason")
        self._unknown = counter(
            "unknown_reading_cases", "Diagnoses with something that the model cannot use."
        )
        self._outcomes = counter("outcomes", "Outcomes stored.")
        self._signals = counter("signals", "Signals stored.")
        self._late = counter(
            "late_signals", "Signals dated before their asset's last look, replays included."
        )
        self._orders = counter("orders", "Work orders stored, new or corrected.")
        self._replays = counter("replays", "Messages that had been stored before.", "kind")
        self._rejects = counter("rejects", "Messages refused, by reason.", "kind", "reason")
        self._failures = counter("batch_failures", "Batches that could not be stored.", "kind")
        self._lost = counter("lost_messages", "Messages that Kafka removed unread, or refused.", "cause")
        self._batch = histogram(
            "batch_duration_seconds", "Time to decode, diagnose and store a batch.", "kind"
        )
        self._latency = histogram("end_to_end_seconds", "From a batch's oldest message to its answer.")
        self._lag = gauge("consumer_lag_messages", "Messages waiting in this worker's partitions.")
        self._stalled = gauge("worker_stalled", "Whether this worker is stuck, or cut off from Kafka.")
        self._kafka = gauge("kafka_unavailable", "Whether this process is unable to reach Kafka.")
        self._model = gauge("model_version", "The model that this process diagnoses with; 0 is none.")

        for verdict in get_args(Verdict):
            self._cases.labels(verdict)
        for reason in get_args(Reason):
            self._escalations.labels(reason)
        for cause in get_args(LossCause):
            self._lost.labels(cause)
        for kind in KINDS:
            for by_kind in (self._replays, self._failures, self._batch):
                by_kind.labels(kind)
            for reason in _REJECT_REASONS:
                self._rejects.labels(kind, reason)

    @contextmanager
    def batch(self, kind: MessageKind) -> Iterator[None]:
        """Time the batch that the block handles, or count its failure."""
        started = time.perf_counter()
        with self._failures.labels(kind).count_exceptions():
            yield
        self._batch.labels(kind).observe(time.perf_counter() - started)

    def diagnosed(self, diagnoses: Sequence[Gist | Diagnosis]) -> None:
        """New revisions, once they are committed."""
        for verdict, cases in Tally([diagnosis.verdict for diagnosis in diagnoses]).items():
            self._cases.labels(verdict).inc(cases)
        for reason, cases in Tally([d.reason or "audit" for d in diagnoses if d.reason or d.audit]).items():
            self._escalations.labels(reason).inc(cases)
        self._unknown.inc(len([diagnosis for diagnosis in diagnoses if diagnosis.unknown_readings]))

    def escalated(self, reason: Reason, cases: int) -> None:
        """Escalations that no diagnosis names as its `reason` or `audit`, such as `not_fixed`."""
        self._escalations.labels(reason).inc(cases)

    def confirmed(self, outcomes: int) -> None:
        """New outcomes, once they are committed."""
        self._outcomes.inc(outcomes)

    def signalled(self, signals: int, late: int) -> None:
        self._signals.inc(signals)
        self._late.inc(late)

    def ordered(self, orders: int) -> None:
        self._orders.inc(orders)

    def replayed(self, kind: MessageKind, messages: int) -> None:
        self._replays.labels(kind).inc(messages)

    def rejected(self, kind: MessageKind, causes: Iterable[str]) -> None:
        """`causes` are the texts of the `InputError`s."""
        for reason, messages in Tally(map(_reject_reason, causes)).items():
            self._rejects.labels(kind, reason).inc(messages)

    def lost(self, cause: LossCause, messages: int) -> None:
        self._lost.labels(cause).inc(messages)

    def answered(self, seconds: float) -> None:
        """A batch was published or replied to, this long after its oldest message was sent."""
        self._latency.observe(max(seconds, 0.0))  # the producer's clock may be ahead

    def watch_lag(self, messages: Callable[[], float]) -> None:
        """`messages` is asked at each scrape, on another thread, so a stalled worker still reports."""
        self._lag.set_function(messages)

    def watch_stall(self, stalled: Callable[[], bool]) -> None:
        self._stalled.set_function(stalled)

    def watch_kafka(self, unavailable: Callable[[], bool]) -> None:
        self.kafka_unavailable = unavailable
        self._kafka.set_function(unavailable)

    def watch_model(self, version: Callable[[], float]) -> None:
        """`version` is asked at each scrape; 0 is no model."""
        self._model.set_function(version)


def _reject_reason(cause: str) -> str:
    return next(reason for reason, pattern in _REJECT_REASONS.items() if pattern.match(cause))
