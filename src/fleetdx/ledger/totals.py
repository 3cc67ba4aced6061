"""Running sums, so that no report has to read the cases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec.structs import astuple
from sqlalchemy import Connection, Integer, bindparam, func, literal_column, select, update

from fleetdx.domain.costs import Bill
from fleetdx.domain.sums import Sums
from fleetdx.ledger.schema.money import in_force, totals
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sums import AuditSums, CaseSums, HistorySums, LookSums, MistakeSums, QueueSums

_Sums = TypeVar("_Sums", bound=Sums)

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


@dataclass(frozen=True)
class Account(Generic[_Sums]):
    """One part of the totals: sums of one type, by day and by name. What was never counted is 0."""

    part: str
    kind: type[_Sums]

    def by_period(self, db: Connection, days: range) -> dict[int, dict[str, _Sums]]:
        """The sums of each step of `days` that has any, by its first day and then by name."""
        wanted = {"part": self.part, "start": days.start, "last": days.stop - 1, "step": days.step}
        stored: dict[tuple[int, str], dict[str, float]] = defaultdict(dict)
        for period, name, measure, amount in db.execute(_BY_PERIOD, wanted).all():
            stored[days[period], name][measure] = round(amount, _DECIMALS) + 0.0
        found: dict[int, dict[str, _Sums]] = defaultdict(lambda: defaultdict(self.kind))
        for (day, name), measures in stored.items():
            found[day][name] = _from_measures(self.kind(), measures)
        return found

    def of_day(self, db: Connection, day: int) -> dict[str, _Sums]:
        return self.by_period(db, range(day, day + 1))[day]

    def within(self, db: Connection, first: int, end: int) -> _Sums:
        """The sums of every name, from the day `first` to before the day `end`."""
        query = select(totals.c.measure, func.sum(totals.c.amount)).group_by(totals.c.measure)
        rows = db.execute(query.where(totals.c.part == self.part, totals.c.day >= first, totals.c.day < end))
        return _from_measures(self.kind(), dict(rows.all()))

    def overall(self, db: Connection) -> dict[str, _Sums]:
        """The sums over all days, by name."""
        return self.of_day(db, ALL_DAYS)


VERDICTS = Account("verdict", CaseSums)  # by day and verdict
STRATA = Account("stratum", CaseSums)  # for all days, by verdict and the fault that it named
FAULTS = Account("fault", Bill)  # by day and for all days: each fault's share of the bills
AUDITS = Account("audit", AuditSums)  # by day, against its budget
MISTAKES = Account("mistake", MistakeSums)  # by `confirmations.mistake`
QUEUE = Account("queue", QueueSums)  # by reason
LOOKS = Account("looks", LookSums)  # by day
HISTORY = Account("ledger", HistorySums)


class Postings:
    """Additions to the totals, gathered so that each row is written once."""

    def __init__(self) -> None:
        self._amounts: dict[tuple[str, int, str, str], float] = defaultdict(float)

    def add(self, account: Account[_Sums], sums: _Sums, name: str = "", day: int = ALL_DAYS) -> None:
        for measure, amount in _measures(sums):
            self._amounts[account.part, day, name, measure] += amount

    def write(self, db: Connection) -> None:
        """Call last in a transaction: every writer wants these rows, and they stay locked until it ends."""
        bulk.accumulate(db, totals, [(*key, amount) for key, amount in self._amounts.items() if amount])


def time_zone(db: Connection) -> str:
    return db.execute(select(in_force.c.time_zone)).scalar_one()  # type: ignore[no-any-return]


def set_time_zone(db: Connection, name: str) -> None:
    db.execute(update(in_force).values(time_zone=name))


def last_day(db: Connection, until: int = ALL_DAYS) -> int | None:
    """The latest day, up to `until`, on which a case was diagnosed."""
    day: int | None = db.scalar(
        select(func.max(totals.c.day)).where(totals.c.part == VERDICTS.part, totals.c.day <= until)
    )
    return day


def _measures(sums: Sums, prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, amount in zip(sums.__struct_encode_fields__, astuple(sums), strict=True):
        if isinstance(amount, Sums):
            yield from _measures(amount, prefix + name)
        elif amount:
            yield prefix + name, amount


def _from_measures(zero: _Sums, measures: Mapping[str, float], prefix: str = "") -> _Sums:
    return type(zero)(
        *(
            _from_measures(part, measures, prefix + name)
            if isinstance(part, Sums)
            else measures.get(prefix + name, 0.0)
            for name, part in zip(zero.__struct_encode_fields__, astuple(zero), strict=True)
        )
    )
