"""The short form of the fault suite. `python -m benchmarks faults` is the long one."""

import pkgutil
import sqlite3
from contextlib import closing

import pytest

from tests.faults import catalogue

RUNS = {
    "kill at each step": ("postgres", catalogue.AT_EACH_STEP),
    "processes and servers": (
        "postgres",
        catalogue.OF_PROCESSES + catalogue.OF_POSTGRES + catalogue.OF_REDIS,
    ),
    "sqlite": ("sqlite", [catalogue.disk_full, catalogue.worker_killed, catalogue.serve_killed]),
}


def test_each_step_to_be_killed_at_is_a_function():
    assert all(callable(pkgutil.resolve_name(target)) for _, target in catalogue.STEPS.values())


@pytest.mark.parametrize(("database", "faults"), RUNS.values(), ids=RUNS)
@pytest.mark.long
def test_nothing_is_lost_or_doubled_under_faults(open_rig, database, faults):
    with open_rig(database, cases=100_000) as rig:
        assert list(rig.suffer(faults, cases_each=1_000)) == faults
        problems, figures = rig.verify()
    assert problems == {}
    assert all(figures[name] for name in ("repair", "ok", "escalate", "rejects", "cases", "cost"))


def test_the_verifier_notices_each_kind_of_damage(open_rig, tmp_path):
    with open_rig("sqlite", cases=1_000) as rig:
        rig.send(1_000)
        assert rig.verify()[0] == {}
        with closing(sqlite3.connect(tmp_path / "fleetdx.db")) as database, database:
            database.executescript("""
                DELETE FROM cases WHERE case_id = 'sim-1';
                INSERT INTO revisions SELECT *, NULL FROM cases WHERE case_id = 'sim-2';
                DELETE FROM confirmations WHERE id = 1;
                UPDATE totals SET amount = amount + 1;
            """)
        rig.traffic.sent.rejects.add(b"never sent")
        assert rig.verify()[0].keys() >= {
            "lost from the ledger",
            "published but not so stored",
            "doubled in the ledger",
            "outcome lost",
            "wrong total",
            "bad message never rejected",
        }
