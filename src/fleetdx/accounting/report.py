"""What the diagnoses cost. Everything here is read from running totals, however large the ledger is."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any, get_args

from msgspec import Struct, to_builtins
from msgspec.structs import replace
from sqlalchemy import Connection

from fleetdx.accounting.estimate import Estimate, estimate, shortfall
from fleetdx.domain.costs import PLACEHOLDER_UNIT, UNNAMED_UNIT, Bill, costliest_first
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Verdict
from fleetdx.domain.names import Faults
from fleetdx.domain.periods import ALWAYS, CalendarStep, Days, chosen_days, day_of, later
from fleetdx.evaluation.figures import figures
from fleetdx.formats.fleet.sources import zone_of
from fleetdx.ledger import Ledger, faults, outcomes, prices, totals
from fleetdx.ledger.sums import CaseSums, MistakeSums
from fleetdx.ledger.totals import by_unit, day_number

_BORROWED_MONTHS = 12  # a shorter period learns from the audits of the months around it
_OF_A_FEED = (
    "A raw feed's cases are confirmed by work orders, which show mostly its failures. "
    "Its cost is counted from those orders, and is not estimated."
)


class Report(Struct):
    """Of the cases in one unit of money whose time lies in some of the fleet's days.

    `bill` and `expected_cost` are over those that were confirmed. `note` says why `estimated` is None.
    `other_units` counts the cases of the same days that were priced in other units, and are left out.
    """

    first_day: date | None
    last_day: date | None
    time_zone: str
    bill: Bill
    expected_cost: float
    verdicts: dict[Verdict, int]
    audits: int
    audits_answered: int
    audit_cost: float
    estimated: Estimate | None
    note: str | None
    unit: str
    other_units: dict[str, int]

    @property
    def diagnosed(self) -> int:
        return sum(self.verdicts.values())

    @property
    def share_confirmed(self) -> float | None:
        return self.bill.cases / self.diagnosed if self.diagnosed else None

    @property
    def placeholder_costs(self) -> bool:
        return self.unit == PLACEHOLDER_UNIT

    @property
    def currency(self) -> str | None:
        return None if self.unit in (PLACEHOLDER_UNIT, UNNAMED_UNIT) else self.unit

    def figures(self) -> dict[str, Any]:
        rest: dict[str, Any] = to_builtins(self)
        del rest["bill"]
        derived = ("diagnosed", "share_confirmed", "currency", "placeholder_costs")
        return figures(self.bill) | {name: getattr(self, name) for name in derived} | rest


class Period(Struct):
    """One of a series. A fault's `cases` are those in which it was found."""

    first_day: date
    last_day: date
    report: Report
    _by_fault: Callable[[], dict[str, Bill]]

    @property
    def by_fault(self) -> dict[str, Bill]:
        """Read from the ledger only when asked for, since it is most of the work."""
        return self._by_fault()


class Mistake(Struct):
    """Misdiagnoses with the same faults named and found. `id` is their `confirmations.mistake`.

    `excess` is that of the cases that were priced in the unit in force.
    """

    id: int
    named: Faults
    real: Faults
    cases: int
    excess: float


class Reports:
    """Without a `unit`, money is in the one in force, unless the days have cases only in others."""

    def __init__(self, ledger: Ledger, clock: Callable[[], float]) -> None:
        self._ledger = ledger
        self._clock = clock

    def today(self) -> date:
        with self._ledger.read() as db:
            return day_of(self._clock(), zone_of(totals.time_zone(db)))

    def days(self, period: str | None = None, first: str | None = None, last: str | None = None) -> Days:
        """The days that a person asks for, as `chosen_days` reads them."""
        return chosen_days(period, first, last, self.today())

    def overall(self) -> Report:
        return self.of_days(ALWAYS)

    def of_days(self, days: Days, unit: str | None = None) -> Report:
        with self._ledger.snapshot() as db:
            return _Reader(db).report(days, unit)

    def by_fault(self, days: Days = ALWAYS, unit: str | None = None) -> dict[str, Bill]:
        """The confirmed cases' bill, split as `Costs.by_fault` splits it, and costliest first."""
        summed: dict[str, Bill] = defaultdict(Bill)
        with self._ledger.snapshot() as db:
            names, unit = faults.every(db), _Reader(db).unit(days, unit)
            for spelling, sums in by_unit(totals.FAULTS.of_days(db, days))[unit].items():
                summed[names(spelling)] += sums
        return costliest_first(
            {fault: _whole_counts(bill) for fault, bill in summed.items() if bill != Bill()}
        )

    def periods(
        self, days: CalendarStep | int = 1, count: int = 30, within: Days = ALWAYS, unit: str | None = None
    ) -> list[Period]:
        """Of the last `count` calendar steps, or runs of so many `days`, those with cases, oldest first."""
        with self._ledger.snapshot() as db:
            reader = _Reader(db)
            tomorrow = day_number(day_of(self._clock(), zone_of(reader.time_zone))) + 1
            # A machine with a wrong clock must not push the real days out of sight.
            spans = (totals.CASES.span(db, tomorrow), totals.CASES.span(db))
            counted = next(filter(None, (span and span.inside(within) for span in spans)), None)
            if counted is None:
                return []
            last = counted.last if isinstance(days, int) else Days.around(counted.last, days).last
            steps = islice(Days(within.first, min(last, within.last)).backwards(days), count)
            reports = [(step, reader.report(step, unit)) for step in steps if step.last >= counted.first]
        return [
            Period(*step, report, partial(self.by_fault, step, report.unit))
            for step, report in reversed(reports)
            if report.diagnosed
        ]

    def mistakes(self, limit: int = 50) -> list[Mistake]:
        """The costliest kinds of misdiagnosis."""
        found, kinds = [], defaultdict[str, MistakeSums](MistakeSums)
        with self._ledger.read() as db:
            in_force = prices.in_force(db).unit
            for unit, by_name in by_unit(totals.MISTAKES.overall(db)).items():
                for name, sums in by_name.items():
                    kinds[name] += sums if unit == in_force else MistakeSums(sums.cases)
            made = [(name, sums) for name, sums in kinds.items() if sums.cases]
            for name, sums in sorted(made, key=lambda kind: (-kind[1].excess, -kind[1].cases, kind[0]))[
                :limit
            ]:
                if kind := outcomes.mistake(db, int(name)):
                    found.append(Mistake(int(name), *kind, round(sums.cases), sums.excess))
        return found


class _Reader:
    """Makes reports from one snapshot, and reads nothing twice."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._sums = cache(lambda days: by_unit(totals.CASES.of_days(db, days)))
        self._costs = cache(partial(prices.in_unit, db))

    @cached_property
    def time_zone(self) -> str:
        return totals.time_zone(self._db)

    @cached_property
    def _unit_in_force(self) -> str:
        return prices.in_force(self._db).unit

    @cached_property
    def _watched(self) -> Days | None:
        return totals.LOOKS.span(self._db)

    @cached_property
    def _span(self) -> Days | None:
        spans = list(filter(None, (totals.CASES.span(self._db), self._watched)))
        return Days(min(s.first for s in spans), max(s.last for s in spans)) if spans else None

    def unit(self, days: Days, wanted: str | None) -> str:
        if wanted:
            if not self._costs(wanted):
                raise InputError(f"this ledger has no prices in the unit {wanted[:40]!r}")
            return wanted
        counts = self._counts(days)
        if not counts or self._unit_in_force in counts:
            return self._unit_in_force
        return max(counts, key=counts.__getitem__)

    def report(self, days: Days, wanted: str | None) -> Report:
        unit, counted = self.unit(days, wanted), self._span and self._span.inside(days)
        own = self._sums(days)[unit]
        sums, around = sum(own.values(), CaseSums()), self._around(counted, unit, own)
        of_a_feed = self._watched and self._watched.inside(Days(later(days.first, -1), later(days.last, 1)))
        note = _OF_A_FEED if of_a_feed else shortfall(own, around)
        costs = self._costs(unit)
        return Report(
            first_day=days.first if days.first > ALWAYS.first else counted and counted.first,
            last_day=days.last if days.last < ALWAYS.last else counted and counted.last,
            time_zone=self.time_zone,
            bill=_whole_counts(sums.bill),
            expected_cost=sums.confirmed.expected,
            verdicts={name: round(own.get(name, CaseSums()).diagnosed) for name in get_args(Verdict)},
            audits=round(sums.audits),
            audits_answered=round(sums.audited.cases),
            audit_cost=sums.audit_cost,
            estimated=estimate(own, around, costs) if costs and not note else None,
            note=note,
            unit=unit,
            other_units={other: count for other, count in self._counts(days).items() if other != unit},
        )

    def _counts(self, days: Days) -> dict[str, int]:
        units = sorted(self._sums(days).items())
        counts = {unit: round(sum(part.diagnosed for part in parts.values())) for unit, parts in units}
        return {unit: count for unit, count in counts.items() if count}

    def _around(self, days: Days | None, unit: str, own: Mapping[str, CaseSums]) -> dict[str, CaseSums]:
        if days is None or days.months >= _BORROWED_MONTHS:
            return {}
        wider = self._sums(days.widened(_BORROWED_MONTHS - days.months))[unit]
        return {verdict: sums + own.get(verdict, CaseSums()) * -1 for verdict, sums in wider.items()}


def _whole_counts(bill: Bill) -> Bill:
    return replace(
        bill,
        cases=round(bill.cases),
        false_positives=round(bill.false_positives),
        false_negatives=round(bill.false_negatives),
        escalations=round(bill.escalations),
    )
