"""Mending what earlier versions stored under the times of wrong clocks. No message or verdict is changed."""

from sqlalchemy import ColumnElement, Connection, select, update

from fleetdx.accounting.confirmations import confirm_again
from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.times import EARLIEST, FURTHEST_AHEAD, is_ahead, is_impossible
from fleetdx.ledger import outcomes
from fleetdx.ledger.schema import cases as tables
from fleetdx.ledger.schema.money import confirmations

_PAGE = 2000


def mend_wrong_times(transaction: Transaction) -> bool:
    """Returns whether a case moved to another day, in which case the totals must be counted again."""
    db, cases, repairs = transaction.db, tables.cases, tables.repairs
    confirm_again(transaction, _corrected_under_a_wrong_clock(db))
    moved = 0
    for table in (cases, tables.revisions):
        wrong = _is_impossible(table.c.time, table.c.received_at)
        moved += db.execute(update(table).where(wrong).values(time=table.c.received_at)).rowcount
    for time, since in ((confirmations.c.time, confirmations.c.confirmed_at), (repairs.c.repaired_at, None)):
        of_case = select(cases.c.time).where(cases.c.case_id == time.table.c.case_id).scalar_subquery()
        wrong = _is_impossible(time, transaction.now if since is None else since) & of_case.is_not(None)
        db.execute(update(time.table).where(wrong).values({time: of_case}))
    return moved > 0


def _is_impossible(time: ColumnElement[float], since: ColumnElement[float] | float) -> ColumnElement[bool]:
    return ~time.between(EARLIEST, since + FURTHEST_AHEAD)


def _corrected_under_a_wrong_clock(db: Connection) -> list[str]:
    """The cases of several outcomes in which another one may now stand."""
    told = tables.outcomes
    corrected = db.scalars(select(told.c.case_id).where(told.c.number == 2)).all()
    return [
        case_id
        for start in range(0, len(corrected), _PAGE)
        for case_id, said in outcomes.of_cases(db, corrected[start : start + _PAGE]).items()
        if any(test(one.outcome.time, one.received_at) for one in said for test in (is_ahead, is_impossible))
    ]
