"""Running sums, so that no report has to read the cases."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from sqlalchemy import Connection, func, select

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


def by_day(db: Connection, part: Part, first: int, last: int) -> dict[int, dict[str, Sums]]:
    """The sums of each day in this range that has any, by name."""
    query = select(*totals.c["day", "name", "measure", "amount"])
    found: dict[int, dict[str, Sums]] = defaultdict(lambda: defaultdict(Sums))
    for day, name, measure, amount in db.execute(
        query.where(totals.c.part == part, totals.c.day.between(first, last))
    ).all():
        found[day][name][measure] = round(amount, _DECIMALS) + 0.0
    return found


def overall(db: Connection, part: Part) -> dict[str, Sums]:
    """The sums over all days, by name."""
    return by_day(db, part, ALL_DAYS, ALL_DAYS)[ALL_DAYS]


def last_day(db: Connection, until: int = ALL_DAYS) -> int | None:
    """The latest day, up to `until`, on which a case was diagnosed."""
    day: int | None = db.scalar(
        select(func.max(totals.c.day)).where(totals.c.part == "verdict", totals.c.day <= until)
    )
    return day
