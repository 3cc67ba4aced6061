import os
from contextlib import closing

import httpx
import pytest

from tests.faults.forks import ForkedCommands
from tests.kafka import Kafka


@pytest.fixture
def commands(tmp_path):
    with closing(ForkedCommands(tmp_path)) as commands:
        yield commands


@pytest.fixture
def kafka(commands, kafka_url, topic_prefix):
    """Topics of the test's own, which every command that it runs is told of."""
    commands.settings |= {
        "kafka_url": kafka_url,
        "topic_prefix": topic_prefix,
        "kafka_session_seconds": 6 if os.environ.get("TEST_KAFKA_URL") else 3,
        "audit_rate": 0,
        "rebuild_interval": 0,
    }
    kafka = Kafka(kafka_url, topic_prefix)
    kafka.create(partitions=4)
    return kafka


@pytest.fixture
def http():
    with httpx.Client(timeout=120, trust_env=False) as client:
        yield client
