"""Runs of diagnosed cases, read through the index on their arrival."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Row, func, select, tuple_

from fleetdx.domain.messages import Case, stored_case
from fleetdx.ledger.schema.cases import cases
from fleetdx.ledger.schema.money import confirmations
from fleetdx.ledger.sql.database import Ledger

_ARRIVAL = cases.c["received_at", "case_id"]
_DIAGNOSED = select(*_ARRIVAL, func.coalesce(cases.c.merged, cases.c.message).label("case")).where(
    cases.c.diagnosis.is_not(None)
)
_OLDEST_FIRST = _DIAGNOSED.order_by(*_ARRIVAL)
_NEWEST_FIRST = _DIAGNOSED.order_by(*(column.desc() for column in _ARRIVAL))


def then_and_now(ledger: Ledger, size: int, seconds_apart: float) -> tuple[list[Case], list[Case]]:
    """Up to `size` earlier cases, and the latest `size`. No case is in both.

    The earlier ones end `seconds_apart` before the latest case, or are the first of a younger ledger.
    """
    with ledger.read() as db:
        latest = db.execute(_NEWEST_FIRST.limit(size)).all()
        if len(latest) < size:
            return [], _decoded(latest)
        before = tuple_(*_ARRIVAL) < tuple_(*latest[-1][:2])
        long_before = tuple_(*_ARRIVAL) < tuple_(*min(latest[-1][:2], (latest[0][0] - seconds_apart, "")))
        earlier = db.execute(_NEWEST_FIRST.where(long_before).limit(size)).all()
        if len(earlier) < size:
            earlier = db.execute(_OLDEST_FIRST.where(before).limit(size)).all()
    return _decoded(earlier), _decoded(latest)


def ordinary(ledger: Ledger, size: int = 1000) -> list[Case]:
    """The latest cases in which nobody has found a fault; if there are none, the latest of all."""
    found = select(confirmations).where(
        confirmations.c.case_id == cases.c.case_id, confirmations.c.faults != ""
    )
    with ledger.read() as db:
        rows = db.execute(_NEWEST_FIRST.where(~found.exists()).limit(size)).all()
        return _decoded(rows or db.execute(_NEWEST_FIRST.limit(size)))


def _decoded(rows: Iterable[Row[*tuple[Any, ...]]]) -> list[Case]:
    return [stored_case(row.case) for row in rows]
