"""A ledger is lost, and an older backup takes its place while Kafka has moved on."""

from collections import defaultdict
from contextlib import closing

import httpx
import pytest

from tests.faults.forks import ForkedCommands
from tests.faults.verifier import rows
from tests.kafka import Kafka
from tests.servers import Broker, running
from tests.stream.mock_broker import mock_broker
from tests.system.talking import metric

TABLE = "!,,smoke,knock\n{},1,1,0\ninjector,1,0,1\nok,1,0,0\n"
SMOKE, KNOCK = {"smoke": True, "knock": False}, {"smoke": False, "knock": True}


def case(case_id, readings):
    return {"case_id": case_id, "readings": readings}


@pytest.fixture
def http():
    with httpx.Client(timeout=120, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(("broker", "group"), [(mock_broker, None), (lambda: running(Broker), "new")])
def test_after_a_restore_no_revision_has_two_verdicts_and_the_highest_is_the_ledgers(
    servers, tmp_path, postgres_url, http, broker, group
):
    def install(fault):
        (tmp_path / "table.txt").write_text(TABLE.format(fault))
        commands.run("models", "install", "table.txt")

    def work(*cases):
        kafka.send("cases", cases)
        worker = commands.worker()
        worker.until(
            lambda: "joined" in worker.output and not kafka.lag(commands.settings.get("kafka_group"))
        )
        replays = metric(http, worker, "fleetdx_replays_total")
        assert worker.stop() == 0
        return replays

    with (
        broker() as server,
        closing(ForkedCommands(tmp_path, kafka_url=server.url, audit_rate=0)) as commands,
    ):
        kafka = Kafka(server.url, "fleetdx")
        kafka.create(partitions=2)
        commands.settings["kafka_session_seconds"] = 1
        install("turbo")
        work(case("old", SMOKE), case("revised", KNOCK))
        commands.run("ledger", "backup", "monday.db")
        install("head_gasket")
        kafka.send("outcomes", [{"case_id": "differs", "revision": 1, "faults": ["head_gasket"]}])
        twice = case("twice", SMOKE), case("twice", KNOCK)
        work(case("differs", SMOKE), case("same", KNOCK), case("revised", SMOKE), *twice)
        serve = commands.serve()
        assert http.post(f"{serve.url}/v1/cases", json=case("posted", SMOKE)).json()["revision"] == 1
        serve.stop()

        commands.settings |= {"database_url": postgres_url, "kafka_group": group}
        commands.run("ledger", "restore", "monday.db")
        serve = commands.serve()
        assert http.post(f"{serve.url}/v1/cases", json=case("posted", KNOCK)).json()["revision"] == 2
        assert work() == (2 if group else 0)  # the group's own workers go back no further than the backup
        assert http.get(f"{serve.url}/cases/differs").status_code == 200

        said = defaultdict(set)
        for diagnosis in kafka.read("diagnoses"):
            said[diagnosis["case_id"], diagnosis["revision"]].add(*diagnosis["faults"])
    assert said == {
        ("old", 1): {"turbo"},
        ("same", 1): {"injector"},
        ("differs", 1): {"head_gasket"},
        ("differs", 2): {"turbo"},
        ("revised", 1): {"injector"},
        ("revised", 2): {"head_gasket"},
        ("revised", 3): {"turbo"},
        ("twice", 1): {"head_gasket"},
        ("twice", 2): {"injector"},
        ("twice", 3): {"turbo"},
        ("twice", 4): {"injector"},
        ("posted", 1): {"head_gasket"},
        ("posted", 2): {"injector"},
    }
    assert dict(rows(postgres_url, "SELECT case_id, revision FROM cases")) == dict(sorted(said))
    assert list(rows(postgres_url, "SELECT named, excess FROM confirmations")) == [("head_gasket", 0)]


def test_a_restore_names_the_right_that_it_lacks_and_waits_for_the_old_workers_to_go(servers, tmp_path):
    with mock_broker() as broker, closing(ForkedCommands(tmp_path, kafka_url=broker.url)) as commands:
        Kafka(broker.url, "fleetdx").create(partitions=1)
        broker.commits["fleetdx", "fleetdx.cases", 0] = 5
        commands.run("migrate")
        commands.run("ledger", "backup", "monday.db")
        commands.settings["database_url"] = "sqlite:///restored.db"
        commands.run("ledger", "restore", "monday.db")
        broker.unreadable = {"fleetdx.diagnoses"}
        assert "needs Read on fleetdx.diagnoses" in commands.run("worker", status=1).stderr
        broker.unreadable, broker.members = set(), {"fleetdx"}
        worker = commands.worker()
        worker.until(lambda: "the group fleetdx still has workers" in worker.output)
        broker.members.clear()
        worker.until(lambda: "joined the group" in worker.output)
