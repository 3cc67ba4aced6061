"""A whole deployment on real servers, the traffic that goes into it, and a run of faults against it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from random import Random

import httpx

from tests.faults.forks import ForkedCommands
from tests.faults.traffic import Traffic
from tests.faults.verifier import Verifier
from tests.kafka import Kafka
from tests.servers import Broker, Postgres, Redis, eventually, running

PARTITIONS = 3
WORKERS = 2
SESSION_SECONDS = 2
_SETTINGS = {
    "audit_rate": 0,
    "rebuild_interval": 0,
    "repeat_days": 0,  # whether a fault is a repeat depends on the order between partitions
    "patience_seconds": 1,
    "kafka_partitions": PARTITIONS,
    "kafka_session_seconds": SESSION_SECONDS,
}


class Rig:
    """`serve` and workers on one pinned model, with a broker, Redis and a database of their own."""

    def __init__(self, stack, folder, database, traffic):
        self.broker = stack.enter_context(running(Broker))
        self.redis = stack.enter_context(running(Redis))
        self.postgres = stack.enter_context(running(Postgres)) if database == "postgres" else None
        self.database_url = self.postgres.url if self.postgres else f"sqlite:///{folder / 'fleetdx.db'}"
        urls = {"database_url": self.database_url, "redis_url": self.redis.url, "kafka_url": self.broker.url}
        self.commands = stack.enter_context(closing(ForkedCommands(folder, **_SETTINGS, **urls)))
        self.kafka = Kafka(self.broker.url, "fleetdx")
        self.traffic = traffic
        self.http = stack.enter_context(httpx.Client(timeout=120, trust_env=False))
        self.workers = []
        self._senders = stack.enter_context(ThreadPoolExecutor())
        self._feed_producer = stack.enter_context(ThreadPoolExecutor(1))  # an asset's signals go in order
        self._feed_poster = stack.enter_context(ThreadPoolExecutor(1))
        self._sending = []

    @classmethod
    @contextmanager
    def open(cls, folder, model, database, cases, seed=0, workers=WORKERS, **settings):
        with ExitStack() as stack:
            rig = cls(stack, folder, database, Traffic(seed, cases))
            rig.commands.settings |= settings
            rig.commands.run("models", "install", model, "--pin")
            rig.serve = rig.commands.serve()
            rig.fill_up(workers)
            yield rig

    def fill_up(self, workers=WORKERS):
        self.workers += [self.commands.worker() for _ in range(workers - len(self.workers))]

    def send(self, cases):
        """Start sending the next cases by both entrances at once. Each sender tries until it is answered."""
        messages = self.traffic.round(cases)
        for kinds, producer, poster in (
            (("cases", "outcomes"), self._senders, self._senders),
            (("orders", "signals"), self._feed_producer, self._feed_poster),
        ):
            for kind in kinds:
                if produced := messages.produced[kind]:
                    self._sending.append(producer.submit(self.kafka.send, kind, produced))
                if posted := messages.posted[kind]:
                    self._sending.append(poster.submit(self._post, kind, [value for _, value in posted]))

    def wait_for_senders(self):
        while self._sending:
            self._sending.pop().result()

    def catch_up(self):
        self.wait_for_senders()
        eventually(lambda: self._none_has_died() and not self.kafka.lag(), seconds=600, every=0.4)

    def suffer(self, faults, cases_each, seed=0, longest=1.0):
        """Each fault strikes with cases in flight, and more come while it lasts."""
        random = Random(seed)
        for fault in faults:
            self.send(cases_each // 2)
            time.sleep(random.uniform(0, 0.3))
            with fault(self, random):
                self.send(cases_each // 2)
                time.sleep(longest * random.random() ** 4)
            self.wait_for_senders()
            self._none_has_died()
            if random.random() < 0.5:  # else the next strikes during the recovery
                self.catch_up()
            yield fault

    def verify(self):
        """Wait for the work to end, and return the problems and the figures."""
        self.catch_up()
        verifier = Verifier(self.traffic.sent, self.kafka, self.database_url)
        eventually(verifier.nothing_is_pending, every=0.25)
        return verifier.verify(self.http.get(f"{self.serve.url}/v1/report").json()), verifier.figures

    def _none_has_died(self):
        for process in (self.serve, *self.workers):
            assert process.running, f"exit status {process.popen.returncode}:\n{process.output[-4000:]}"
        return True

    def _post(self, kind, messages):
        def acknowledged():
            try:
                answer = self.http.post(f"{self.serve.url}/v1/{kind}", content=b"\n".join(messages))
            except httpx.TransportError:
                return False
            assert answer.status_code in (200, 503), answer.text
            return answer.status_code == 200

        eventually(acknowledged, seconds=300, every=0.2)
