"""What one transaction adds to the running totals, and takes back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial

from msgspec.structs import asdict
from sqlalchemy import Connection

from fleetdx.costs import Bill
from fleetdx.ledger import prices, totals
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.outcomes import Confirmation, split
from fleetdx.ledger.totals import ALL_DAYS, DAY, Key, Part
from fleetdx.loop.strata import Stratum, moments
from fleetdx.messages import Reason, Verdict
from fleetdx.names import Faults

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
        self._amounts: dict[Key, float] = defaultdict(float)

    def count(self, diagnosed: Iterable[tuple[Revision, Sequence[str]]]) -> None:
        """Unconfirmed revisions, each with the faults that it named."""
        self._diagnosed.update([_diagnosed(row, named) for row, named in diagnosed])

    def uncount(self, rows: Iterable[Revision]) -> None:
        self._diagnosed.subtract(
            _diagnosed(row, row.read_diagnosis().faults) for row in rows if row.diagnosis
        )

    def confirm(self, row: Confirmation, times: int) -> None:
        if row.verdict is None:
            self._amounts["ledger", ALL_DAYS, "", "imported"] += times
            return
        diagnosed = _diagnosed(row, split(row.named))
        self._diagnosed[diagnosed] += times
        self._confirmed[diagnosed, row.faults, row.mistake] += times
        self._by_verdict(diagnosed, {"expected_cost": row.expected_cost or 0.0}, times)

    def queue(self, reason: Reason, escalations: int) -> None:
        self._amounts["queue", ALL_DAYS, reason, "open"] += escalations

    def history_changed(self) -> None:
        self._amounts["ledger", ALL_DAYS, "", "changes"] += 1

    def close(self) -> None:
        """Write it all, after everything else that the transaction changes."""
        for diagnosed, times in self._diagnosed.items():
            *_, prices_id, audit_rate = diagnosed
            audit = {"audits": 1, "audit_cost": self.costs(prices_id).diagnose} if audit_rate else {}
            self._by_verdict(diagnosed, {"diagnosed": 1, **audit}, times)
        for (diagnosed, faults, mistake), times in self._confirmed.items():
            self._charge(diagnosed, split(faults), mistake, times)
        totals.add(self._db, self._amounts)

    def _charge(self, diagnosed: _Diagnosed, real: Faults, mistake: int | None, times: int) -> None:
        day, verdict, named, prices_id, audit_rate = diagnosed
        charges = self.costs(prices_id).charges(verdict or "escalate", named, real)
        bill = sum(charges.values(), Bill())
        self._by_verdict(diagnosed, asdict(bill) | moments(bill, real, audit_rate), times)
        for fault, share in charges.items():
            if fault is not None:
                for when in (day, ALL_DAYS):
                    self._add("fault", when, fault, asdict(share) | {"cases": fault in real}, times)
        if mistake is not None:
            self._add("mistake", ALL_DAYS, str(mistake), {"cases": 1, "excess": bill.excess}, times)

    def _by_verdict(self, diagnosed: _Diagnosed, amounts: dict[str, float], times: int) -> None:
        day, verdict, named, *_ = diagnosed
        assert verdict
        self._add("verdict", day, verdict, amounts, times)
        self._add("stratum", ALL_DAYS, str(Stratum.of(verdict, named)), amounts, times)

    def _add(self, part: Part, day: int, name: str, amounts: dict[str, float], times: int) -> None:
        for measure, amount in amounts.items():
            self._amounts[part, day, name, measure] += amount * times


def _diagnosed(row: Revision | Confirmation, named: Sequence[str]) -> _Diagnosed:
    return int(row.time // DAY), row.verdict, tuple(named), row.prices, row.audit_rate
