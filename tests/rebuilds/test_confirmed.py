import pytest

from fleetdx.rebuilds.confirmed import confirmed_cases
from tests.workshop import TURBO


def test_doubtful_cases_are_audited_more_often_and_so_each_stands_for_fewer(sqlite_workshops):
    workshop = sqlite_workshops.open(audit_rate=0.1, audit_budget=10_000).install()
    kinds = {"sure": TURBO, "doubtful": {"smoke": {"confidence": 0.8}, "knock": False}}
    cases = [{"case_id": f"{kind} {n}", "readings": kinds[kind]} for kind in kinds for n in range(600)]
    workshop.tell(
        *({"case_id": d["case_id"], "faults": ["turbo"]} for d in workshop.send(*cases) if d["audit"])
    )
    confirmed = list(confirmed_cases(workshop.ledger))
    sure, doubtful = ([c.stands_for for c in confirmed if c.case.case_id.startswith(kind)] for kind in kinds)
    assert len(doubtful) > 2 * len(sure)
    assert sum(sure) + sum(doubtful) == pytest.approx(1200)
    assert sum(sure) == pytest.approx(600, rel=0.2)
