import os
import signal

import pytest

from fleetdx.domain.errors import UnavailableError
from fleetdx.engine.model.options import TrainSettings
from fleetdx.runtime import periodic_rebuilds, rebuild_process
from fleetdx.runtime.periodic_rebuilds import PeriodicRebuilds, RebuildSettings
from fleetdx.runtime.rebuild_job import OUTAGE_STATUS
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.training.train import train
from tests.rebuilds.rebuilding import Loop, history_of, labelled
from tests.servers import eventually


@pytest.fixture
def loop(sqlite_url):
    with Service.open(ServiceSettings(database_url=sqlite_url, audit_rate=0)) as service:
        loop = Loop(service)
        quick = TrainSettings(rows="minimised", method="exclusive", tables=8)
        loop.releases.install(train(history_of(labelled("old", 80)), settings=quick).model)
        yield loop.load(labelled("old", 80)).live(labelled("new", 40, ["doser"]))


def periodic(loop, interval, **more):
    settings = RebuildSettings(
        database_url=loop.service.settings.database_url, rebuild_interval=interval, **more
    )
    return PeriodicRebuilds(loop.service.ledger, loop.service.costs, settings)


def decisions(loop):
    return [done.decision for done in reversed(loop.releases.rebuilds.recent())]


def test_a_killed_rebuild_is_recorded_and_the_next_one_succeeds(loop):
    with periodic(loop, 0.05) as rebuilds:
        os.kill(eventually(lambda: rebuilds.process, every=0.005).pid, signal.SIGKILL)
        eventually(lambda: "promoted" in decisions(loop))
    assert decisions(loop) == ["failed", "promoted"]
    assert loop.share_right(labelled("after", 20, ["doser"])) > 0.9


def test_a_rebuild_gives_way_but_keeps_a_share_of_a_busy_core(loop):
    niceness = min(19, os.getpriority(os.PRIO_PROCESS, 0) + rebuild_process.NICENESS)
    with periodic(loop, 0.05) as rebuilds:
        pid = eventually(lambda: rebuilds.process, every=0.005).pid
        eventually(lambda: os.getpriority(os.PRIO_PROCESS, pid) == niceness, every=0.005)
        assert os.sched_getscheduler(pid) == os.sched_getscheduler(0)


def test_a_rebuild_that_outgrows_its_memory_is_ended_and_says_so(loop):
    with periodic(loop, 0, rebuild_memory_mb=15) as rebuilds:
        rebuilds.request()
        eventually(lambda: decisions(loop))
    assert decisions(loop) == ["failed"]
    assert "FLEETDX_REBUILD_MEMORY_MB, which is 15" in loop.releases.rebuilds.last().reason


def test_two_servers_on_one_ledger_make_one_model(loop):
    with periodic(loop, 0.05), periodic(loop, 0.05):
        eventually(lambda: decisions(loop))
    assert decisions(loop) == ["promoted"]


def test_with_no_interval_a_rebuild_runs_on_request_and_ends_with_the_server(loop):
    with periodic(loop, 0) as rebuilds:
        assert rebuilds.process is None
        rebuilds.request()
        process = eventually(lambda: rebuilds.process, every=0.005)
    assert process.poll() is not None
    assert decisions(loop) == []
    with periodic(loop, 0):  # the request outlives the server
        eventually(lambda: decisions(loop))
    assert (decisions(loop), loop.releases.rebuilds.asked_at()) == (["promoted"], None)


def test_a_request_whose_rebuild_is_killed_is_answered_by_the_failure(loop):
    with periodic(loop, 0) as rebuilds:
        rebuilds.request()
        os.kill(eventually(lambda: rebuilds.process, every=0.005).pid, signal.SIGKILL)
        eventually(lambda: decisions(loop))
    assert (decisions(loop), loop.releases.rebuilds.asked_at()) == (["failed"], None)


def test_a_request_outlives_an_outage_and_one_that_is_made_in_it_is_refused(private_postgres, monkeypatch):
    monkeypatch.setattr(periodic_rebuilds, "_AFTER_AN_OUTAGE_SECONDS", 0)
    with Service.open(ServiceSettings(database_url=private_postgres.url)) as service:
        loop = Loop(service)
        with periodic(loop, 0) as rebuilds:
            rebuilds.request()
            process = eventually(lambda: rebuilds.process, every=0.005)
            process.send_signal(signal.SIGSTOP)
            private_postgres.stop()
            process.send_signal(signal.SIGCONT)
            with pytest.raises(UnavailableError):
                rebuilds.request()
            assert process.wait() == OUTAGE_STATUS
            private_postgres.start()
            eventually(lambda: "waiting" in decisions(loop))
