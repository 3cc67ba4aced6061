"""A plain Kafka client for tests and benchmarks. It shares no code with fleetdx."""

import asyncio
import json
import zlib
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

TOPICS = ("cases", "outcomes", "signals", "orders", "diagnoses", "escalations", "resolutions", "rejects")


def keyed(message):
    """The key and value of a message, given as a dict, as raw bytes, or already as the pair."""
    if isinstance(message, dict):
        return str(message["case_id"]).encode(), json.dumps(message).encode()
    return message if isinstance(message, tuple) else (b"", message)


class Kafka:
    """The topics under one prefix, by their short names: `kafka.send("cases", messages)`."""

    def __init__(self, url, prefix, **options):
        self.url, self.prefix = url, prefix
        self._options = {"bootstrap_servers": url.removeprefix("kafka://"), **options}

    def create(self, partitions):
        topics = [NewTopic(f"{self.prefix}.{name}", partitions, 1) for name in TOPICS]
        self._with_admin(lambda admin: admin.create_topics(topics))

    def partitions(self):
        """How many partitions each topic has."""

        return {
            topic["topic"].removeprefix(f"{self.prefix}."): len(topic["partitions"])
            for topic in self._with_admin(lambda admin: admin.describe_topics())
            if topic["topic"].startswith(f"{self.prefix}.")
        }

    def send(self, name, messages, **options):
        """Deliver the messages. Those with one key stay in order."""
        asyncio.run(self._send(f"{self.prefix}.{name}", map(keyed, messages), options))

    def scan(self, name, visit):
        """Call `visit` with each record that the topic holds now."""
        asyncio.run(self._scan(self._partitions_of(name), visit))

    def read(self, name):
        """The JSON messages that the topic holds now."""
        messages = []
        self.scan(name, lambda record: messages.append(json.loads(record.value)))
        return messages

    def lag(self, group=None):
        """How many messages the group has not committed."""
        done = self.committed(group)
        return sum(asyncio.run(self._ends(self._partitions_of(*TOPICS[:4]))).values()) - done

    def committed(self, group=None):
        partitions = self._partitions_of(*TOPICS[:4])
        commits = self._with_admin(
            lambda admin: admin.list_consumer_group_offsets(group or self.prefix, partitions=partitions)
        )
        return sum(max(0, commit.offset) for commit in commits.values())

    def members(self):
        """How many members the group has, or None while it rebalances."""
        (answer,) = self._with_admin(lambda admin: admin.describe_consumer_groups([self.prefix]))
        _, _, state, _, _, members = answer.groups[0][:6]
        return len(members) if state == "Stable" else None

    def _partitions_of(self, *names):
        counts = self.partitions()
        return [TopicPartition(f"{self.prefix}.{name}", n) for name in names for n in range(counts[name])]

    def _with_admin(self, work):
        async def run():
            admin = AIOKafkaAdminClient(**self._options)
            try:
                await admin.start()
                return await work(admin)
            finally:
                await admin.close()

        return asyncio.run(run())

    async def _send(self, topic, records, options):
        async with AIOKafkaProducer(
            **self._options, acks="all", max_batch_size=200_000, **options
        ) as producer:
            partitions = len(await producer.partitions_for(topic))
            batches = defaultdict(producer.create_batch)

            async def flush(partition):
                await (await producer.send_batch(batches.pop(partition), topic, partition=partition))

            for key, value in records:
                partition = zlib.crc32(key or b"") % partitions
                while batches[partition].append(key=key, value=value, timestamp=None) is None:
                    await flush(partition)
            for partition in list(batches):
                await flush(partition)

    async def _scan(self, partitions, visit):
        async with self._reading(partitions) as (consumer, ends):
            await consumer.seek_to_beginning()
            for partition, end in ends.items():
                while await consumer.position(partition) < end:
                    for record in (await consumer.getmany(partition, timeout_ms=100)).get(partition, []):
                        visit(record)

    async def _ends(self, partitions):
        async with self._reading(partitions) as (_, ends):
            return ends

    @asynccontextmanager
    async def _reading(self, partitions):
        """A consumer, and where each partition ends. Tansu gives the true end only in answer to a fetch."""
        consumer = AIOKafkaConsumer(**self._options, fetch_max_wait_ms=20)
        consumer.assign(partitions)
        try:
            await consumer.start()
            while None in (ends := {p: consumer.highwater(p) for p in partitions}).values():
                await consumer.getmany(timeout_ms=20)
            yield consumer, ends
        finally:
            with suppress(asyncio.CancelledError):  # aiokafka lets its own cancellation out of `stop`
                await consumer.stop()
