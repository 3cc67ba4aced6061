"""What Apache Kafka does to its clients and Tansu cannot, shown on a mock of its protocol."""

import base64
import json
import re
import resource
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.faults.forks import ForkedCommands
from tests.kafka import Kafka
from tests.stream.mock_broker import DENIED, INVALID_RECORD, TOO_LARGE, Partition, mock_broker
from tests.stream.wire import CODECS, batch, framed
from tests.system.talking import metric

MB = 2**20
SECONDS = 30  # ample on a busy machine, and a tenth of aiokafka's own wait for new metadata
TIME = "2026-01-01T00:00:00Z"
GOOD = {
    "cases": lambda n: {"case_id": f"c{n}"},
    "outcomes": lambda n: {"case_id": f"c{n}", "faults": []},
    "signals": lambda n: {"asset": f"a{n}", "time": TIME, "readings": {"oil": 1}},
    "orders": lambda n: {"order_id": f"o{n}", "asset": f"a{n}", "opened": TIME, "faults": []},
}


class Bench:
    """Commands, and a client, on a mock broker whose topics have one partition."""

    def __init__(self, broker, commands, http):
        self.broker, self.commands, self.http = broker, commands, http
        self.kafka = Kafka(broker.url, "fleetdx")
        self.kafka.create(partitions=1)
        self._made = 0

    def partition(self, name, number=0):
        return self.broker.topics[f"fleetdx.{name}"][number]

    def good(self, name, count):
        """Messages that have not been made before."""
        self._made += count
        return [json.dumps(GOOD[name](self._made - n)).encode() for n in range(count)]

    def add_to_each(self, count, number=0):
        with self.broker.lock:
            for name in GOOD:
                self.partition(name, number).append(batch(self.good(name, count)))

    def caught_up(self, worker):
        """Waits until the group's commits are at the ends, and gives how many of each kind were stored."""

        def committed():
            with self.broker.lock:
                return all(
                    self.broker.commits.get(("fleetdx", f"fleetdx.{name}", at)) == one.visible_end(True)
                    for name in GOOD
                    for at, one in enumerate(self.broker.topics[f"fleetdx.{name}"])
                )

        worker.until(committed, SECONDS, every=0.02)
        return [self.metric(worker, f"{name}_total") for name in GOOD]

    def metric(self, process, name):
        return metric(self.http, process, f"fleetdx_{name}")

    def post(self, server, *cases):
        return self.http.post(f"{server.url}/v1/cases", content="\n".join(map(json.dumps, cases)))


@pytest.fixture
def bench(servers, tmp_path):
    with mock_broker() as broker, httpx.Client(timeout=120, trust_env=False) as http:
        settings = {"kafka_url": broker.url, "audit_rate": 0, "rebuild_interval": 0}
        with closing(ForkedCommands(tmp_path, **settings)) as commands:
            yield Bench(broker, commands, http)


def memory(process, kind):
    return 1024 * int(
        re.search(rf"{kind}:\s+(\d+)", Path(f"/proc/{process.popen.pid}/status").read_text())[1]
    )


def test_gigabytes_in_a_few_compressed_batches_are_rejected_in_little_memory_and_the_rest_is_read(bench):
    worker = bench.commands.worker(kafka_message_bytes=100_000)
    bench.partition("cases").append(batch(bench.good("cases", 1), "zstd"))
    bench.caught_up(worker)
    before, huge = memory(worker, "VmHWM"), b"x" * 5_000_000
    resource.prlimit(worker.popen.pid, resource.RLIMIT_DATA, [memory(worker, "VmData") + 1024 * MB] * 2)
    resource.prlimit(worker.popen.pid, resource.RLIMIT_CPU, [60, 60])
    sizes = {"zstd": 600, "gzip": 50, "snappy": 50, "lz4": 50}
    with bench.broker.lock:
        for name, (codec, count) in zip(
            ["cases", "outcomes", "signals", "orders"], sizes.items(), strict=True
        ):
            bench.partition(name).append(batch([huge] * count + bench.good(name, 1), codec))
            for _ in range(10):
                bench.partition(name).append(batch([huge], "zstd"))
            bench.partition(name).append(framed(b"not compressed at all", 3, CODECS[codec]))
        bench.add_to_each(1)
    assert bench.caught_up(worker) == [3, 2, 2, 2]
    assert memory(worker, "VmHWM") - before < 200 * MB
    rejects = bench.kafka.read("rejects")
    assert len([reject for reject in rejects if reject["size"] == len(huge)]) == 790
    assert len([reject for reject in rejects if "is damaged" in reject["error"]]) == 4
    assert bench.metric(worker, "rejects_total") == 794


def test_a_transaction_is_read_only_once_committed_and_the_lag_ends_at_zero(bench):
    worker = bench.commands.worker()
    for commit, stored in ((False, 0), (True, 5), (False, 5)):
        with bench.broker.lock:
            for name in GOOD:
                bench.partition(name).begin(batch(bench.good(name, 5), "lz4", producer=7))
        bench.partition("signals").finish(7, commit=commit)  # which has the worker read the orders ahead
        bench.caught_up(worker)
        with bench.broker.lock:
            for name in ("cases", "outcomes", "orders"):
                bench.partition(name).finish(7, commit=commit)
        assert bench.caught_up(worker) == [stored] * 4
    assert bench.kafka.lag() == 0
    worker.until(lambda: bench.metric(worker, "consumer_lag_messages") == 0)


def test_messages_that_retention_removed_unread_are_counted_and_logged_once(bench):
    first = bench.commands.worker()
    bench.partition("cases").append(batch(bench.good("cases", 3)))  # the other topics have had nothing yet
    bench.caught_up(first)
    assert (first.stop(), "removed" in first.output) == (0, False)
    bench.add_to_each(600)
    for name in GOOD:
        bench.partition(name).expire()
    bench.partition("cases").append(batch(bench.good("cases", 2)))
    second = bench.commands.worker()
    assert bench.caught_up(second) == [2, 0, 0, 0]
    assert bench.metric(second, "lost_messages_total") == 2400
    assert second.output.count("Kafka removed messages before they were read") == 4
    assert "topic='fleetdx.cases' partition=0 oldest=603 first=3 messages=600" in second.output


def test_added_partitions_and_topics_made_anew_are_read_from_their_start(bench):
    worker, stored = bench.commands.worker(), 10
    bench.add_to_each(10)
    bench.caught_up(worker)
    for count in (4, 4, 30):  # the new topic is shorter than the old one, as long, and longer
        with bench.broker.lock:
            for name in GOOD:
                bench.broker.make_anew(f"fleetdx.{name}")
            bench.add_to_each(count)
        cases, outcomes, signals, orders = bench.caught_up(worker)
        stored += count
        assert cases == outcomes == orders == stored <= signals  # which counts those read twice
    with bench.broker.lock:
        for name in GOOD:
            bench.broker.topics[f"fleetdx.{name}"].append(Partition())
        bench.add_to_each(5, number=1)
    assert bench.caught_up(worker) == [stored + 5, stored + 5, signals + 5, stored + 5]
    assert bench.metric(worker, "lost_messages_total") == 0


def test_while_the_orders_topic_is_deleted_the_others_are_read_and_then_so_is_its_successor(bench):
    worker = bench.commands.worker()
    bench.add_to_each(2)
    bench.caught_up(worker)
    with bench.broker.lock:
        bench.broker.make_anew("fleetdx.orders", partitions=0)
        bench.partition("signals").append(batch(bench.good("signals", 1)))
    assert bench.caught_up(worker) == [2, 2, 3, 2]
    with bench.broker.lock:
        bench.broker.make_anew("fleetdx.orders")
        bench.add_to_each(3)
    assert bench.caught_up(worker) == [5, 5, 6, 5]


def test_a_coordinator_that_has_moved_is_not_taken_for_a_topic_made_anew(bench):
    worker = bench.commands.worker()
    bench.add_to_each(1)
    bench.caught_up(worker)
    bench.broker.coordinator_moves = 2
    bench.add_to_each(1)
    assert bench.caught_up(worker) == [2] * 4
    assert (bench.broker.coordinator_moves, bench.metric(worker, "replays_total")) == (0, 0)


def test_what_an_output_topic_refuses_holds_up_nothing_and_is_named(bench, fleet_model):
    def refusal(topic, sent):
        return INVALID_RECORD if b"unwelcome" in sent else TOO_LARGE * (len(sent) > 200_000)

    bench.broker.refusal = refusal
    bench.commands.run("models", "install", fleet_model)
    worker, server = bench.commands.worker(), bench.commands.serve()
    bad = b"[" * 300_000
    large = {"case_id": "large", "readings": {f"{n:0250}": 1 for n in range(1_000)}}
    odd = [json.dumps(large).encode(), b'{"case_id": "unwelcome"}']
    with bench.broker.lock:
        bench.partition("cases").append(batch(odd + bench.good("cases", 800)))
        for name in GOOD:
            bench.partition(name).append(batch([bad, *bench.good(name, 1)]))
    assert bench.caught_up(worker) == [803, 1, 1, 1]
    assert len({diagnosis["case_id"] for diagnosis in bench.kafka.read("diagnoses")}) == 801
    rejects = bench.kafka.read("rejects")
    cut = [reject for reject in rejects if reject["size"] == len(bad)]
    assert [reject["origin"]["source"] for reject in cut] == [
        f"fleetdx.{name}" for name in ("cases", "outcomes", "orders", "signals")
    ]
    assert all(len(base64.b64decode(reject["message_base64"])) > 50_000 for reject in cut)
    assert any("MESSAGE_SIZE_TOO_LARGE" in r["error"] and '"large"' in r["message"] for r in rejects)
    assert "reason='INVALID_RECORD' case_id='unwelcome'" in worker.output
    assert bench.metric(worker, "lost_messages_total") >= 3  # two diagnoses, and a reject that names one

    answer = bench.post(server, large | {"case_id": "posted"}, {"case_id": "small"}, "x" * 300_000)
    assert [json.loads(line).get("case_id") for line in answer.text.splitlines()] == ["posted", "small", None]
    assert bench.metric(server, "lost_messages_total") >= 1


def test_a_topic_that_the_login_may_not_write_is_waited_for_and_nothing_is_lost(bench):
    usual, bench.broker.refusal = bench.broker.refusal, lambda *_: DENIED
    worker = bench.commands.worker()
    bench.add_to_each(1)
    worker.until(lambda: "TopicAuthorizationFailedError: fleetdx.diagnoses" in worker.output)
    bench.broker.refusal = usual
    bench.caught_up(worker)
    assert (len(bench.kafka.read("diagnoses")), bench.metric(worker, "lost_messages_total")) == (1, 0)


def test_serve_starts_and_stays_ready_in_an_outage_and_acknowledges_no_unpublished_case(bench):
    def health():
        answer = bench.http.get(f"{server.url}/healthz")
        return answer.status_code, answer.json()["kafka"], bench.metric(server, "kafka_unavailable")

    bench.broker.stop()
    server = bench.commands.serve()
    for case_id in ("before it ever connected", "after"):
        server.until(lambda: health() == (200, "unavailable", 1), SECONDS)
        assert bench.http.get(server.url, follow_redirects=True).status_code == 200
        assert bench.post(server, {"case_id": case_id}).status_code == 503
        assert bench.http.post(f"{server.url}/v1/outcomes", json=GOOD["outcomes"](1)).status_code == 200
        bench.broker.start()
        server.until(lambda: health() == (200, "ok", 0), SECONDS)
        assert bench.post(server, {"case_id": case_id}).json() in bench.kafka.read("diagnoses")
        bench.broker.stop()
    server.until(lambda: health() == (200, "unavailable", 1), SECONDS)
    assert server.stop() == 0


def test_a_scram_login_works_and_each_mistake_in_it_is_named(bench):
    bench.broker.login = "fleetdx", "hunter2"
    bench.commands.settings |= {"kafka_username": "fleetdx", "kafka_password": "hunter2"}
    bench.add_to_each(1)
    assert bench.caught_up(bench.commands.worker()) == [1] * 4
    for words, wrong, cause in [
        (["worker"], {"kafka_password": "guess"}, "Authentication failed for 'fleetdx' by SCRAM-SHA-512"),
        (["serve", "--port", 0], {"kafka_password": "guess"}, "Authentication failed"),
        (["worker"], {"kafka_sasl_mechanism": "PLAIN"}, "takes no login by PLAIN"),
        (["worker"], {"kafka_username": None, "kafka_password": None}, "or a login"),
        (["worker"], {"kafka_tls": True}, "about TLS"),
    ]:
        assert cause in bench.commands.run(*words, status=1, **wrong).stderr.splitlines()[-1]
