"""Real trucks, from a history to diagnoses by each entrance."""

import csv
import json

import pytest

from tests.faults.verifier import Sent, Verifier
from tests.system.talking import by_case, metric, post


def messages(path):
    cases, outcomes = [], []
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            case_id, faults = row.pop("case_id"), row.pop("faults")
            cases.append({"case_id": case_id, "readings": {n: float(v) for n, v in row.items() if v}})
            outcomes.append({"case_id": case_id, "faults": [] if faults == "ok" else faults.split("+")})
    return cases, outcomes


@pytest.mark.long
def test_two_workers_and_serve_alone_both_diagnose_as_the_command_does(
    commands, kafka, shared, postgres_url, redis_url, http
):
    trucks = shared / "data" / "aps"
    cases, outcomes = messages(trucks / "test.csv")
    sent = Sent()
    for case, outcome in zip(cases, outcomes, strict=True):
        sent.case(case)
        sent.outcomes[outcome["case_id"]] = frozenset(outcome["faults"])
    commands.settings |= {"database_url": postgres_url, "redis_url": redis_url}
    commands.run("import", trucks / "train.csv")
    commands.run("rebuild")
    commands.run("models", "export", 1, "-o", "aps.model")
    lines = commands.run("diagnose", "aps.model", trucks / "test.csv").stdout.splitlines()
    expected = by_case(json.loads(line) | {"model": "1"} for line in lines)
    assert len(expected) == 6_000

    workers = [commands.worker(), commands.worker()]
    for worker in workers:
        worker.until(lambda: all(each.output.rstrip().endswith("partitions=8") for each in workers))
    kafka.send("cases", cases)
    kafka.send("outcomes", outcomes)
    workers[0].until(lambda: not kafka.lag())
    assert all(metric(http, worker, "fleetdx_cases_total") for worker in workers)
    assert by_case(kafka.read("diagnoses")) == expected
    report = http.get(f"{commands.serve().url}/v1/report").json()
    verifier = Verifier(sent, kafka, postgres_url)
    workers[0].until(verifier.nothing_is_pending)
    assert verifier.verify(report) == {}
    assert report["cases"] == 6_000
    assert report["cost_share"] <= 0.035

    commands.settings |= {"database_url": None, "redis_url": None, "kafka_url": None}
    commands.run("models", "install", "aps.model")
    alone = commands.serve()
    assert by_case(post(http, alone, "cases", cases)) == expected
    post(http, alone, "outcomes", outcomes)
    assert http.get(f"{alone.url}/v1/report").json()["cost_share"] == report["cost_share"]
    print(f"cost_share {report['cost_share']:.4f}")
