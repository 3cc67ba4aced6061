"""The workers that `benchmarks worker` times beside fleetdx's. Each runs as a process of its own."""

import pickle
import threading
import time
from pathlib import Path

import faust
import uvloop

from benchmarks.peer_diagnoses import diagnose
from fleetdx.ledger import Ledger, cases
from fleetdx.loop.briefs import Briefer
from fleetdx.loop.collecting import collect_seldom
from fleetdx.loop.pipeline import Pipeline
from fleetdx.loop.service import Service
from fleetdx.messages import decode_case, encode
from fleetdx.stream.fetches import FETCH_MESSAGES, consume
from fleetdx.stream.health import Progress
from fleetdx.stream.producer import Producer
from fleetdx.stream.settings import WorkerSettings
from fleetdx.stream.topics import Topics


class Boosted:
    """XGBoost, with `approx_contribs` for the why, where the pipeline expects a diagnoser."""

    def __init__(self, peer_file: str) -> None:
        self._peer = pickle.loads(Path(peer_file).read_bytes())

    def diagnose(self, cases):
        rows = self._peer.features.rows([case.readings for case in cases])
        return diagnose(self._peer, [case.case_id for case in cases], rows)


class _WithoutAdvice(Pipeline):
    """A boosted model has no similar cases or next check to put in its escalations."""

    def _to_brief(self, db, entries):
        return []

    def store(self, db, ready, briefer):
        super().store(db, ready, Briefer(None))


def quix(peer_file: str) -> None:
    """The same job, with the same ledger write, by fleetdx's own code."""
    boosted = Boosted(peer_file)
    with Service.open(WorkerSettings.load()) as service:
        pipeline = _WithoutAdvice(**vars(service.pipeline) | {"diagnoser": lambda: boosted})
        service.outbox.subscribe("escalations")

        def handle(messages, publish):
            publish("diagnoses", [(result.case_id, result.json) for result in pipeline.cases(messages)])
            with service.outbox.pending("escalations") as escalations:
                publish("escalations", escalations)

        _run_quix(handle)


def quix_rows(peer_file: str) -> None:
    """A lesser job: one row for each case, with no replays, escalations, audits or totals."""
    boosted = Boosted(peer_file)
    with Ledger.open(WorkerSettings.load().database_url) as ledger:

        def handle(messages, publish):
            diagnoses = boosted.diagnose(list(map(decode_case, messages)))
            answers = [(diagnosis.case_id, encode(diagnosis)) for diagnosis in diagnoses]
            store_rows(ledger, messages, answers)
            publish("diagnoses", answers)

        _run_quix(handle)


def floor(_: str) -> None:
    """fleetdx's transport with no diagnosis: decode, store one row for each case, and send it on."""
    settings = WorkerSettings.load()
    topics = Topics.under(settings.topic_prefix)
    with Ledger.open(settings.database_url) as ledger, Producer.open(settings) as producer:

        def handle(records):
            messages = [record.value for record in records]
            answers = [(decode_case(message).case_id, message) for message in messages]
            store_rows(ledger, messages, answers)
            producer.deliver(topics.diagnoses, [(case_id.encode(), answer) for case_id, answer in answers])

        uvloop.run(consume(settings, [topics.cases], handle, Progress(60), threading.Event()))


def faust_agent(_: str) -> None:
    """An ordinary agent that does nothing: `async for` and `send`."""
    settings = WorkerSettings.load()
    topics = Topics.under(settings.topic_prefix)
    app = faust.App(
        settings.topic_prefix,
        broker=settings.kafka_url,
        broker_session_timeout=6,
        broker_heartbeat_interval=1,
        broker_rebalance_timeout=8,
        topic_disable_leader=True,
        web_enabled=False,
    )
    diagnoses = app.topic(topics.diagnoses)

    @app.agent(app.topic(topics.cases))
    async def pass_on(cases):
        async for case in cases:
            await diagnoses.send(key=case["case_id"], value=case)

    faust.Worker(app, loglevel="error", quiet=True).execute_from_commandline()


def store_rows(ledger, messages, answers) -> None:
    now = time.time()
    rows = [
        cases.Revision(case_id, 1, None, now, now, message, None, answer)
        for message, (case_id, answer) in zip(messages, answers, strict=True)
    ]
    ledger.transact(lambda db: cases.add(db, rows))


def _run_quix(handle) -> None:
    """A sink is how Quix Streams batches: it is flushed at each checkpoint, before the commit."""
    import confluent_kafka
    from quixstreams import Application
    from quixstreams.sinks import BaseSink

    settings = WorkerSettings.load()
    (broker,) = settings.brokers()
    producer = confluent_kafka.Producer({"bootstrap.servers": broker, "acks": "all"})

    def publish(name, records):
        topic = f"{settings.topic_prefix}.{name}"
        for key, value in records:
            producer.produce(topic, value, key)
        producer.flush()

    class Sink(BaseSink):
        def __init__(self):
            super().__init__()
            self._messages = []

        def add(self, value, *_, **__):
            self._messages.append(value)

        def flush(self):
            messages, self._messages = self._messages, []
            handle(messages, publish)

    app = Application(
        broker,
        consumer_group=settings.topic_prefix,
        auto_offset_reset="earliest",
        commit_every=FETCH_MESSAGES,
        commit_interval=1,
        consumer_extra_config={"session.timeout.ms": 6000, "max.poll.interval.ms": 20_000},
        producer_extra_config={"enable.idempotence": False},  # Tansu has none
        loglevel="ERROR",
    )
    app.dataframe(app.topic(f"{settings.topic_prefix}.cases", value_deserializer="bytes")).sink(Sink())
    collect_seldom()  # as fleetdx's worker does
    app.run()
