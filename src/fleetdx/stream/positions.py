"""Where a worker stands in its partitions: committing that, and noticing when Kafka has moved under it.

One coroutine takes a fetch, has it handled, and only then commits. So at a commit, every position is past
handled messages alone, or past what is never handed over: aborted transactions, and their markers.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import OffsetResetStrategy
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError, KafkaTimeoutError
from aiokafka.protocol.commit import OffsetFetchRequest

from fleetdx.stream.batches import KafkaRecord
from fleetdx.stream.reading import take

PATIENCE_SECONDS = 5.0  # for what can wait until the next time
_IDLE_SECONDS = 1.0  # between two looks at the commits, while no position moves
_log = logging.getLogger(__name__)


class Positions:
    """`expired` is told of each number of messages that retention removed before they were read."""

    def __init__(self, expired: Callable[[int], None]) -> None:
        self.committed: dict[TopicPartition, int] = {}  # of the partitions that it owns now
        self._expired = expired
        self._new: set[TopicPartition] = set()  # those that are read from the start, and have no commit yet
        self._looked_at = 0.0

    async def next_records(self, kafka: AIOKafkaConsumer, seconds: float) -> list[KafkaRecord]:
        records, astray = await take(kafka, seconds)
        if astray:
            async with _if_kafka_answers():  # else they are astray in the next fetch too
                await self._start_from_oldest(kafka, astray)
        return records

    async def commit(self, kafka: AIOKafkaConsumer) -> None:
        """Commit each position that has moved. If that fails, a later call makes up for it."""
        reached = _reached(kafka)
        if not reached or (reached == self.committed and time.monotonic() < self._looked_at + _IDLE_SECONDS):
            return
        async with _if_kafka_answers():
            commits = await _commits(kafka, reached)
            self._looked_at, reached = time.monotonic(), _reached(kafka)
            known = reached.keys() & commits.keys()
            if vanished := {partition for partition in known if commits[partition] < 0} - self._new:
                self._read_anew(kafka, vanished)
            reached = {partition: reached[partition] for partition in known - vanished}
            if moved := {partition: at for partition, at in reached.items() if at != commits[partition]}:
                await kafka.commit(moved)
            self._new -= reached.keys()
            self.committed = reached

    async def _start_from_oldest(
        self, kafka: AIOKafkaConsumer, astray: Mapping[TopicPartition, int | None]
    ) -> None:
        assignment = kafka._subscription.subscription.assignment
        oldest = await kafka.beginning_offsets(list(astray.keys() & assignment.tps))
        for partition, start in oldest.items() if assignment.active else ():
            kafka.seek(partition, start)
            where = {"topic": partition.topic, "partition": partition.partition, "oldest": start}
            if (position := astray[partition]) is None:
                self._new.add(partition)
                if start:
                    _log.warning("the group has no commit, and earlier messages are gone", extra=where)
            elif position < start:
                lost = {"first": position, "messages": start - position}
                _log.error("Kafka removed messages before they were read", extra=where | lost)
                self._expired(start - position)
            else:
                _log.warning("the partition ends before offset %d, so it is read anew", position, extra=where)

    def _read_anew(self, kafka: AIOKafkaConsumer, partitions: set[TopicPartition]) -> None:
        """Kafka deletes a topic's commits with it. Nothing else shows a new one that is already as long."""
        topics = ", ".join(sorted({partition.topic for partition in partitions}))
        _log.warning("the group's commits are gone, so the topic is read anew", extra={"topic": topics})
        kafka._fetcher.request_offset_reset(partitions, OffsetResetStrategy.EARLIEST)
        self._new |= partitions


async def unread(kafka: AIOKafkaConsumer) -> int | None:
    """How many offsets are still to be taken. Those of an open transaction do not count yet."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            ends = await kafka.end_offsets(list(kafka.assignment()))
            return sum([max(0, end - await kafka.position(partition)) for partition, end in ends.items()])
    except (KafkaError, TimeoutError):
        return None  # the partitions have just moved, or the broker is away


def _reached(kafka: AIOKafkaConsumer) -> dict[TopicPartition, int]:
    if not kafka.assignment():
        return {}
    consumed = kafka._subscription.subscription.assignment.all_consumed_offsets()
    return {partition: position.offset for partition, position in consumed.items()}


async def _commits(kafka: AIOKafkaConsumer, wanted: Collection[TopicPartition]) -> dict[TopicPartition, int]:
    """-1 is no commit. aiokafka's own call would also say that when the group's coordinator has moved."""
    topics: dict[str, list[int]] = {}
    for topic, number in wanted:
        topics.setdefault(topic, []).append(number)
    answer = await kafka._coordinator._send_req(OffsetFetchRequest(kafka._group_id, list(topics.items())))
    return {
        TopicPartition(topic, number): offset
        for topic, partitions in answer.topics
        for number, offset, _, error in partitions
        if not error
    }


@asynccontextmanager
async def _if_kafka_answers() -> AsyncIterator[None]:
    """Gives up the block if the broker is away, or the partitions have just moved."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            yield
    except (TimeoutError, KafkaTimeoutError, CommitFailedError, IllegalStateError):
        pass
    except KafkaError as error:
        if not error.retriable:
            raise
