import struct
import zlib

import pytest

from fleetdx.domain.errors import InputError, UnavailableError
from fleetdx.stream.producer import Producer
from fleetdx.stream.settings import KafkaSettings
from tests.kafka import TOPICS, Kafka
from tests.servers import free_port
from tests.stream.gateway import KAFKA_BATCH_BYTES


def test_missing_topics_are_created_with_the_stated_partitions(kafka_url, topic_prefix):
    with Producer.open(KafkaSettings(kafka_url=kafka_url, topic_prefix=topic_prefix, kafka_partitions=5)):
        assert Kafka(kafka_url, topic_prefix).partitions() == dict.fromkeys(TOPICS, 5)


def test_topics_left_to_the_operator_are_named_when_missing_and_used_as_they_are(kafka_url, topic_prefix):
    settings = KafkaSettings(kafka_url=kafka_url, topic_prefix=topic_prefix, kafka_create_topics=False)
    kafka = Kafka(kafka_url, topic_prefix)
    with pytest.raises(InputError, match=f"Kafka has no {topic_prefix}.cases, "), Producer.open(settings):
        pass
    assert kafka.partitions() == {}
    kafka.create(partitions=2)
    with Producer.open(settings):
        assert kafka.partitions() == dict.fromkeys(TOPICS, 2)


def test_records_keep_their_order_in_the_partition_of_their_key(kafka_url, topic_prefix):
    settings = KafkaSettings(
        kafka_url=kafka_url, topic_prefix=topic_prefix, kafka_partitions=3, kafka_message_bytes=100_000
    )
    sent = [(b"case-%d" % (n % 50), b"%04d" % n + bytes(500)) for n in range(2_000)]
    with Producer.open(settings) as producer:
        producer.deliver(f"{topic_prefix}.diagnoses", sent)
    found = []
    Kafka(kafka_url, topic_prefix).scan("diagnoses", found.append)
    assert [(r.key, r.value) for r in sorted(found, key=lambda r: r.key)] == sorted(sent)
    assert all(r.partition == zlib.crc32(r.key) % 3 for r in found)


def test_no_batch_is_larger_than_kafka_takes_and_each_waits_for_all_replicas(open_gateway):
    with (
        open_gateway() as broker,
        Producer.open(KafkaSettings(kafka_url=broker.url, kafka_partitions=1)) as producer,
    ):
        producer.deliver("fleetdx.diagnoses", [(b"k", bytes(size)) for size in [700, 90_000, 900_000] * 4])
    assert sum(map(len, broker.produced)) > 4 * 990_700
    assert max(map(len, broker.produced)) <= KAFKA_BATCH_BYTES
    acks_at = len(struct.pack(">hhih7sh", 0, 0, 0, 7, b"fleetdx", -1))  # past the header and transaction id
    assert {struct.unpack_from(">h", request, acks_at) for request in broker.produced} == {(-1,)}


def test_a_broker_that_is_not_there_is_named():
    address = f"127.0.0.1:{free_port()}"
    settings = KafkaSettings(kafka_url=f"kafka://{address}")
    with pytest.raises(UnavailableError, match=f"Kafka at {address}: "), Producer.open(settings):
        pass
