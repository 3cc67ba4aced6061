"""Step 4 of the pipeline, for the worker and `serve` alike: results and escalations to their topics."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec.structs import asdict

from fleetdx.domain.errors import UnavailableError
from fleetdx.ledger.outbox import Channel, Outbox
from fleetdx.monitoring.metrics import Metrics
from fleetdx.pipeline.results import Result
from fleetdx.runtime.chores import repeating
from fleetdx.runtime.service import Service
from fleetdx.stream import recovery
from fleetdx.stream.producer import KeyedMessage, Producer, RefusedRecord
from fleetdx.stream.rejects import MessageOrigin, RejectedMessage
from fleetdx.stream.settings import KafkaSettings
from fleetdx.stream.throttle import throttled_logs
from fleetdx.stream.topics import Topics

Messages = Sequence[bytes | None]
Whence = Callable[[int], tuple[bytes | None, int, MessageOrigin]]
"""The key, whole size and origin of the message at a position. It is asked only for rejects."""

log = logging.getLogger(__name__)
_OUTBOX_SECONDS = 0.5
_PARCELS = 8  # each holds the escalations of one batch
_FRAMING_BYTES = 2_000  # a batch's header, a record's, and the longest key


class Publisher:
    """Each call returns once Kafka has everything, or raises `UnavailableError`. Threads may share it."""

    def __init__(self, producer: Producer, settings: KafkaSettings, metrics: Metrics) -> None:
        self.topics = Topics.under(settings.topic_prefix)
        self._producer = producer
        self._metrics = metrics
        self._limit = settings.kafka_message_bytes - _FRAMING_BYTES
        self._channels: dict[Channel, str] = {
            "escalations": self.topics.escalations,
            "diagnoses": self.topics.diagnoses,  # those of looks, and of old cases by a new model
            "resolutions": self.topics.resolutions,
        }

    def cases(self, messages: Messages, results: Sequence[Result], whence: Whence | None = None) -> None:
        diagnoses = [
            (result.case_id.encode(), result.json) for result in results if result.case_id and result.json
        ]
        self._deliver(self.topics.diagnoses, diagnoses)
        self.rejects(messages, results, whence)

    def subscribe(self, outbox: Outbox) -> None:
        """From now on the ledger keeps escalations for the topic, whichever process raises them."""
        for channel in self._channels:
            outbox.subscribe(channel)

    def pending(self, outbox: Outbox) -> Iterator[None]:
        """Publish what waits in the ledger, in steps, until nothing does."""
        for channel, topic in self._channels.items():
            while not self._producer.is_cut_off() and (parcels := outbox.take(channel, _PARCELS)):
                self._deliver(
                    topic, [(i.encode(), json) for parcel in parcels for i, json in parcel.messages]
                )
                outbox.delivered(parcels)
                yield
                if len(parcels) < _PARCELS:
                    break

    def rejects(self, messages: Messages, results: Sequence[Result], whence: Whence | None = None) -> None:
        """All that there is to publish of outcomes, signals and orders."""
        rejects = []
        for at in [at for at, result in enumerate(results) if result.error]:
            message = messages[at] or b""
            key, size, origin = whence(at) if whence else (None, len(message), MessageOrigin("http"))
            rejects.append(RejectedMessage(key, message, size, results[at].error or "", origin))
        self._reject(rejects)

    def _deliver(self, topic: str, records: list[KeyedMessage]) -> None:
        """A record that Kafka would refuse for ever must not hold up those behind it."""
        refused = self._producer.deliver(topic, [r for r in records if len(r[1]) <= self._limit])
        refused += [RefusedRecord(r, "too large") for r in records if len(r[1]) > self._limit]
        error = "Kafka cannot take the answer ({}); it is in the ledger, at /v1/cases/{{id}}"
        origin = MessageOrigin(topic)
        self._reject(
            [RejectedMessage(k, v, len(v), error.format(reason), origin) for (k, v), reason in refused]
        )
        for (key, _), reason in refused:
            self._lost(topic, reason, case_id=key.decode())

    def _reject(self, rejects: list[RejectedMessage]) -> None:
        """One that is refused goes again with half as much of its message, and at last with none."""
        limit = self._limit
        while rejects:
            records = [reject.record(limit) for reject in rejects]
            reasons = dict(self._producer.deliver(self.topics.rejects, records))
            refused = [(reject, r) for reject, r in zip(rejects, records, strict=True) if r in reasons]
            rejects = [reject for reject, record in refused if record != reject.record(0)]
            for reject, record in refused:
                if record == reject.record(0):
                    self._lost(
                        self.topics.rejects, reasons[record], error=reject.error, **asdict(reject.origin)
                    )
            limit = min(limit, max((len(record[1]) for _, record in refused), default=0)) // 2

    def _lost(self, topic: str, reason: str, **which: object) -> None:
        log.error("Kafka refused a message", extra={"topic": topic, "reason": reason, **which})
        self._metrics.lost("refused", 1)


@contextmanager
def publishing(service: Service, *, despite_outage: bool = False) -> Iterator[Publisher]:
    """Connect to Kafka, and publish the ledger's pending escalations in the background.

    A ledger that was just restored must hear from Kafka first, outage or not.
    """
    settings = KafkaSettings.load(kafka_url=service.settings.kafka_url)
    despite_outage = despite_outage and not recovery.is_due(service.ledger, "read_back_diagnoses")
    with throttled_logs(), Producer.open(settings, despite_outage=despite_outage) as producer:
        if producer.trouble:
            log.warning("Kafka is out of reach: %s", producer.trouble)
        service.metrics.watch_kafka(producer.is_cut_off)
        recovery.read_back_diagnoses(service.ledger, settings)
        publisher = Publisher(producer, settings, service.metrics)
        publisher.subscribe(service.outbox)
        with repeating("publishing escalations", lambda: publisher.pending(service.outbox), _OUTBOX_SECONDS):
            yield publisher
        with suppress(UnavailableError):  # another process takes them over once their lease ends
            list(publisher.pending(service.outbox))
