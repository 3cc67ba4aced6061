"""Drawing the confident verdicts that a person checks all the same."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import Connection

from fleetdx.ledger import outcomes, totals
from fleetdx.ledger.database import RaceError
from fleetdx.ledger.totals import DAY
from fleetdx.loop.drafts import Plan
from fleetdx.messages import Diagnosis


class Draw(NamedTuple):
    rates: list[float | None]  # each draft's `audit_rate`
    by_day: Counter[int]  # how many were newly chosen


class Audits:
    """A case is drawn once, at its first confident verdict, from a salted hash of its id.

    After a day on which `rate` would have passed the budget, the rate is lowered to spread the budget
    over the whole day. Once a day's budget is spent, nothing more is drawn.
    """

    def __init__(self, salt: bytes, rate: float, budget: int) -> None:
        self._hash = blake2b(key=salt, digest_size=6)
        self._rate = rate
        self._budget = budget

    def draw(self, db: Connection, plan: Plan, diagnoses: Sequence[Diagnosis]) -> Draw:
        """Set `audit` on the chosen."""
        drawn = {case_id: row.audit_rate for case_id, row in plan.stored.items()}
        answered = {case_id for case_id, row in plan.stored.items() if not row.revision}
        answered.update(outcomes.confirmations_of(db, plan.stored))
        allowance = cache(partial(self._allowance, db))
        draw = Draw([], Counter())
        for draft, diagnosis in zip(plan.drafts, diagnoses, strict=True):
            case_id = diagnosis.case_id
            rate = drawn.get(case_id)
            if rate is None and diagnosis.verdict != "escalate":
                rate = 0.0
                if self._rate and (lot := self._lot(case_id)) < self._rate and case_id not in answered:
                    days_rate, left = allowance(day := int(draft.time // DAY))
                    if lot < days_rate and draw.by_day[day] < left:
                        rate = days_rate
                        draw.by_day[day] += 1
                drawn[case_id] = rate
            diagnosis.audit = bool(rate) and diagnosis.verdict != "escalate"
            draw.rates.append(rate)
        return draw

    def spend(self, db: Connection, draw: Draw) -> None:
        """Take the draw from the budget; `RaceError` if another process spent it first."""
        totals.add(db, {("audit", day, "", "drawn"): audits for day, audits in draw.by_day.items()})
        if any(self._left(db, day) < 0 for day in draw.by_day):
            raise RaceError("the day's audits were drawn meanwhile")

    def _lot(self, case_id: str) -> float:
        hashed = self._hash.copy()
        hashed.update(case_id.encode())
        return int.from_bytes(hashed.digest()) / 2**48

    def _allowance(self, db: Connection, day: int) -> tuple[float, float]:
        """The day's rate, and what is left of its budget."""
        eve = totals.of_day(db, "verdict", day - 1)
        confident = eve["repair"]["diagnosed"] + eve["ok"]["diagnosed"]
        return min(self._rate, self._budget / max(confident, 1)), self._left(db, day)

    def _left(self, db: Connection, day: int) -> float:
        return self._budget - totals.of_day(db, "audit", day)[""]["drawn"]
