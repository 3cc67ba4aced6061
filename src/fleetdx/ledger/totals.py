"""Running sums, so that no report has to read the cases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Generic, TypeVar

from msgspec.structs import astuple
from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, func, select, union_all, update

from fleetdx.domain.costs import Bill
from fleetdx.domain.periods import Days
from fleetdx.domain.sums import Sums
from fleetdx.ledger.schema.money import in_force, totals
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sums import (
    AuditSums,
    CaseSums,
    HistorySums,
    LookSums,
    MistakeSums,
    QueueSums,
    StratumSums,
)

_Sums = TypeVar("_Sums", bound=Sums)

ALL_DAYS = 2**31 - 1
DAY = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_DECIMALS = 7  # hides what floating point leaves of an amount that was added and taken away
_MONTHLY = " by month"
_FORMER_PARTS = "verdict", "fault", "mistake"  # of schema 0001: by UTC day, and without units


def _rows(piece: str) -> Select[str, str, float]:
    return select(*totals.c["name", "measure", "amount"]).where(
        totals.c.part == bindparam(f"{piece}_part"),
        totals.c.day.between(bindparam(f"{piece}_first"), bindparam(f"{piece}_last")),
    )


def _summing(*pieces: str) -> Select[str, str, float]:
    rows = union_all(*map(_rows, pieces)).subquery()
    return select(rows.c.name, rows.c.measure, func.sum(rows.c.amount)).group_by(rows.c.name, rows.c.measure)


_SUMS = {pieces: _summing(*pieces) for pieces in [("days",), ("days", "months", "rest")]}
_TIME_ZONE = select(in_force.c.time_zone)


@dataclass(frozen=True)
class Account(Generic[_Sums]):
    """One part of the totals: sums of one type, by day and by name. What was never counted is 0.

    The days of a `calendar` account are the fleet's own, and each month has its sums too. Others are UTC's.
    """

    part: str
    kind: type[_Sums]
    calendar: bool = False

    def of_day(self, db: Connection, day: int) -> dict[str, _Sums]:
        return self._read(db, days=(self.part, day, day))

    def within(self, db: Connection, first: int, end: int) -> _Sums:
        """The sums of every name, from the day `first` to before the day `end`."""
        return sum(self._read(db, days=(self.part, first, end - 1)).values(), self.kind())

    def of_days(self, db: Connection, days: Days) -> dict[str, _Sums]:
        """A calendar account's sums, by name."""
        first, last = map(day_number, days)
        if not (months := days.whole_months()):
            return self._read(db, days=(self.part, first, last))
        start, stop = map(day_number, months)
        before, after = (self.part, first, start - 1), (self.part, stop + 1, last)
        return self._read(db, days=before, months=(self.part + _MONTHLY, start, stop), rest=after)

    def overall(self, db: Connection) -> dict[str, _Sums]:
        """The sums of an account that has no days, by name."""
        return self.of_day(db, ALL_DAYS)

    def span(self, db: Connection, until: int = ALL_DAYS) -> Days | None:
        """From the first day with sums to the last, up to the day `until`."""
        counted = totals.c.part == self.part, totals.c.day <= until, totals.c.amount != 0
        days = select(totals.c.day).where(*counted).limit(1)
        first, last = (db.scalar(days.order_by(order)) for order in (totals.c.day, totals.c.day.desc()))
        return None if first is None or last is None else Days(_date(first), _date(last))

    def of_measures(self, named: Mapping[str, Mapping[str, float]]) -> dict[str, _Sums]:
        zero = self.kind()
        return defaultdict(self.kind, {name: _from_measures(zero, found) for name, found in named.items()})

    def _read(self, db: Connection, **pieces: tuple[str, int, int]) -> dict[str, _Sums]:
        wanted = {
            f"{piece}_{name}": value
            for piece, values in pieces.items()
            for name, value in zip(("part", "first", "last"), values, strict=True)
        }
        stored: dict[str, dict[str, float]] = defaultdict(dict)
        for name, measure, amount in db.execute(_SUMS[tuple(pieces)], wanted).all():
            stored[name][measure] = round(amount, _DECIMALS) + 0.0
        return self.of_measures(stored)


# Sums of money are named by `in_unit`, so that units are never added.
CASES = Account("cases", CaseSums, calendar=True)  # by verdict
FAULTS = Account("faults", Bill, calendar=True)  # each fault's share of the bills
MISTAKES = Account("mistakes", MistakeSums)  # by `confirmations.mistake`

STRATA = Account("stratum", StratumSums)  # by verdict and the fault that it named
AUDITS = Account("audit", AuditSums)  # by day, against its budget
QUEUE = Account("queue", QueueSums)  # by reason
LOOKS = Account("looks", LookSums)  # by day
HISTORY = Account("ledger", HistorySums)


class Postings:
    """Additions to the totals, gathered so that each row is written once."""

    def __init__(self) -> None:
        self._amounts: dict[tuple[str, int, str, str], float] = defaultdict(float)

    def add(self, account: Account[_Sums], sums: _Sums, name: str = "", day: int = ALL_DAYS) -> None:
        places = [(account.part, day)]
        if account.calendar:
            places.append((account.part + _MONTHLY, day + 1 - _date(day).day))
        for measure, amount in _measures(sums):
            for part, when in places:
                self._amounts[part, when, name, measure] += amount

    def by_name(self, account: Account[_Sums]) -> dict[str, _Sums]:
        """What has been added to an account, over all days."""
        added: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for (part, _, name, measure), amount in self._amounts.items():
            if part == account.part:
                added[name][measure] += amount
        return account.of_measures(added)

    def take_back_money(self, db: Connection) -> None:
        """Subtract every stored sum of money, whichever version of fleetdx posted it."""
        for part, day, name, measure, amount in db.execute(select(totals).where(_is_money())).all():
            self._amounts[part, day, name, measure] -= amount
        self._amounts = defaultdict(
            float, {k: a for k, a in self._amounts.items() if round(a, _DECIMALS + 2)}
        )

    def write(self, db: Connection) -> None:
        """Call last in a transaction: every writer wants these rows, and they stay locked until it ends."""
        rows = [
            (part, int(day), name, measure, float(amount))  # an array takes numbers of one type
            for (part, day, name, measure), amount in self._amounts.items()
            if amount
        ]
        bulk.accumulate(db, totals, rows)


def in_unit(name: object, unit: str) -> str:
    """No name holds a line break."""
    return f"{name}\n{unit}"


def by_unit(sums: Mapping[str, _Sums]) -> dict[str, dict[str, _Sums]]:
    """Sums of money by unit, and then by name."""
    found: dict[str, dict[str, _Sums]] = defaultdict(dict)
    for stored, part in sums.items():
        name, _, unit = stored.partition("\n")
        found[unit][name] = part
    return found


def delete_spent_money(db: Connection) -> None:
    """Delete the sums of money that have come to nothing."""
    db.execute(delete(totals).where(_is_money(), totals.c.amount == 0))


def _is_money() -> ColumnElement[bool]:
    parts = [CASES.part, FAULTS.part, MISTAKES.part, *_FORMER_PARTS]
    of_strata = [measure for measure, _ in _measures(StratumSums(), zeros=True)]
    former = (totals.c.part == STRATA.part) & totals.c.measure.not_in(of_strata)
    return totals.c.part.in_(parts + [part + _MONTHLY for part in parts]) | former


def time_zone(db: Connection, *, hold: bool = False) -> str:
    """With `hold`, it cannot change until this transaction ends."""
    name: str = db.execute(_TIME_ZONE.with_for_update(read=True) if hold else _TIME_ZONE).scalar_one()
    return name


def set_time_zone(db: Connection, name: str) -> None:
    db.execute(update(in_force).values(time_zone=name))


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH


def _date(number: int) -> date:
    return date.fromordinal(min(max(number + _EPOCH, 1), date.max.toordinal()))


def _measures(sums: Sums, prefix: str = "", *, zeros: bool = False) -> Iterator[tuple[str, float]]:
    for name, amount in zip(sums.__struct_encode_fields__, astuple(sums), strict=True):
        if isinstance(amount, Sums):
            yield from _measures(amount, prefix + name, zeros=zeros)
        elif amount or zeros:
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
