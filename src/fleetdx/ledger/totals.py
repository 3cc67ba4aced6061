"""Running sums, so that no report has to read the cases."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from sqlalchemy import Connection, Integer, bindparam, func, literal_column, select

from fleetdx.ledger import bulk
from fleetdx.ledger.schema import totals

Part = Literal[
    "verdict",  # by day and verdict: diagnoses, audits, and the bills of confirmed cases
    "stratum",  # the same for all days, by verdict and the fault that it named
    "fault",  # by day and for all days: each fault's share of the bills
    "audit",  # by day: how many were drawn against its budget
    "mistake",  # misdiagnoses, by `confirmations.mistake`
    "queue",  # escalations in the queue, by reason
    "ledger",  # imported cases, and changes to what a rebuild would read
]
Key = tuple[Part, int, str, str]  # part, day, name, measure
ALL_DAYS = 2**31 - 1
DAY = 86_400
_DECIMALS = 7  # hides what floating point leaves of an amount that was added and taken away

_START = bindparam("start", type_=Integer)
_PERIOD = ((totals.c.day - _START) // bindparam("step", type_=Integer)).label("period")
_BY_PERIOD = (
    select(_PERIOD, totals.c.name, totals.c.measure, func.sum(totals.c.amount))
    .where(totals.c.part == bindparam("part"), totals.c.day.between(_START, bindparam("last")))
    .group_by(literal_column("period"), totals.c.name, totals.c.measure)
)


class Sums(dict[str, float]):
    """Amounts by measure. What was never counted is 0."""

    def __missing__(self, measure: str) -> float:
        return 0.0

    def add(self, other: Mapping[str, float]) -> None:
        for measure, amount in other.items():
            self[measure] += amount


def add(db: Connection, amounts: Mapping[Key, float]) -> None:
    """Call last in a transaction: every writer wants these rows, and they stay locked until it ends."""
    bulk.accumulate(db, totals, [(*key, float(amount)) for key, amount in amounts.items() if amount])


def by_period(db: Connection, part: Part, days: range) -> dict[int, dict[str, Sums]]:
    """The sums of each step of `days` that has any, by its first day and then by name."""
    wanted = {"part": part, "start": days.start, "last": days.stop - 1, "step": days.step}
    found: dict[int, dict[str, Sums]] = defaultdict(lambda: defaultdict(Sums))
    for period, name, measure, amount in db.execute(_BY_PERIOD, wanted).all():
        found[days[period]][name][measure] = round(amount, _DECIMALS) + 0.0
    return found


def of_day(db: Connection, part: Part, day: int) -> dict[str, Sums]:
    return by_period(db, part, range(day, day + 1))[day]


def overall(db: Connection, part: Part) -> dict[str, Sums]:
    """The sums over all days, by name."""
    return of_day(db, part, ALL_DAYS)


def last_day(db: Connection, until: int = ALL_DAYS) -> int | None:
    """The latest day, up to `until`, on which a case was diagnosed."""
    day: int | None = db.scalar(
        select(func.max(totals.c.day)).where(totals.c.part == "verdict", totals.c.day <= until)
    )
    return day
