"""Delivers records to Kafka for callers on any thread."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from zlib import crc32

from aiokafka import AIOKafkaProducer

from fleetdx.stream.kafka_loop import KafkaLoop
from fleetdx.stream.settings import KafkaSettings
from fleetdx.stream.topics import ensure_topics

KeyedMessage = tuple[bytes, bytes]
"""A key and a value."""


class Producer:
    """An aiokafka producer on an event loop of its own."""

    def __init__(self, loop: KafkaLoop) -> None:
        self._settings = loop.settings
        self._loop = loop

    @classmethod
    @contextmanager
    def open(cls, settings: KafkaSettings) -> Iterator["Producer"]:
        """Connect, and see that the topics exist."""
        with KafkaLoop.open(settings, "kafka-producer") as loop:
            producer = cls(loop)
            loop.wait(ensure_topics(settings))
            loop.wait(producer._start())
            try:
                yield producer
            finally:
                loop.wait(producer._kafka.stop())

    def deliver(self, topic: str, records: Sequence[KeyedMessage]) -> None:
        """Return once every in-sync replica has the records, or raise `UnavailableError`."""
        if records:
            self._loop.wait(self._deliver(topic, records))

    async def _start(self) -> None:
        # Kafka applies its message limit to a whole batch. aiokafka's default, acks=1, loses
        # acknowledged records when a leader fails.
        self._kafka = AIOKafkaProducer(
            **self._settings.client_options(), acks="all", max_batch_size=self._settings.kafka_message_bytes
        )
        await self._kafka.start()

    async def _deliver(self, topic: str, records: Sequence[KeyedMessage]) -> None:
        partitions = len(await self._kafka.partitions_for(topic))
        shares = defaultdict(list)
        for record in records:
            shares[crc32(record[0]) % partitions].append(record)  # aiokafka's murmur2 is slow Python
        await asyncio.gather(*(self._send(topic, partition, share) for partition, share in shares.items()))

    async def _send(self, topic: str, partition: int, records: list[KeyedMessage]) -> None:
        """`send_batch` only queues, and returns the delivery to await. One at a time keeps the order."""
        batch, now = self._kafka.create_batch(), time.time_ns() // 10**6
        for key, value in records:
            while batch.append(key=key, value=value, timestamp=now) is None:
                await (await self._kafka.send_batch(batch, topic, partition=partition))
                batch = self._kafka.create_batch()
        await (await self._kafka.send_batch(batch, topic, partition=partition))
