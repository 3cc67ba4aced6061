"""The short form of the fault suite. `python -m benchmarks faults` is the long one."""

import pkgutil
import sqlite3
from contextlib import closing

import pytest

from tests.faults import assets, catalogue
from tests.faults.rig import PARTITIONS

STEPS = list(catalogue.STEPS)
OF_SERVERS = [
    *catalogue.OF_POSTGRES,
    catalogue.redis_stopped,
    catalogue.redis_full,
    catalogue.redis_corrupted,
]
RUNS = {  # the database, the partitions, and the faults; two of Redis's also stop and kill a worker
    "kill at each step": ("postgres", 8, [catalogue.killed_once(*STEPS[at::2]) for at in range(2)]),
    "processes and servers": ("postgres", PARTITIONS, catalogue.OF_PROCESSES[2:] + OF_SERVERS),
    "sqlite": ("sqlite", PARTITIONS, [catalogue.disk_full, catalogue.worker_killed, catalogue.serve_killed]),
}


def test_each_step_to_be_killed_at_is_a_function():
    assert all(callable(pkgutil.resolve_name(target)) for _, target in catalogue.STEPS.values())


@pytest.mark.parametrize(("database", "partitions", "faults"), RUNS.values(), ids=RUNS)
@pytest.mark.long
def test_nothing_is_lost_or_doubled_under_faults(
    open_rig, fleet_model, tmp_path, database, partitions, faults
):
    calm = f"sqlite:///{tmp_path / 'calm.db'}"
    with open_rig(database, cases=100_000, kafka_partitions=partitions) as rig:
        rig.send(2_000)
        assert list(rig.suffer(faults, cases_each=600)) == faults
        rig.commands.run("models", "install", fleet_model, database_url=calm, redis_url=None)
        undisturbed = assets.fed_directly(calm, rig.traffic.sent)
        problems, figures = rig.verify()
        assert problems | assets.differences(assets.state_of(rig.database_url), undisturbed) == {}
    assert all(figures[name] for name in ("repair", "ok", "escalate", "rejects", "cases", "cost", "orders"))
    assert all(undisturbed.values())


def test_the_verifier_notices_each_kind_of_damage(open_rig, tmp_path):
    with open_rig("sqlite", cases=2_000) as rig:
        rig.send(2_000)
        assert rig.verify()[0] == {}
        with closing(sqlite3.connect(tmp_path / "fleetdx.db")) as database, database:
            database.executescript("""
                DELETE FROM cases WHERE case_id = 'sim-1';
                INSERT INTO revisions SELECT *, NULL FROM cases WHERE case_id = 'sim-2';
                DELETE FROM confirmations WHERE case_id LIKE 'sim-1%';
                DELETE FROM orders;
                UPDATE assets SET last_look = last_look - 86400;
                UPDATE totals SET amount = amount + 1;
            """)
        rig.traffic.sent.rejects.add(b"never sent")
        assert rig.verify()[0].keys() >= {
            "lost from the ledger",
            "published but not so stored",
            "doubled in the ledger",
            "outcome lost",
            "order lost",
            "last look never made",
            "wrong total",
            "bad message never rejected",
        }
