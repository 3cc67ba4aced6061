"""Delivers records to Kafka for callers on any thread."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from zlib import crc32

import uvloop
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from fleetdx.domain.errors import UnavailableError
from fleetdx.stream.settings import KafkaSettings
from fleetdx.stream.topics import ensure_topics

KeyedMessage = tuple[bytes, bytes]
"""A key and a value."""

_Answer = TypeVar("_Answer")


class Producer:
    """An aiokafka producer on an event loop of its own."""

    def __init__(self, settings: KafkaSettings, loop: asyncio.AbstractEventLoop) -> None:
        self._settings = settings
        self._loop = loop

    @classmethod
    @contextmanager
    def open(cls, settings: KafkaSettings) -> Iterator["Producer"]:
        """Connect, and see that the topics exist."""
        with _loop_in_thread() as loop:
            producer = cls(settings, loop)
            producer._wait(ensure_topics(settings))
            producer._wait(producer._start())
            try:
                yield producer
            finally:
                producer._wait(producer._kafka.stop())

    def deliver(self, topic: str, records: Sequence[KeyedMessage]) -> None:
        """Return once every in-sync replica has the records, or raise `UnavailableError`."""
        if records:
            self._wait(self._deliver(topic, records))

    def _wait(self, work: Coroutine[Any, Any, _Answer]) -> _Answer:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except KafkaError as error:
            raise UnavailableError(f"Kafka at {', '.join(self._settings.brokers())}: {error}") from None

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


@contextmanager
def _loop_in_thread() -> Iterator[asyncio.AbstractEventLoop]:
    loop = uvloop.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="kafka-producer", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
