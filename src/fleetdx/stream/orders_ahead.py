"""The orders that were sent before some signals, whichever worker their partitions belong to.

A look must know of the orders that opened before it. Their partition may be another worker's, or a dead
one's, so each worker reads what the group has not committed before it takes signals. An order stored twice is
stored once, and only its partition's owner commits it or rejects it.
"""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from fleetdx.domain.errors import UnavailableError
from fleetdx.stream.kafka_loop import KafkaLoop
from fleetdx.stream.reading import reader, take
from fleetdx.stream.settings import WorkerSettings

_PATIENCE_SECONDS = 10


class OrdersAhead:
    def __init__(self, loop: KafkaLoop, topic: str, group: str) -> None:
        self._loop, self._topic, self._group = loop, topic, group
        self._read_to: dict[TopicPartition, int] = {}
        self._last_ends: dict[TopicPartition, int] = {}
        self._clients = AsyncExitStack()

    @classmethod
    @contextmanager
    def open(cls, settings: WorkerSettings, topic: str) -> Iterator["OrdersAhead"]:
        with KafkaLoop.open(settings, "kafka-orders") as loop:
            ahead = cls(loop, topic, settings.group)
            loop.wait(ahead._start())
            try:
                yield ahead
            finally:
                with suppress(UnavailableError):
                    loop.wait(ahead._stop())

    def ends(self) -> dict[TopicPartition, int]:
        """Where each partition ends now."""
        return self._loop.wait(asyncio.wait_for(self._ends(), _PATIENCE_SECONDS))

    def next_before(self, ends: dict[TopicPartition, int]) -> list[bytes | None] | None:
        """Some more messages, or None once it has reached `ends`."""
        behind = {partition: end for partition, end in ends.items() if self._read_to.get(partition, 0) < end}
        return self._loop.wait(asyncio.wait_for(self._read(behind), _PATIENCE_SECONDS)) if behind else None

    async def _start(self) -> None:
        self._admin = AIOKafkaAdminClient(**self._loop.settings.client_options())
        self._clients.push_async_callback(self._admin.close)
        await self._admin.start()
        self._kafka = await self._clients.enter_async_context(reader(self._loop.settings))

    async def _stop(self) -> None:
        await asyncio.wait_for(self._clients.aclose(), _PATIENCE_SECONDS / 2)

    async def _ends(self) -> dict[TopicPartition, int]:
        (topic,) = await self._admin.describe_topics([self._topic])
        partitions = {TopicPartition(self._topic, one["partition"]) for one in topic["partitions"]}
        if partitions != self._kafka.assignment():
            self._kafka.assign(partitions)
            self._kafka.pause(*partitions)
        ends: dict[TopicPartition, int] = await self._kafka.end_offsets(list(partitions))
        if any(ends.get(partition, -1) < end for partition, end in self._last_ends.items()):
            self._read_to.clear()  # the topic was made anew
        self._last_ends = ends
        return ends

    async def _read(self, ends: dict[TopicPartition, int]) -> list[bytes | None]:
        commits = await self._admin.list_consumer_group_offsets(self._group, partitions=list(ends))
        for partition, commit in commits.items():
            self._read_to[partition] = max(self._read_to.get(partition, 0), commit.offset)
        behind = [
            partition for partition, end in ends.items() if self._read_to.setdefault(partition, 0) < end
        ]
        if not behind:
            return []
        for partition in behind:
            self._kafka.seek(partition, self._read_to[partition])
        self._kafka.resume(*behind)
        try:
            fetched = await take(self._kafka, seconds=0.2)
            self._read_to |= {partition: await self._kafka.position(partition) for partition in behind}
        finally:
            self._kafka.pause(*behind)
        return [record.value for record in fetched.records if not record.refusal]
