"""What a user sees while something is down, and what a kill leaves behind."""

import signal
from random import Random

import pytest

from fleetdx.demo.fleet import Fleet
from fleetdx.formats.history import write_history
from tests.faults import catalogue
from tests.faults.forks import ForkedCommands
from tests.faults.verifier import rows
from tests.system.talking import metric


@pytest.mark.parametrize(
    ("database", "outage"), [("postgres", catalogue.postgres_restarted), ("sqlite", catalogue.disk_full)]
)
def test_in_an_outage_http_says_503_and_a_worker_waits_unwell_until_it_ends(open_rig, database, outage):
    with open_rig(database, cases=12_000, workers=1, stall_seconds=4) as rig:
        (worker,) = rig.workers

        def health():
            return rig.http.get(f"{worker.url}/healthz").status_code

        rig.send(2_000)
        rig.catch_up()
        with outage(rig, Random()):
            outcome = {"case_id": "refused", "faults": []}
            for kind, message in (("cases", {"case_id": "refused"}), ("outcomes", outcome)):
                assert rig.http.post(f"{rig.serve.url}/v1/{kind}", json=message).status_code == 503
            rig.send(10_000)
            worker.until(lambda: health() == 503)
            worker.until(lambda: metric(rig.http, worker, "fleetdx_consumer_lag_messages") > 5_000)
            assert rig.http.get(f"{worker.url}/livez").status_code == 200
        assert rig.verify()[0] == {}
        worker.until(
            lambda: health() == 200 and not metric(rig.http, worker, "fleetdx_consumer_lag_messages")
        )


def test_a_kill_during_the_migration_or_a_rebuild_changes_nothing_and_the_next_try_works(
    tmp_path, database_url
):
    def killed(command, *where):
        assert commands.start(command, killed=where).popen.wait() == -signal.SIGKILL

    def stored():
        counts = "(SELECT count(*) FROM models), (SELECT count(*) FROM rebuilds)"
        return list(rows(database_url, f"SELECT version, {counts} FROM in_service"))

    commands = ForkedCommands(tmp_path, database_url=database_url)
    killed("migrate", "after", "alembic.command:upgrade")
    write_history(Fleet().history(500), commands.folder / "history.csv")
    commands.run("import", "history.csv")
    killed("rebuild", "after", "fleetdx.ledger.models:put_in_service")
    assert stored() == [(None, 0, 0)]
    commands.run("rebuild")
    ((version, *counts),) = stored()
    assert (version is not None, counts) == (True, [1, 2])
    decisions = rows(database_url, "SELECT decision FROM rebuilds ORDER BY id")
    assert list(decisions) == [("failed",), ("promoted",)]


def test_a_worker_stopped_in_an_outage_says_why_and_leaves_its_fetch_to_the_next(open_rig):
    with open_rig("postgres", cases=500, workers=1) as rig:
        with catalogue.postgres_restarted(rig, Random()):
            rig.send(500)
            worker = rig.workers.pop()
            worker.until(lambda: "stream.worker waiting" in worker.output)
            assert worker.stop() == 1
        assert "Traceback" not in worker.output
        assert worker.output.splitlines()[-1].startswith("fleetdx: the ledger")
        rig.fill_up(1)
        assert rig.verify()[0] == {}
