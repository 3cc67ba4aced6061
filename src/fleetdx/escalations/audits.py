"""Drawing the confident verdicts that a person checks all the same."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, partial
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import Connection

from fleetdx.ledger import outcomes, totals
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.sql.database import RaceError
from fleetdx.ledger.sums import AuditSums
from fleetdx.ledger.totals import DAY, Postings


class Candidate(NamedTuple):
    """A revision that is being diagnosed. Only a confident verdict is audited."""

    case_id: str
    time: float
    confident: bool


class Draw(NamedTuple):
    rates: list[float | None]  # each candidate's `audit_rate`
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

    def draw(self, db: Connection, stored: Mapping[str, Revision], candidates: Sequence[Candidate]) -> Draw:
        """`stored` holds the revisions that the candidates follow."""
        drawn = {case_id: row.audit_rate for case_id, row in stored.items()}
        answered = {case_id for case_id, row in stored.items() if not row.revision}
        answered.update(outcomes.confirmations_of(db, stored))
        allowance = cache(partial(self._allowance, db))
        draw = Draw([], Counter())
        for case_id, time, confident in candidates:
            rate = drawn.get(case_id)
            if rate is None and confident:
                rate = 0.0
                if self._rate and (lot := self._lot(case_id)) < self._rate and case_id not in answered:
                    days_rate, left = allowance(day := int(time // DAY))
                    if lot < days_rate and draw.by_day[day] < left:
                        rate = days_rate
                        draw.by_day[day] += 1
                drawn[case_id] = rate
            draw.rates.append(rate)
        return draw

    def spend(self, db: Connection, draw: Draw) -> None:
        """Take the draw from the budget; `RaceError` if another process spent it first."""
        postings = Postings()
        for day, audits in draw.by_day.items():
            postings.add(totals.AUDITS, AuditSums(audits), day=day)
        postings.write(db)
        if any(self._left(db, day) < 0 for day in draw.by_day):
            raise RaceError("the day's audits were drawn meanwhile")

    def _lot(self, case_id: str) -> float:
        hashed = self._hash.copy()
        hashed.update(case_id.encode())
        return int.from_bytes(hashed.digest()) / 2**48

    def _allowance(self, db: Connection, day: int) -> tuple[float, float]:
        """The day's rate, and what is left of its budget."""
        eve = totals.VERDICTS.of_day(db, day - 1)
        confident = eve["repair"].diagnosed + eve["ok"].diagnosed
        return min(self._rate, self._budget / max(confident, 1)), self._left(db, day)

    def _left(self, db: Connection, day: int) -> float:
        return self._budget - totals.AUDITS.of_day(db, day)[""].drawn
