"""Pruning the cases that no outcome will come for."""

from collections.abc import Iterator
from functools import partial

from sqlalchemy import Connection, delete, exists, select, tuple_, update

from fleetdx.ledger.schema.cases import cases, escalations, notes, repairs, revisions
from fleetdx.ledger.schema.money import confirmations
from fleetdx.ledger.sql.bulk import among
from fleetdx.ledger.sql.database import Ledger

_PAGE = 1000


def prune(ledger: Ledger, before: float) -> Iterator[int]:
    """Prune the unconfirmed cases last revised before then, but for open escalations. Yields counts.

    A case's id stays, so that a replay is known for one. Totals and outcomes are not touched.
    """
    arrival = cases.c["received_at", "case_id"]
    old = select(*arrival).where(cases.c.diagnosis.is_not(None), cases.c.received_at < before)
    query = old = old.order_by(*arrival).limit(_PAGE)
    while True:
        with ledger.read() as db:
            page = db.execute(query).all()
            unneeded = _unneeded(db, [row.case_id for row in page], before)
        if not page:
            break
        yield ledger.transact(partial(_prune, case_ids=unneeded, before=before)) if unneeded else 0
        query = old.where(tuple_(*arrival) > tuple(page[-1]))
    ledger.transact(lambda db: db.execute(delete(repairs).where(repairs.c.repaired_at < before)))


def _unneeded(db: Connection, case_ids: list[str], before: float) -> list[str]:
    confirmed = exists().where(confirmations.c.case_id == cases.c.case_id)
    escalated = exists().where(escalations.c.case_id == cases.c.case_id, escalations.c.closed_at.is_(None))
    old = among(cases.c.case_id, case_ids) & (cases.c.received_at < before)
    return list(db.scalars(select(cases.c.case_id).where(old, ~confirmed, ~escalated)))


def _prune(db: Connection, case_ids: list[str], before: float) -> int:
    locking = select(cases.c.case_id).where(among(cases.c.case_id, case_ids)).order_by(cases.c.case_id)
    db.execute(locking.with_for_update()).all()
    case_ids = _unneeded(db, case_ids, before)  # an outcome may have come before the lock
    for table in (revisions, escalations, notes):
        db.execute(delete(table).where(among(table.c.case_id, case_ids)))
    emptied = dict.fromkeys(("asset", "message", "merged", "diagnosis"))
    db.execute(update(cases).where(among(cases.c.case_id, case_ids)).values(emptied))
    return len(case_ids)
