"""What the diagnoses cost. Everything here is read from running totals, however large the ledger is."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from functools import partial
from typing import Any, cast

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from fleetdx.accounting import strata
from fleetdx.accounting.estimate import Estimate, estimate, shortfall
from fleetdx.accounting.strata import Stratum
from fleetdx.domain.costs import Bill, Costs
from fleetdx.domain.messages import Verdict
from fleetdx.domain.names import Faults
from fleetdx.evaluation.figures import figures
from fleetdx.ledger import Ledger, faults, outcomes, totals
from fleetdx.ledger.sums import CaseSums
from fleetdx.ledger.totals import ALL_DAYS, DAY

_EPOCH = date(1970, 1, 1)


class Report(Struct):
    """`bill`, `savings` and `expected_cost` are over the cases that were both diagnosed and confirmed.

    `savings` credits no healthy case, unlike `bill.savings`. `note` says why `estimated` is None.
    """

    bill: Bill
    savings: float
    expected_cost: float
    verdicts: dict[Verdict, int]
    audits: int
    audit_cost: float
    estimated: Estimate | None
    note: str | None
    currency: str | None
    placeholder_costs: bool

    @property
    def diagnosed(self) -> int:
        return sum(self.verdicts.values())

    @property
    def share_confirmed(self) -> float | None:
        return self.bill.cases / self.diagnosed if self.diagnosed else None

    def figures(self) -> dict[str, Any]:
        """As `/v1/report` gives it."""
        rest: dict[str, Any] = to_builtins(self)
        del rest["bill"]
        return (
            figures(self.bill) | {"diagnosed": self.diagnosed, "share_confirmed": self.share_confirmed} | rest
        )


class Period(Struct):
    """The cases whose time lies in some days, in UTC. A fault's `cases` are those in which it was found."""

    first_day: date
    last_day: date
    report: Report
    _by_fault: Callable[[], dict[str, Bill]]

    @property
    def by_fault(self) -> dict[str, Bill]:
        """Read from the ledger only when asked for, since it is most of the work."""
        return self._by_fault()


class Mistake(Struct):
    """Misdiagnoses with the same faults named and found. `id` is their `confirmations.mistake`."""

    id: int
    named: Faults
    real: Faults
    cases: int
    excess: float


class Reports:
    def __init__(self, ledger: Ledger, costs: Costs, clock: Callable[[], float]) -> None:
        self._ledger = ledger
        self._costs = costs
        self._clock = clock

    def overall(self) -> Report:
        with self._ledger.read() as db:
            return self._report(strata.read(db, faults.every(db)))

    def by_fault(self) -> dict[str, Bill]:
        """Costliest first. What belongs to a case as a whole, such as its diagnosis, is under no fault."""
        return self._by_fault(range(ALL_DAYS, ALL_DAYS + 1))

    def periods(self, days: int = 1, count: int = 30) -> list[Period]:
        """Of `count` periods of `days` each that end with the latest case, those with cases, oldest first."""
        with self._ledger.read() as db:
            # A machine with a wrong clock must not push the real days out of sight.
            last = totals.last_day(db, until=int(self._clock() // DAY) + 1)
            if last is None and (last := totals.last_day(db)) is None:
                return []
            span = range(last + 1 - days * count, last + 1, days)
            sums = totals.VERDICTS.by_period(db, span)
        periods = []
        for start, by_verdict in sorted(sums.items()):
            report = self._report({Stratum(cast(Verdict, name)): part for name, part in by_verdict.items()})
            if report.diagnosed:
                bills = partial(self._by_fault, range(start, start + days, days))
                periods.append(Period(_date(start), _date(start + days - 1), report, bills))
        return periods

    def mistakes(self, limit: int = 50) -> list[Mistake]:
        """The costliest kinds of misdiagnosis."""
        found = []
        with self._ledger.read() as db:
            kinds = [(name, sums) for name, sums in totals.MISTAKES.overall(db).items() if sums.cases]
            for name, sums in sorted(kinds, key=lambda kind: (-kind[1].excess, kind[0]))[:limit]:
                if kind := outcomes.mistake(db, int(name)):
                    found.append(Mistake(int(name), *kind, round(sums.cases), sums.excess))
        return found

    def _by_fault(self, period: range) -> dict[str, Bill]:
        summed: dict[str, Bill] = defaultdict(Bill)
        with self._ledger.read() as db:
            names = faults.every(db)
            for spelling, sums in totals.FAULTS.by_period(db, period)[period.start].items():
                summed[names(spelling)] += sums
        bills = [(fault, _whole_counts(bill)) for fault, bill in summed.items() if bill != Bill()]
        return dict(sorted(bills, key=lambda item: (-item[1].cost, item[0])))

    def _report(self, by_stratum: Mapping[Stratum, CaseSums]) -> Report:
        sums = strata.total(by_stratum.values())
        verdicts: dict[Verdict, int] = {"repair": 0, "ok": 0, "escalate": 0}
        for stratum, part in by_stratum.items():
            verdicts[stratum.verdict] += round(part.diagnosed)
        return Report(
            bill=_whole_counts(sums.bill),
            savings=sums.confirmed.savings.total,
            expected_cost=sums.expected_cost,
            verdicts=verdicts,
            audits=round(sums.audits),
            audit_cost=sums.audit_cost,
            estimated=estimate(by_stratum, self._costs),
            note=shortfall(by_stratum),
            currency=self._costs.currency,
            placeholder_costs=self._costs.placeholder,
        )


def _whole_counts(bill: Bill) -> Bill:
    return replace(
        bill,
        cases=round(bill.cases),
        false_positives=round(bill.false_positives),
        false_negatives=round(bill.false_negatives),
        escalations=round(bill.escalations),
    )


def _date(day: int) -> date:
    return _EPOCH + timedelta(min(max(day, (date.min - _EPOCH).days), (date.max - _EPOCH).days))
