import gzip
import sqlite3
from contextlib import closing

import pytest

from tests.ledger.test_kept import KEPT
from tests.workshop import Workshops

SUMS = "cases", "cost_perfect", "cost_human", "wasted_repairs", "misses", "human_diagnoses", "diagnosed"


@pytest.mark.parametrize("name", ["0001", "0001-renamed"])
@pytest.mark.parametrize("zone", [None, "Pacific/Kiritimati"])
def test_a_released_ledger_keeps_its_sums_its_prices_and_its_pruned_cases(tmp_path, name, zone):
    (path := tmp_path / "kept.db").write_bytes(gzip.decompress((KEPT / f"{name}.db.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as db, db:
        kept = dict(
            db.execute("SELECT measure, sum(amount) FROM totals WHERE part = 'verdict' GROUP BY measure")
        )
        db.execute(
            "UPDATE cases SET asset = NULL, message = NULL, merged = NULL, diagnosis = NULL"
            " WHERE case_id NOT IN (SELECT case_id FROM confirmations UNION SELECT case_id FROM escalations)"
        )
    with Workshops(f"sqlite:///{path}") as workshops:
        workshop = workshops.open(time_zone=zone)
        report, days = workshop.report(), workshop.service.reports.periods("day")
    assert [report[measure] for measure in SUMS] == [kept.get(measure, 0) for measure in SUMS]
    assert sum(day.report.diagnosed for day in days) == kept["diagnosed"] > 0
    assert workshop.service.costs.currency == report["currency"] == "EUR"
