"""Taking one fetch from a consumer, bounded in messages and in the bytes that they unpack to."""

from asyncio import CancelledError
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError

from fleetdx.stream.batches import KafkaRecord, unpack_gradually
from fleetdx.stream.settings import KafkaSettings

FETCH_MESSAGES = 5_000
_SIGNAL_WEIGHT = 0.2  # of a message: a signal is so little work that the cost of a fetch itself would show
FETCH_BYTES = 16 * 1024 * 1024
_STEP = 32  # aiokafka counts only messages, so the bytes are added up after each few


class Fetch(NamedTuple):
    """`astray` has the partitions that cannot be read from their position, which is None without a commit."""

    records: list[KafkaRecord]
    astray: dict[TopicPartition, int | None]


async def take(kafka: AIOKafkaConsumer, seconds: float) -> Fetch:
    """What has arrived, or else what arrives first within `seconds`."""
    fetch, size, weight = Fetch([], {}), 0, 0.0
    while size < FETCH_BYTES and (room := int(FETCH_MESSAGES - weight)) > 0:
        try:
            found = await kafka.getmany(timeout_ms=1000 * seconds, max_records=min(_STEP, room))
        except OffsetOutOfRangeError as error:
            fetch.astray.update(error.args[0])
        except NoOffsetForPartitionError as error:
            fetch.astray[error.args[0]] = None
        else:
            if not found:
                break
            for partition, records in found.items():
                weight += len(records) * (_SIGNAL_WEIGHT if partition.topic.endswith(".signals") else 1)
                fetch.records.extend(records)
                size += sum([record.size + len(record.key or b"") for record in records])
        seconds = 0
    return fetch


@asynccontextmanager
async def reader(settings: KafkaSettings, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer of the partitions that it is then assigned. It joins no group."""
    unpack_gradually()
    kafka = AIOKafkaConsumer(
        **settings.client_options(),
        **options,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        fetch_max_wait_ms=10,
        isolation_level="read_committed",
    )
    try:
        await kafka.start()
        yield kafka
    finally:
        with suppress(CancelledError):  # aiokafka lets its own cancellation out
            await kafka.stop()
