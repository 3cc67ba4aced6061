"""What the listings hold is tested through the API; this holds them to their indexes."""

import pytest
from sqlalchemy import event

from fleetdx.ledger import Ledger
from fleetdx.ledger.listings.browse import Browse
from fleetdx.ledger.sql.cursors import cursor_of

LISTINGS = {
    "recent": lambda browse: browse.recent(cursor_of((1.0, "a")), 10),
    "of_asset": lambda browse: browse.of_asset("truck-1", cursor_of((1.0, "a")), 10),
    "starting": lambda browse: browse.starting("a", cursor_of(["a1"]), 10),
    "assets": lambda browse: browse.assets("truck", 10),
    "misdiagnosed": lambda browse: browse.misdiagnosed(1, cursor_of([5]), 10),
}


@pytest.mark.parametrize("listing", LISTINGS)
def test_a_page_neither_scans_nor_sorts(sqlite_url, listing):
    plan = []

    def explain(db, cursor, statement, parameters, *_):
        plan.extend(step[-1] for step in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters))

    with Ledger.open(sqlite_url) as ledger:
        event.listen(ledger.engine, "before_cursor_execute", explain)
        LISTINGS[listing](Browse(ledger))
    of_tables = [step for step in plan if "SUBQUERY" not in step and "json_each" not in step]
    assert {step.split()[0] for step in of_tables} == {"SEARCH"}, plan
