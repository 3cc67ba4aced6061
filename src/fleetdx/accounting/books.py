"""What one transaction adds to the running totals, and takes back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial

from msgspec.structs import replace
from sqlalchemy import Connection

from fleetdx.accounting.strata import Stratum, confirmed_sums
from fleetdx.domain.costs import Bill
from fleetdx.domain.messages import Reason, Verdict
from fleetdx.domain.names import Faults
from fleetdx.ledger import prices, totals
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.outcomes import Confirmation, split
from fleetdx.ledger.sums import CaseSums, HistorySums, LookSums, MistakeSums, QueueSums
from fleetdx.ledger.totals import ALL_DAYS, DAY, Postings

_Diagnosed = tuple[int, Verdict | None, Faults, int | None, float | None]  # day, ..., prices, audit rate


class Books:
    """A case is counted by its latest revision until it is confirmed, and from then on by its confirmation.

    Each amount follows from stored rows alone, so `times=-1` takes back exactly what was added.
    """

    def __init__(self, db: Connection) -> None:
        self.costs = cache(partial(prices.load, db))
        self._db = db
        self._diagnosed: Counter[_Diagnosed] = Counter()
        self._confirmed: Counter[tuple[_Diagnosed, str, int | None]] = Counter()
        self._expected: dict[_Diagnosed, float] = defaultdict(float)
        self._postings = Postings()

    def count(self, diagnosed: Iterable[tuple[Revision, Sequence[str]]]) -> None:
        """Unconfirmed revisions, each with the faults that it named."""
        self._diagnosed.update([_diagnosed(row, named) for row, named in diagnosed])

    def uncount(self, rows: Iterable[Revision]) -> None:
        self._diagnosed.subtract(
            _diagnosed(row, row.read_diagnosis().faults) for row in rows if row.diagnosis
        )

    def confirm(self, row: Confirmation, times: int) -> None:
        if row.verdict is None:
            self._postings.add(totals.HISTORY, HistorySums(imported=times))
            return
        diagnosed = _diagnosed(row, split(row.named))
        self._diagnosed[diagnosed] += times
        self._confirmed[diagnosed, row.faults, row.mistake] += times
        self._expected[diagnosed] += (row.expected_cost or 0.0) * times

    def queue(self, reason: Reason, escalations: int) -> None:
        self._postings.add(totals.QUEUE, QueueSums(escalations), reason)

    def looked(self, day: int, looks: LookSums) -> None:
        self._postings.add(totals.LOOKS, looks, day=day)

    def history_changed(self) -> None:
        self._postings.add(totals.HISTORY, HistorySums(changes=1))

    def write(self) -> None:
        """`Transactions` calls this, after everything else that the transaction changes."""
        for diagnosed, times in self._diagnosed.items():
            *_, prices_id, audit_rate = diagnosed
            audits = times if audit_rate else 0
            audit_cost = audits and audits * self.costs(prices_id).diagnose
            self._by_verdict(diagnosed, CaseSums(times, audits, audit_cost, self._expected[diagnosed]))
        for (diagnosed, faults, mistake), times in self._confirmed.items():
            self._charge(diagnosed, split(faults), mistake, times)
        self._postings.write(self._db)

    def _charge(self, diagnosed: _Diagnosed, real: Faults, mistake: int | None, times: int) -> None:
        day, verdict, named, prices_id, audit_rate = diagnosed
        charges = self.costs(prices_id).charges(verdict or "escalate", named, real)
        bill = sum(charges.values(), Bill())
        self._by_verdict(diagnosed, confirmed_sums(bill, real, audit_rate) * times)
        for fault, share in charges.items():
            if fault is not None:
                for when in (day, ALL_DAYS):
                    self._postings.add(
                        totals.FAULTS, replace(share, cases=fault in real) * times, fault, when
                    )
        if mistake is not None:
            self._postings.add(totals.MISTAKES, MistakeSums(1, bill.excess) * times, str(mistake))

    def _by_verdict(self, diagnosed: _Diagnosed, sums: CaseSums) -> None:
        day, verdict, named, *_ = diagnosed
        assert verdict
        self._postings.add(totals.VERDICTS, sums, verdict, day)
        self._postings.add(totals.STRATA, sums, str(Stratum.of(verdict, named)))


def _diagnosed(row: Revision | Confirmation, named: Sequence[str]) -> _Diagnosed:
    return int(row.time // DAY), row.verdict, tuple(named), row.prices, row.audit_rate
