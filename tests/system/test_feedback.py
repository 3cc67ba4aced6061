"""Outcomes change the next model, and a change of model doubles nothing."""

from concurrent.futures import ThreadPoolExecutor

from fleetdx.demo.fleet import Fleet
from fleetdx.demo.trucks import NEW_FAULT
from fleetdx.formats.history import write_history
from tests.system.talking import by_case, metric, post, simulated


def test_outcomes_by_topic_and_http_teach_running_workers_a_new_fault(
    commands, kafka, postgres_url, redis_url, http
):
    commands.settings |= {"database_url": postgres_url, "redis_url": redis_url}
    write_history(Fleet(seed=1, new_fault_at=1, prefix="old").history(1_000), commands.folder / "history.csv")
    commands.run("import", "history.csv")
    commands.run("rebuild")
    workers, server = [commands.worker(), commands.worker()], commands.serve(rebuild_interval=3)

    cases, outcomes = simulated(1_000, seed=2, new_fault_at=0)
    kafka.send("cases", cases)
    server.until(lambda: not kafka.lag())
    assert not any(NEW_FAULT.name in diagnosis["probabilities"] for diagnosis in kafka.read("diagnoses"))
    kafka.send("outcomes", outcomes[::2])
    post(http, server, "outcomes", outcomes[1::2])

    def rebuilt_on_every_outcome():
        models = http.get(f"{server.url}/v1/models").json()["items"]
        return next((model["version"] for model in models if model["cases"] == 2_000), None)

    version = server.until(rebuilt_on_every_outcome)
    server.until(lambda: all(metric(http, worker, "fleetdx_model_version") == version for worker in workers))
    later, truths = simulated(1_000, seed=3, new_fault_at=0, prefix="later")
    kafka.send("cases", later)
    server.until(lambda: not kafka.lag())
    diagnoses = by_case(kafka.read("diagnoses"))
    found = [diagnoses[truth["case_id"]]["faults"] for truth in truths if truth["faults"] == [NEW_FAULT.name]]
    assert found.count([NEW_FAULT.name]) > 0.7 * len(found) > 10


def test_two_messages_for_a_case_merge_alike_however_they_come_and_a_replay_adds_no_cost(
    commands, kafka, fleet_model, database_url, http
):
    commands.settings["database_url"] = database_url
    commands.run("models", "install", fleet_model)
    worker, server = commands.worker(), commands.serve()
    cases, outcomes = simulated(300)
    cases = [case | {"time": "2025-01-01T00:00:00Z"} for case in cases]
    later = [
        {"case_id": c["case_id"], "time": "2025-06-01T00:00:00Z", "readings": {"load_pct": 7}} for c in cases
    ]
    worker.until(lambda: "joined the group" in worker.output)

    kafka.send("cases", cases[:100] + later[:100])  # in one batch
    with ThreadPoolExecutor() as senders:  # on both entrances at once
        for at in range(100, 300, 20):
            posted = senders.submit(post, http, server, "cases", later[at : at + 20])
            kafka.send("cases", cases[at : at + 20])
            posted.result()
    worker.until(lambda: not kafka.lag())
    kafka.send("outcomes", outcomes)
    worker.until(lambda: not kafka.lag())

    def state():
        return [http.get(f"{server.url}/v1/cases/{case['case_id']}").json() for case in cases]

    before, report = state(), http.get(f"{server.url}/v1/report").json()
    assert [found["case"]["readings"] for found in before] == [c["readings"] | {"load_pct": 7} for c in cases]
    assert {found["diagnosis"]["revision"] for found in before} == {2}
    assert report["cases"] == 300

    (commands.folder / "other.txt").write_text("!,,smoke\nturbo,1,1\nok,1,0\n")
    commands.run("models", "install", "other.txt")
    published = kafka.read("diagnoses")
    replayer = commands.worker(kafka_group=f"{kafka.prefix}-again")
    replayer.until(lambda: not kafka.lag(f"{kafka.prefix}-again"))
    assert metric(http, replayer, "fleetdx_model_version") == 2
    assert metric(http, replayer, "fleetdx_replays_total") == 400 + 300
    assert all(diagnosis in published for diagnosis in kafka.read("diagnoses"))
    assert (state(), http.get(f"{server.url}/v1/report").json()) == (before, report)
