"""The topics: their names, and seeing that they exist."""

from typing import NamedTuple, Self

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from fleetdx.domain.errors import InputError
from fleetdx.stream.settings import KafkaSettings

_USUAL_REPLICATION = 3


class Topics(NamedTuple):
    cases: str
    outcomes: str
    signals: str
    orders: str
    diagnoses: str
    escalations: str
    resolutions: str
    rejects: str

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.cases, self.outcomes, self.signals, self.orders

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.diagnoses, self.escalations, self.resolutions, self.rejects

    @classmethod
    def under(cls, prefix: str) -> Self:
        """
        >>> Topics.under("fleetdx").rejects
        'fleetdx.rejects'
        """
        return cls(*(f"{prefix}.{name}" for name in cls._fields))


async def ensure_topics(settings: KafkaSettings) -> None:
    """Create the topics that are missing or, where that is left to the operator, name them."""
    admin = AIOKafkaAdminClient(**settings.client_options())
    try:
        await admin.start()
        if missing := sorted(set(Topics.under(settings.topic_prefix)) - set(await admin.list_topics())):
            if not settings.kafka_create_topics:
                raise InputError(f"Kafka has no {', '.join(missing)}, and FLEETDX_KAFKA_CREATE_TOPICS is off")
            await _create(admin, missing, settings)
    finally:
        await admin.close()


async def _create(admin: AIOKafkaAdminClient, names: list[str], settings: KafkaSettings) -> None:
    brokers = (await admin.describe_cluster())["brokers"]
    replication = settings.kafka_replication or min(_USUAL_REPLICATION, len(brokers))
    # Kafka's default of 1 lets a lone leader acknowledge a record that then dies with it.
    in_sync = {"min.insync.replicas": str(max(1, min(2, replication - 1)))}
    topics = [NewTopic(name, settings.kafka_partitions, replication, topic_configs=in_sync) for name in names]
    answer = await admin.create_topics(topics)
    for name, code, *detail in answer.topic_errors:
        if code and code != TopicAlreadyExistsError.errno:  # another process was first
            raise InputError(
                f"Kafka refused to create {name}: {next(filter(None, detail), for_code(code)())}"
            )
