"""Bringing a restored ledger up to where Kafka is, before anything is diagnosed.

The ledger learns which diagnoses went out after its backup, so that no revision gets two verdicts. Then the
group goes back to where the backup stood, so that the messages since are read again.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CommitFailedError, TopicAuthorizationFailedError

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Diagnosis
from fleetdx.ledger import Ledger, backup
from fleetdx.ledger.backup import PublishedDiagnosis, RecoveryTask
from fleetdx.ledger.totals import DAY
from fleetdx.stream.batches import KafkaRecord
from fleetdx.stream.kafka_loop import KafkaLoop
from fleetdx.stream.reading import reader, take
from fleetdx.stream.settings import KafkaSettings, WorkerSettings
from fleetdx.stream.topics import Topics

log = logging.getLogger(__name__)
_DIAGNOSES = msgspec.json.Decoder(Diagnosis)
_CLOCKS_APART = DAY  # at most, among the machines that stored and published


def is_due(ledger: Ledger, task: RecoveryTask) -> bool:
    return _since(ledger, task) is not None


def read_back_diagnoses(ledger: Ledger, settings: KafkaSettings) -> None:
    """It is safe for several processes to do this at once."""
    if (since := _since(ledger, "read_back_diagnoses")) is not None:
        with KafkaLoop.open(settings, "kafka-recovery") as loop:
            found = loop.wait(_read_back(ledger, settings, max(0, since - _CLOCKS_APART)))
        ledger.transact(partial(backup.finish_task, task="read_back_diagnoses"))
        log.info("read back what was published after the backup", extra={"diagnoses": found})


def rewind_group(ledger: Ledger, settings: WorkerSettings) -> None:
    """Raises `UnavailableError` while the group has members, unless one of them has done this."""
    if is_due(ledger, "rewind_group"):
        with ledger.read() as db:
            noted = backup.noted_positions(db)
        with KafkaLoop.open(settings, "kafka-recovery") as loop:
            offsets = loop.wait(_rewind(settings, noted))
        ledger.transact(partial(backup.finish_task, task="rewind_group"))
        log.info("took the group back to the backup", extra={"group": settings.group, "messages": offsets})


def _since(ledger: Ledger, task: RecoveryTask) -> float | None:
    with ledger.read() as db:
        return backup.pending_tasks(db).get(task)


async def _read_back(ledger: Ledger, settings: KafkaSettings, since: float) -> int:
    topic, found = Topics.under(settings.topic_prefix).diagnoses, 0
    async with reader(settings) as kafka:
        partitions = await _assign(kafka, topic)
        try:
            starts = await kafka.offsets_for_times(dict.fromkeys(partitions, int(1000 * since)))
            ends = {partition: None for partition, start in starts.items() if start}
            for partition in ends:
                kafka.seek(partition, starts[partition].offset)
            kafka.pause(*(partitions - ends.keys()))
            while ends:
                published = _published((await take(kafka, 0.1)).records)
                keep = partial(backup.keep_forgotten, published=published)
                found += await asyncio.to_thread(ledger.transact, keep)
                ends = {p: kafka.last_stable_offset(p) if end is None else end for p, end in ends.items()}
                ends = {p: end for p, end in ends.items() if end is None or await kafka.position(p) < end}
        except TopicAuthorizationFailedError:
            raise InputError(f"the ledger was restored, so Kafka's login needs Read on {topic}") from None
    return found


def _published(records: list[KafkaRecord]) -> list[PublishedDiagnosis]:
    published = []
    for record in records:
        with suppress(ValueError):  # somebody else's message
            diagnosis = _DIAGNOSES.decode(message := record.value or b"")
            published.append((diagnosis.case_id, diagnosis.revision, message))
    return published


async def _rewind(settings: WorkerSettings, noted: Mapping[tuple[str, int], int]) -> int:
    """A commit that is behind the backup's position is of a topic made since, so that is read whole."""
    async with reader(settings, group_id=settings.group) as kafka:
        partitions = await _assign(kafka, *Topics.under(settings.topic_prefix).inputs)
        kafka.pause(*partitions)
        oldest = await kafka.beginning_offsets(list(partitions))
        commits = {p: commit for p in partitions if (commit := await kafka.committed(p))}
        back = {
            p: noted[p] if noted.get(p, commit + 1) <= commit else oldest[p] for p, commit in commits.items()
        }
        try:
            if back:
                await kafka.commit(back)
        except CommitFailedError:
            raise CommitFailedError(
                f"the ledger was restored, but the group {settings.group} still has workers; stop them"
            ) from None
        return sum(max(0, commit - back[partition]) for partition, commit in commits.items())


async def _assign(kafka: AIOKafkaConsumer, *topics: str) -> set[TopicPartition]:
    cluster = await kafka._client.fetch_all_metadata()
    partitions = {
        TopicPartition(t, number) for t in topics for number in cluster.partitions_for_topic(t) or ()
    }
    kafka.assign(partitions)
    return partitions
