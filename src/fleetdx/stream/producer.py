"""Delivers records to Kafka for callers on any thread, and keeps in touch with it meanwhile."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from aiokafka import AIOKafkaProducer, errors
from aiokafka.producer.message_accumulator import BatchBuilder

from fleetdx.domain.errors import FleetdxError, InputError, UnavailableError
from fleetdx.stream.connection import cause_of
from fleetdx.stream.kafka_loop import KafkaLoop
from fleetdx.stream.settings import METADATA_SECONDS, KafkaSettings
from fleetdx.stream.topics import Topics, ensure_topics

KeyedMessage = tuple[bytes, bytes]
"""A key and a value."""

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 5  # for a broker at start where one can be done without, and for the goodbye


class InvalidRecordError(errors.BrokerResponseError):  # type: ignore[misc]
    """aiokafka lacks this code, and would take it for the broker's own failure."""

    errno, message, description = 87, "INVALID_RECORD", "The record failed the broker's validation."


errors.kafka_errors[InvalidRecordError.errno] = InvalidRecordError
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
_REFUSALS = (*_TOO_LARGE, InvalidRecordError, errors.CorruptRecordException, errors.PolicyViolationError)


class RefusedRecord(NamedTuple):
    """A record that its topic will never take, and Kafka's name for the reason."""

    record: KeyedMessage
    reason: str


class Producer:
    """An aiokafka producer on an event loop of its own. `trouble` is why Kafka is out of reach, if it is."""

    def __init__(self, loop: KafkaLoop) -> None:
        self.trouble: FleetdxError | None = None
        self._settings = loop.settings
        self._loop = loop
        self._kafka: AIOKafkaProducer = None
        self._tried = asyncio.Event()
        self._batch_bytes = defaultdict[str, int](lambda: loop.settings.kafka_message_bytes)  # by topic

    @classmethod
    @contextmanager
    def open(cls, settings: KafkaSettings, *, despite_outage: bool = False) -> Iterator["Producer"]:
        """Connect, and see that the topics exist. With `despite_outage`, that may happen later."""
        settings.client_options()  # bad settings are no outage
        with KafkaLoop.open(settings, "kafka-producer") as loop:
            producer = cls(loop)
            try:
                loop.wait(producer._start(_PATIENCE_SECONDS if despite_outage else None))
                if producer.trouble and (isinstance(producer.trouble, InputError) or not despite_outage):
                    raise producer.trouble
                yield producer
            finally:
                loop.wait(producer._stop())

    def is_cut_off(self) -> bool:
        return self.trouble is not None or self._kafka is None

    def deliver(self, topic: str, records: Sequence[KeyedMessage]) -> list[RefusedRecord]:
        """Return once every in-sync replica has all but the refused records, or raise `UnavailableError`."""
        return self._loop.wait(self._deliver(topic, records)) if records else []

    async def _start(self, seconds: float | None) -> None:
        self._watching = asyncio.create_task(self._watch())
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tried.wait(), seconds)

    async def _stop(self) -> None:
        self._watching.cancel()
        await asyncio.wait([self._watching])
        if self._kafka:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._kafka.stop(), _PATIENCE_SECONDS)

    async def _watch(self) -> None:
        """Asking for the metadata shows an outage while nothing is sent, and finds added partitions."""
        while True:
            before, self.trouble = self.trouble, await self._get_in_touch()
            if self._tried.is_set() and self.trouble and str(self.trouble) != str(before):
                log.warning("Kafka is out of reach: %s", self.trouble)
            elif before and not self.trouble:
                log.info("Kafka is in reach again")
            self._tried.set()
            await asyncio.sleep(METADATA_SECONDS / 2 if self.trouble else METADATA_SECONDS)

    async def _get_in_touch(self) -> FleetdxError | None:
        try:
            if self._kafka is None:
                await ensure_topics(self._settings)
                self._kafka = await self._connect()
            if not await self._kafka.client.force_metadata_update():
                raise errors.KafkaConnectionError("no broker answers at the address that it advertises")
        except InputError as error:
            return error
        except Exception as error:  # if the watch ended, so would all publishing
            return await cause_of(error, self._settings)
        return None

    async def _connect(self) -> AIOKafkaProducer:
        # aiokafka's default, acks=1, loses acknowledged records when a leader fails.
        kafka = AIOKafkaProducer(**self._settings.client_options(), acks="all")
        try:
            await kafka.start()
        except BaseException:
            await kafka.stop()
            raise
        kafka.client.set_topics(Topics.under(self._settings.topic_prefix).outputs)
        return kafka

    async def _deliver(self, topic: str, records: Sequence[KeyedMessage]) -> list[RefusedRecord]:
        await self._tried.wait()
        if self.trouble:
            raise UnavailableError(str(self.trouble))
        partitions = len(await self._kafka.partitions_for(topic))
        shares = defaultdict(list)
        for record in records:
            shares[crc32(record[0]) % partitions].append(record)  # aiokafka's murmur2 is slow Python
        sending = (self._send(topic, partition, share) for partition, share in shares.items())
        return [one for refused in await asyncio.gather(*sending) for one in refused]

    async def _send(self, topic: str, partition: int, records: list[KeyedMessage]) -> list[RefusedRecord]:
        """One batch at a time keeps the order. Kafka refuses a batch as a whole, so that one is halved."""
        refused, start = [], 0
        while start < len(records):
            batch = self._batch(topic, records, start)
            some = records[start : (start := start + batch.record_count())]
            try:
                await self._send_batch(batch, topic, partition)
            except _REFUSALS as error:
                if len(some) == 1:
                    refused.append(RefusedRecord(some[0], error.message))
                    continue
                if isinstance(error, _TOO_LARGE):
                    self._batch_bytes[topic] = min(self._batch_bytes[topic], batch.size() // 2)
                for half in some[: len(some) // 2], some[len(some) // 2 :]:
                    refused += await self._send(topic, partition, half)
        return refused

    def _batch(self, topic: str, records: list[KeyedMessage], start: int) -> BatchBuilder:
        """As many as fit from `start` on, and at least one."""
        batch, now = BatchBuilder(self._batch_bytes[topic], 0), time.time_ns() // 10**6
        for key, value in islice(records, start, None):
            if batch.append(key=key, value=value, timestamp=now) is None:
                break
        return batch

    async def _send_batch(self, batch: BatchBuilder, topic: str, partition: int) -> None:
        """aiokafka's `send_batch` only queues, and returns the delivery to await."""
        if partition not in await self._kafka.partitions_for(topic):  # the topic was made anew, with fewer
            raise errors.UnknownTopicOrPartitionError(topic)
        await (await self._kafka.send_batch(batch, topic, partition=partition))
