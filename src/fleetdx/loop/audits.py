"""Drawing the confident verdicts that a person checks all the same."""

from collections.abc import Sequence
from hashlib import blake2b

from sqlalchemy import Connection

from fleetdx.ledger import outcomes, totals
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.database import RaceError
from fleetdx.ledger.totals import DAY
from fleetdx.loop.drafts import Plan
from fleetdx.loop.strata import total
from fleetdx.messages import Diagnosis


class Audits:
    """A case is drawn once, at its first confident verdict, from a salted hash of its id.

    After a day on which `rate` would have passed the budget, the rate is lowered to spread the budget
    over the whole day. Once a day's budget is spent, nothing more is drawn.
    """

    def __init__(self, salt: bytes, rate: float, budget: int) -> None:
        self._hash = blake2b(key=salt, digest_size=6)
        self._rate = rate
        self._budget = budget

    def draw(self, db: Connection, plan: Plan, diagnoses: Sequence[Diagnosis]) -> list[float | None]:
        """Set `audit` on the chosen, and return each draft's `audit_rate`."""
        drawn = {case_id: row.audit_rate for case_id, row in plan.stored.items()}
        answered = outcomes.confirmations_of(db, plan.stored).keys() | {
            case_id for case_id, row in plan.stored.items() if not row.revision
        }
        days: dict[int, tuple[float, float]] = {}
        rates = []
        for draft, diagnosis in zip(plan.drafts, diagnoses, strict=True):
            rate = drawn.get(diagnosis.case_id)
            if diagnosis.verdict != "escalate":
                if rate is None:
                    lot = 1.0 if diagnosis.case_id in answered else self._lot(diagnosis.case_id)
                    rate = self._spend(db, days, int(draft.time // DAY), lot) if lot < self._rate else 0.0
                    drawn[diagnosis.case_id] = rate
                diagnosis.audit = rate > 0
            rates.append(rate)
        return rates

    def check_budget(self, db: Connection, rows: Sequence[Revision], stored: dict[str, Revision]) -> None:
        """With the totals written and locked: `RaceError` if another process spent the budget first."""
        old = {case_id for case_id, row in stored.items() if row.audit_rate}
        for day in {int(row.time // DAY) for row in rows if row.audit_rate and row.case_id not in old}:
            if self._allowance(db, day)[1] < 0:
                raise RaceError("the day's audits were drawn meanwhile")

    def _lot(self, case_id: str) -> float:
        if not self._rate:
            return 1.0
        hashed = self._hash.copy()
        hashed.update(case_id.encode())
        return int.from_bytes(hashed.digest()) / 2**48

    def _spend(self, db: Connection, days: dict[int, tuple[float, float]], day: int, lot: float) -> float:
        rate, left = days.get(day) or self._allowance(db, day)
        chosen = lot < rate and left > 0
        days[day] = rate, left - chosen
        return rate if chosen else 0.0

    def _allowance(self, db: Connection, day: int) -> tuple[float, float]:
        """The day's rate, and what is left of its budget."""
        sums = totals.by_day(db, "verdict", day - 1, day)
        confident = sums[day - 1]["repair"]["diagnosed"] + sums[day - 1]["ok"]["diagnosed"]
        rate = min(self._rate, self._budget / confident) if confident > 0 else self._rate
        return rate, self._budget - total(sums[day].values())["audits"]
