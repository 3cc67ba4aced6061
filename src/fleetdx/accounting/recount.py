"""Counting the sums of money afresh from the cases, after an upgrade or a change of time zone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, exists, select

from fleetdx.accounting.books import Books
from fleetdx.accounting.case_sums import risk
from fleetdx.domain.periods import ALWAYS, day_of
from fleetdx.formats.fleet.sources import zone_of
from fleetdx.ledger import Ledger, outcomes, prices, totals
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.schema.cases import cases
from fleetdx.ledger.schema.money import confirmations
from fleetdx.ledger.sums import CaseSums, Forecast
from fleetdx.ledger.totals import Postings, day_number, in_unit

_PAGE = 5000


def keep_time_zone(ledger: Ledger, name: str | None) -> None:
    """Make this the fleet's time zone. None leaves the ledger's."""
    with ledger.read() as db:
        if name is None or name == totals.time_zone(db):
            return
    ledger.transact(partial(_change_time_zone, name=name))


def _change_time_zone(db: Connection, name: str) -> None:
    totals.set_time_zone(db, name)  # other writers now wait, and then post to the new days
    recount(db)


def recount(db: Connection) -> None:
    totals.clear_money(db)
    position = 0
    while confirmed := outcomes.confirmations_after(db, position, _PAGE):
        books, position = Books(db), confirmed[-1][0]
        for _, row in confirmed:
            if row.verdict:
                books.confirm(row, +1)
        books.write_money()
    zone, pruned = zone_of(totals.time_zone(db)), Counter[tuple[int, str, int | None, bool]]()
    for page in _unconfirmed(db):
        books, rows = Books(db), [Revision(*row) for row in page]
        books.count(rows)
        books.write_money()
        pruned.update(
            (day_number(day_of(row.time, zone)), row.verdict, row.prices, bool(row.audit_rate))
            for row in rows
            if row.pruned and row.verdict
        )
    _count_pruned(db, pruned)


def _unconfirmed(db: Connection) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    confirmed = exists().where(confirmations.c.case_id == cases.c.case_id)
    query = first = select(cases).where(~confirmed).order_by(cases.c.case_id).limit(_PAGE)
    while page := db.execute(query).all():
        yield page
        query = first.where(cases.c.case_id > page[-1].case_id)


def _count_pruned(db: Connection, pruned: Counter[tuple[int, str, int | None, bool]]) -> None:
    """A pruned case has lost its diagnosis, so it gets the mean forecast of the others with its verdict."""
    others, postings = totals.CASES.of_days(db, ALWAYS), Postings()
    for (day, verdict, prices_id, audited), count in pruned.items():
        costs = prices.load(db, prices_id)
        name = in_unit(verdict, costs.unit)
        forecast = _mean_forecast(others[name]) or Forecast(1, 0, risk(0, costs), stake=costs.diagnose)
        sums = CaseSums(audited, audited * costs.diagnose, unconfirmed=forecast)
        postings.add(totals.CASES, sums * count, name, day)
    postings.write(db)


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
