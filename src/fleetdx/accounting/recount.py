"""Counting the sums of money afresh from the cases, after an upgrade or a change of time zone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, exists, select

from fleetdx.accounting.books import Books
from fleetdx.accounting.case_sums import risk
from fleetdx.accounting.job_runner import ABANDONED_SECONDS, JobRunner, StepHandler, StepWork
from fleetdx.accounting.transaction import Transactions
from fleetdx.domain.periods import day_of
from fleetdx.formats.fleet.sources import zone_of
from fleetdx.ledger import Ledger, jobs, outcomes, prices, totals
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.schema.cases import cases
from fleetdx.ledger.schema.money import confirmations
from fleetdx.ledger.sums import CaseSums, Forecast
from fleetdx.ledger.totals import Postings, day_number, in_unit

_PAGE = 5000


def keep_time_zone(transactions: Transactions, name: str | None) -> None:
    """Make this the fleet's time zone, or with None leave the ledger's, and bring the totals to its days."""
    ledger = transactions.ledger
    with ledger.read() as db:
        new = name if name != totals.time_zone(db) else None
    if new:
        ledger.transact(partial(_change_time_zone, name=new))
    runner = JobRunner(transactions, {"recount": recount_handler(ledger)})
    for _ in runner.steps(None if new else ABANDONED_SECONDS):
        pass


def _change_time_zone(db: Connection, name: str) -> None:
    totals.set_time_zone(db, name)  # from here on, writers post to the new days
    jobs.submit(db, "recount", [b""])


def recount_handler(ledger: Ledger) -> StepHandler:
    """Counts in a snapshot, which holds up nobody. What others post meanwhile adds to the result."""

    def count(_: bytes) -> StepWork:
        with ledger.snapshot() as db:
            correction = _correction(db)
        return lambda transaction: _correct(transaction.db, correction)

    return count


def recount(db: Connection) -> None:
    _correct(db, _correction(db))


def _correct(db: Connection, correction: Postings) -> None:
    correction.write(db)
    totals.delete_spent_money(db)


def _correction(db: Connection) -> Postings:
    """What the sums of money should be, less what they are."""
    zone, postings, position = zone_of(totals.time_zone(db)), Postings(), 0
    while confirmed := outcomes.confirmations_after(db, position, _PAGE):
        books, position = Books(db, postings), confirmed[-1][0]
        for _, row in confirmed:
            if row.verdict:
                books.confirm(row, +1)
        books.money(zone)
    pruned = Counter[tuple[int, str, int | None, bool]]()
    for page in _unconfirmed(db):
        books, rows = Books(db, postings), [Revision(*row) for row in page]
        books.count(rows)
        books.money(zone)
        pruned.update(
            (day_number(day_of(row.time, zone)), row.verdict, row.prices, bool(row.audit_rate))
            for row in rows
            if row.pruned and row.verdict
        )
    _count_pruned(db, pruned, postings)
    postings.take_back_money(db)
    return postings


def _unconfirmed(db: Connection) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    confirmed = exists().where(confirmations.c.case_id == cases.c.case_id)
    query = first = select(cases).where(~confirmed).order_by(cases.c.case_id).limit(_PAGE)
    while page := db.execute(query).all():
        yield page
        query = first.where(cases.c.case_id > page[-1].case_id)


def _count_pruned(
    db: Connection, pruned: Counter[tuple[int, str, int | None, bool]], postings: Postings
) -> None:
    """A pruned case has lost its diagnosis, so it gets the mean forecast of the others with its verdict."""
    others = postings.by_name(totals.CASES)
    for (day, verdict, prices_id, audited), count in pruned.items():
        costs = prices.load(db, prices_id)
        name = in_unit(verdict, costs.unit)
        forecast = _mean_forecast(others[name]) or Forecast(1, 0, risk(0, costs), stake=costs.diagnose)
        sums = CaseSums(audited, audited * costs.diagnose, unconfirmed=forecast)
        postings.add(totals.CASES, sums * count, name, day)


def _mean_forecast(sums: CaseSums) -> Forecast | None:
    bill, found = sums.bill, sums.confirmed
    of_confirmed = Forecast(
        found.cases,
        found.expected,
        found.risk,
        bill.cost_perfect - (found.cost.total - found.excess.total),
        bill.cost_nothing - found.cost_nothing,
        bill.cost_human - bill.cost_perfect - found.stake,
    )
    if not sums.diagnosed:
        return None
    return replace((sums.unconfirmed + of_confirmed) * (1 / sums.diagnosed), cases=1)
