"""Step 4 of the pipeline, for the worker and `serve` alike: results and escalations to their topics."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from fleetdx.domain.errors import UnavailableError
from fleetdx.ledger.outbox import Channel, Outbox
from fleetdx.pipeline.results import Result
from fleetdx.runtime.chores import repeating
from fleetdx.runtime.service import Service
from fleetdx.stream.producer import KeyedMessage, Producer
from fleetdx.stream.rejects import MessageOrigin, reject
from fleetdx.stream.settings import KafkaSettings
from fleetdx.stream.throttle import throttled_logs
from fleetdx.stream.topics import Topics

Messages = Sequence[bytes | None]
Whence = Callable[[int], tuple[bytes | None, MessageOrigin]]
"""The key and origin of the message at a position. It is asked only for rejects."""

_OUTBOX_SECONDS = 0.5
_PARCELS = 8  # each holds the escalations of one batch
_FRAMING_BYTES = 2_000  # a batch's header, a record's, and the longest key


def _posted(_: int) -> tuple[None, MessageOrigin]:
    return None, MessageOrigin("http")


class Publisher:
    """Each call returns once Kafka has everything, or raises `UnavailableError`. Threads may share it."""

    def __init__(self, producer: Producer, settings: KafkaSettings) -> None:
        self.topics = Topics.under(settings.topic_prefix)
        self._producer = producer
        self._limit = settings.kafka_message_bytes - _FRAMING_BYTES
        self._channels: dict[Channel, str] = {
            "escalations": self.topics.escalations,
            "diagnoses": self.topics.diagnoses,  # those of looks, and of old cases by a new model
        }

    def cases(self, messages: Messages, results: Sequence[Result], whence: Whence = _posted) -> None:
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
            while parcels := outbox.take(channel, _PARCELS):
                self._deliver(
                    topic, [(i.encode(), json) for parcel in parcels for i, json in parcel.messages]
                )
                outbox.delivered(parcels)
                yield
                if len(parcels) < _PARCELS:
                    break

    def rejects(self, messages: Messages, results: Sequence[Result], whence: Whence = _posted) -> None:
        """All that there is to publish of outcomes, signals and orders."""
        rejects = []
        for at in [at for at, result in enumerate(results) if result.error]:
            key, origin = whence(at)
            rejects.append(reject(key, messages[at], results[at].error or "", origin, self._limit))
        self._producer.deliver(self.topics.rejects, rejects)

    def _deliver(self, topic: str, records: list[KeyedMessage]) -> None:
        """A record that Kafka would refuse for ever must not hold up those behind it."""
        self._producer.deliver(topic, [record for record in records if len(record[1]) <= self._limit])
        error = "the answer is too large for Kafka; it is in the ledger, at /v1/cases/{id}"
        too_large = [
            reject(k, v, error, MessageOrigin(topic), self._limit) for k, v in records if len(v) > self._limit
        ]
        self._producer.deliver(self.topics.rejects, too_large)


@contextmanager
def publishing(service: Service) -> Iterator[Publisher]:
    """Connect to Kafka, and publish the ledger's pending escalations in the background."""
    settings = KafkaSettings.load(kafka_url=service.settings.kafka_url)
    with throttled_logs(), Producer.open(settings) as producer:
        publisher = Publisher(producer, settings)
        publisher.subscribe(service.outbox)
        with repeating("publishing escalations", lambda: publisher.pending(service.outbox), _OUTBOX_SECONDS):
            yield publisher
        with suppress(UnavailableError):  # another process takes them over once their lease ends
            list(publisher.pending(service.outbox))
