"""The workers that `benchmarks worker` times beside fleetdx's. Each runs as a process of its own."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import faust
import numpy as np
from msgspec.structs import replace

from benchmarks.peer_diagnoses import MOST_CONTRIBUTIONS, diagnose
from fleetdx.domain.batch import Batch
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.messages import encode
from fleetdx.escalations.briefs import Briefer
from fleetdx.pipeline.pipeline import Pipeline
from fleetdx.pipeline.revisions import Reviser
from fleetdx.runtime.garbage_collection import collect_seldom
from fleetdx.runtime.service import Service
from fleetdx.stream.fetches import FETCH_WAIT_MS
from fleetdx.stream.reading import FETCH_MESSAGES
from fleetdx.stream.settings import WorkerSettings
from fleetdx.stream.topics import Topics


class Boosted:
    """XGBoost, with `approx_contribs` for the why, where the pipeline expects a diagnoser."""

    def __init__(self, peer_file: str) -> None:
        self._peer = pickle.loads(Path(peer_file).read_bytes())
        self.costs, self.reader = DEFAULT_COSTS, SimpleNamespace(knows=None)
        self._at_once = max(
            MOST_CONTRIBUTIONS // (len(self._peer.features.names) * (len(self._peer.faults) + 1)), 200
        )

    def in_pipeline(self, service: Service, *, packing: bool = False) -> Pipeline:
        """The same job, with the same checks and ledger write, by fleetdx's own code.

        Each message becomes a dict, as in any Python consumer, unless the peer is also lent the `packing`.
        """
        models = SimpleNamespace(current=self, await_first=lambda: None)
        pipeline = Pipeline(_WithoutAdvice(**vars(service.reviser)), models, service.metrics)
        if not packing:
            pipeline._decoders.learn = lambda sent: None
        return pipeline

    def evidence(self, cases):
        return cases

    def judge(self, cases, circumstances):
        """Repeats and audits are looked up and stored as fleetdx's are. Every case is a first revision."""
        diagnoses = self._diagnose(cases)
        for at in circumstances.repeats([tuple(diagnosis.faults) for diagnosis in diagnoses]):
            diagnoses[at] = replace(diagnoses[at], verdict="escalate", faults=[], reason="repeat_fault")
        sure, costs = [not d.reason for d in diagnoses], np.array([d.expected_cost for d in diagnoses])
        for at, drawn in enumerate(circumstances.audits(sure, costs)):
            if drawn:
                diagnoses[at] = replace(diagnoses[at], audit=True)
        return SimpleNamespace(gists=lambda: diagnoses, json_messages=lambda: list(map(encode, diagnoses)))

    def _diagnose(self, cases):
        if isinstance(cases, Batch):
            ids, rows = cases.ids, self._rows(cases)
        else:
            ids, rows = [c.case_id for c in cases], self._peer.features.rows([c.readings for c in cases])
        parts = (slice(at, at + self._at_once) for at in range(0, len(ids), self._at_once))
        return [diagnosis for part in parts for diagnosis in diagnose(self._peer, ids[part], rows[part])]

    def _rows(self, batch: Batch) -> np.ndarray:
        features, column = self._peer.features, {name: at for at, name in enumerate(batch.names)}
        rows = np.zeros((len(batch), len(features.names)), np.float32)
        rows[:, : len(features.numbers)] = batch.numbers[:, [column.get(n, 0) for n in features.numbers]]
        rows[:, [at for at, name in enumerate(features.numbers) if name not in column]] = np.nan
        for at, (name, label) in enumerate(features.labels, len(features.numbers)):
            if (texts := batch.texts.get(column.get(name))) and label in texts.spellings:
                rows[:, at] = texts.indices == texts.spellings.index(label)
        return rows


class _WithoutAdvice(Reviser):
    """A boosted model has no similar cases or next check to put in its escalations."""

    def _to_brief(self, db, entries):
        return []

    def store(self, transaction, ready):
        super().store(transaction, replace(ready, briefer=Briefer(None)))


def quix(peer_file: str, packing: bool = False) -> None:
    with Service.open(WorkerSettings.load()) as service:
        pipeline = Boosted(peer_file).in_pipeline(service, packing=packing)
        service.outbox.subscribe("escalations")

        def handle(messages, publish):
            publish("diagnoses", [(result.case_id, result.json) for result in pipeline.cases(messages)])
            with service.outbox.pending("escalations") as escalations:
                publish("escalations", escalations)

        _run_quix(handle)


def quix_packing(peer_file: str) -> None:
    """With fleetdx's decoder of wide messages too, so that only the transport and the model differ."""
    quix(peer_file, packing=True)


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
        consumer_extra_config={
            "session.timeout.ms": 6000,
            "max.poll.interval.ms": 20_000,
            "fetch.wait.max.ms": FETCH_WAIT_MS,
        },
        producer_extra_config={"enable.idempotence": False},  # Tansu has none
        loglevel="ERROR",
    )
    app.dataframe(app.topic(f"{settings.topic_prefix}.cases", value_deserializer="bytes")).sink(Sink())
    collect_seldom()  # as fleetdx's worker does
    app.run()
