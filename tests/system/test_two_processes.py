"""Two servers and a worker on one PostgreSQL ledger. The tests share them, each with faults of its own."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import ThreadingHTTPServer
from itertools import count
from types import SimpleNamespace

import httpx
import pytest

from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.engine.model.model import Model
from fleetdx.formats.table_text import parse_table
from fleetdx.ledger import Ledger
from fleetdx.ledger.tokens import Tokens
from fleetdx.rebuilds.releases import Releases
from tests.escalations.test_webhook import Receiver
from tests.faults.forks import ForkedCommands
from tests.kafka import Kafka, keyed
from tests.servers import Broker, eventually, running
from tests.system.talking import by_case

pytestmark = pytest.mark.xdist_group("two processes")

COSTS = "diagnose = 10\nrepair = 30\nmiss = 30\n[faults.turbo]\nrepair = 400\n"
SMOKE, MAYBE_SMOKE = {"smoke": True}, {"smoke": {"confidence": 0.5}}


class Deployment(SimpleNamespace):
    def install(self, fault):
        """A model that takes smoke for this fault. Returns its version, once the worker has it."""
        model = Model.of_table(parse_table(f"!,,smoke\n{fault},1,1\nok,1,0\n", "a table"))
        version = str(Releases(self.ledger, DEFAULT_COSTS).install(model).version)
        eventually(lambda: self.by_worker(SMOKE)["model"] == version)
        for server in (self.north, self.south):
            eventually(lambda server=server: self.by_server(server, SMOKE)["model"] == version)
        return version

    def by_worker(self, readings):
        self.kafka.send("cases", [{"case_id": (case_id := uuid.uuid4().hex), "readings": readings}])
        return eventually(lambda: by_case(self.kafka.read("diagnoses")).get(case_id))

    def by_server(self, server, readings):
        return server.post("/v1/cases", json={"case_id": uuid.uuid4().hex, "readings": readings}).json()

    def calls(self, case_id):
        """The webhook's calls about a case, by their type."""
        calls = (json.loads(body) for _, body in list(self.receiver.calls))
        return {call["type"]: call["data"] for call in calls if call["data"]["case_id"] == case_id}


@pytest.fixture(scope="module")
def deployment(postgres, tmp_path_factory):
    """`north` and `south` are people, each at a server of their own. Only the worker calls the webhook."""
    folder = tmp_path_factory.mktemp("deployment")
    (folder / "costs.toml").write_text(COSTS)
    with (
        postgres.database() as url,
        Ledger.open(url) as ledger,
        running(Broker) as broker,
        ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver,
        closing(ForkedCommands(folder, database_url=url, kafka_url=broker.url)) as commands,
        httpx.Client(timeout=120, trust_env=False) as north,
        httpx.Client(timeout=120, trust_env=False) as south,
    ):
        commands.settings |= {"costs": "costs.toml", "audit_rate": 0, "rebuild_interval": 0}
        receiver.calls, receiver.status, kafka = [], 200, Kafka(broker.url, "fleetdx")
        receiver.accepts, receiver.headers = lambda *_: True, {}
        kafka.create(partitions=2)
        for name, client in ("north", north), ("south", south):
            client.headers["Authorization"] = f"Bearer {Tokens(ledger).create(name, 'administer')}"
        north.base_url, south.base_url = commands.serve().url, commands.serve().url
        commands.worker(webhook_url=f"http://127.0.0.1:{receiver.server_port}", webhook_secret="key")
        threading.Thread(target=receiver.serve_forever, args=(0.01,), daemon=True).start()
        yield Deployment(ledger=ledger, kafka=kafka, receiver=receiver, north=north, south=south)
        commands.close()
        receiver.shutdown()


def test_of_two_people_who_claim_a_case_at_once_at_two_servers_one_gets_it(deployment):
    deployment.install("gasket")
    people, together = {"north": deployment.north, "south": deployment.south}, threading.Barrier(2)

    def claim(name, case_id):
        together.wait()
        return people[name].post(f"/v1/escalations/{case_id}/claim")

    with ThreadPoolExecutor(2) as threads:
        for _ in range(20):
            case_id = deployment.by_server(deployment.north, MAYBE_SMOKE)["case_id"]
            replies = dict(zip(people, threads.map(claim, people, [case_id] * 2), strict=True))
            winner, loser = sorted(people, key=lambda name: replies[name].status_code)
            assert (replies[winner].status_code, replies[loser].status_code) == (200, 409)
            assert replies[winner].json()["owner"] == winner
            assert winner in replies[loser].text


def test_a_rename_and_a_merge_while_other_processes_confirm_cases_leave_one_fault_at_one_price(deployment):
    deployment.install("turbo")
    north, south, kafka = deployment.north, deployment.south, deployment.kafka
    before, sent, stop = north.get("/v1/report").json(), [], threading.Event()

    def confirm_cases(prefix, send):
        """Each is diagnosed as the turbo, and found to be that or the blower."""
        for batch in count():
            ids = [f"{prefix}-{batch}-{n}" for n in range(20)]
            send("cases", [{"case_id": i, "readings": SMOKE} for i in ids])
            send(
                "outcomes",
                [{"case_id": i, "faults": [("turbo", "blower")[n % 2]]} for n, i in enumerate(ids)],
            )
            sent.extend(ids)
            if stop.is_set():
                return

    def post(kind, messages):
        south.post(f"/v1/{kind}", content=b"\n".join(keyed(m)[1] for m in messages)).raise_for_status()

    with ThreadPoolExecutor(2) as threads:
        senders = (
            threads.submit(confirm_cases, "kafka", kafka.send),
            threads.submit(confirm_cases, "http", post),
        )
        try:
            eventually(lambda: "blower" in north.get("/v1/faults").json()["items"])
            north.post("/v1/faults/turbo/rename", json={"name": "charger"}).raise_for_status()
            north.post("/v1/faults/charger/merge", json={"name": "blower"}).raise_for_status()
        finally:
            stop.set()
        for sender in senders:
            sender.result()
    eventually(lambda: not kafka.lag())

    after = south.get("/v1/report").json()
    added = {figure: after[figure] - before[figure] for figure in ("cases", "cost", "false_positives")}
    assert added == {"cases": len(sent), "cost": 400 * len(sent), "false_positives": 0}
    eventually(lambda: deployment.by_worker(SMOKE)["faults"] == ["blower"])
    assert deployment.by_worker({"smoke": {"confidence": 0.9}})["verdict"] == "escalate"  # at 30, a repair


def test_a_rollback_at_one_server_reaches_the_workers_diagnoses_and_the_webhook(deployment):
    good = deployment.install("injector")
    deployment.install("nozzle")
    deployment.south.post("/v1/models/rollback").raise_for_status()

    def by_the_good_model():
        diagnosis = deployment.by_worker(SMOKE)
        return diagnosis["model"] == good and diagnosis

    diagnosis = eventually(by_the_good_model)
    assert diagnosis["faults"] == ["injector"]
    assert eventually(lambda: deployment.calls(diagnosis["case_id"])) == {"repair": diagnosis}


def test_a_rollback_settles_an_open_escalation_and_kafka_and_the_webhook_hear_of_it(deployment):
    good = deployment.install("valve")
    deployment.install("valve,1,1\nseal")  # which cannot tell the two apart
    case_id = deployment.by_worker(SMOKE)["case_id"]
    deployment.north.post("/v1/models/rollback").raise_for_status()
    eventually(lambda: deployment.calls(case_id).keys() == {"escalation", "repair", "resolution"})
    calls = deployment.calls(case_id)
    assert (calls["repair"]["model"], calls["resolution"]["resolution"]) == (good, "settled")
    eventually(lambda: calls["repair"] in deployment.kafka.read("diagnoses"))


def test_answers_in_the_console_reach_kafka_and_the_webhook_through_another_process(deployment):
    deployment.install("cooler")
    checked, found = (deployment.by_worker(MAYBE_SMOKE)["case_id"] for _ in range(2))
    eventually(lambda: {checked, found} <= by_case(deployment.kafka.read("escalations")).keys())

    deployment.north.post(f"/cases/{checked}/check", data={"reading": "smoke", "value": "yes"})
    repair = eventually(lambda: deployment.calls(checked).get("repair"))
    assert (repair["revision"], repair["faults"]) == (2, ["cooler"])
    eventually(lambda: repair in deployment.kafka.read("diagnoses"))

    deployment.south.post(f"/cases/{found}/outcome", data={"choice": "cooler", "revision": 1})
    closed = eventually(lambda: deployment.calls(found).get("resolution"))
    assert (closed["resolution"], closed["faults"], closed["by"]) == ("confirmed", ["cooler"], "south")
