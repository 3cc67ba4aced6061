"""What one transaction adds to the running totals, and takes back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection

from fleetdx.accounting import case_sums, strata
from fleetdx.accounting.strata import Stratum
from fleetdx.domain.costs import Bill
from fleetdx.domain.messages import Diagnosis, Gist, Reason, Verdict
from fleetdx.domain.names import Faults
from fleetdx.domain.periods import day_of
from fleetdx.formats.fleet.sources import zone_of
from fleetdx.ledger import prices, totals
from fleetdx.ledger.cases import Entry, Revision
from fleetdx.ledger.outcomes import Confirmation, split
from fleetdx.ledger.sums import CaseSums, HistorySums, LookSums, MistakeSums, QueueSums, StratumSums
from fleetdx.ledger.totals import Postings, day_number, in_unit


class _Told(msgspec.Struct, gc=False):
    """The part of a stored diagnosis that the totals need."""

    faults: Faults
    expected_cost: float


_QUARTER_HOUR = 900  # seconds; no time zone starts a day within one
_TOLD = msgspec.json.Decoder(_Told)
_Counted = tuple[float, float, int]  # a case's time and expected cost, and whether it is added or taken back


class _CaseKind(NamedTuple):
    """What is the same in cases that have the same bill. `real` is None until they are confirmed."""

    verdict: Verdict
    named: Faults
    prices: int | None
    audited: bool
    real: Faults | None = None
    audit_rate: float | None = None  # of a blind audit that was answered
    mistake: int | None = None


class Books:
    """A case is counted by its latest revision until it is confirmed, and from then on by its confirmation.

    Each amount follows from stored rows alone, so `times=-1` takes back exactly what was added.
    """

    def __init__(self, db: Connection, postings: Postings | None = None) -> None:
        self.costs = partial(prices.load, db)
        self._db = db
        self._cases: dict[tuple[Any, ...], list[_Counted]] = defaultdict(list)
        self._postings = postings or Postings()
        self._bill = cache(self._billed)
        self._shares = cache(self._shared)

    def uncount(self, rows: Iterable[Revision]) -> None:
        self.count(rows, -1)

    def count(self, rows: Iterable[Revision], times: int = 1) -> None:
        """The latest revisions of unconfirmed cases."""
        for row in rows:
            if row.diagnosis:
                self._count(row, _TOLD.decode(row.diagnosis), times)

    def count_new(self, entries: Iterable[Entry]) -> None:
        """The same, where what they say is at hand."""
        for entry in entries:
            self._count(entry.row, entry.gist, 1)

    def confirm(self, row: Confirmation, times: int) -> None:
        if row.verdict is None:
            self._postings.add(totals.HISTORY, HistorySums(imported=times))
            return
        said = row.verdict, split(row.named), row.prices, bool(row.audit_rate or row.seen_audit)
        kind = *said, split(row.faults), row.audit_rate, row.mistake
        self._cases[kind].append((row.time, row.expected_cost or 0.0, times))

    def queue(self, reason: Reason, escalations: int) -> None:
        self._postings.add(totals.QUEUE, QueueSums(escalations), reason)

    def looked(self, day: int, looks: LookSums) -> None:
        self._postings.add(totals.LOOKS, looks, day=day)

    def history_changed(self) -> None:
        self._postings.add(totals.HISTORY, HistorySums(changes=1))

    def write(self) -> None:
        """`Transactions` calls this, after everything else that the transaction changes."""
        for kind, cases in self._kinds():
            confirmed = StratumSums() if kind.real is None else strata.confirmed_sums(kind.audit_rate)
            sums = (StratumSums(1) + confirmed) * sum(times for *_, times in cases)
            self._postings.add(totals.STRATA, sums, str(Stratum.of(kind.verdict, kind.named)))
        self.money(zone_of(totals.time_zone(self._db, hold=True) if self._cases else None)).write(self._db)

    def money(self, zone: tzinfo) -> Postings:
        """The postings with the cases' money added, by the days of `zone`. Call it once."""
        day_at = cache(lambda quarter: day_number(day_of(quarter * _QUARTER_HOUR, zone)))
        for kind, cases in self._kinds():
            costs, by_day = self.costs(kind.prices), defaultdict[int, list[_Counted]](list)
            for counted in cases:
                by_day[day_at(counted[0] // _QUARTER_HOUR)].append(counted)
            for day, some in by_day.items():
                expected = sum([times * cost for _, cost, times in some])
                risks = sum([times * case_sums.risk(cost, costs) for _, cost, times in some])
                self._post(kind, day, sum([times for _, _, times in some]), expected, risks)
        return self._postings

    def _count(self, row: Revision, told: _Told | Gist | Diagnosis, times: int) -> None:
        kind = row.verdict, tuple(told.faults), row.prices, bool(row.audit_rate)
        self._cases[kind].append((row.time, told.expected_cost, times))

    def _kinds(self) -> Iterator[tuple[_CaseKind, list[_Counted]]]:
        """They are kept as plain tuples, which are quicker to make for each case."""
        return ((_CaseKind(*fields), cases) for fields, cases in self._cases.items())

    def _post(self, kind: _CaseKind, day: int, cases: int, expected: float, risks: float) -> None:
        costs, add = self.costs(kind.prices), self._postings.add
        name, if_right = in_unit(kind.verdict, costs.unit), self._bill(*kind[:3], kind.named)
        if kind.audited:
            add(totals.CASES, CaseSums(cases, cases * costs.diagnose), name, day)
        if kind.real is None:
            add(totals.CASES, case_sums.unconfirmed_sums(if_right, cases, expected, risks), name, day)
            return
        bill = self._bill(*kind[:3], kind.real)
        sums = case_sums.confirmed_sums(if_right, bill, kind.audit_rate, cases, expected, risks)
        add(totals.CASES, sums, name, day)
        for fault, share in self._shares(*kind[:3], kind.real).items():
            add(totals.FAULTS, share * cases, in_unit(fault, costs.unit), day)
        if kind.mistake is not None:
            add(totals.MISTAKES, MistakeSums(1, bill.excess) * cases, in_unit(kind.mistake, costs.unit))

    def _billed(self, verdict: Verdict, named: Faults, prices_id: int | None, real: Faults) -> Bill:
        return self.costs(prices_id).bill(verdict, named, real)

    def _shared(
        self, verdict: Verdict, named: Faults, prices_id: int | None, real: Faults
    ) -> dict[str, Bill]:
        return self.costs(prices_id).by_fault(verdict, named, real)
