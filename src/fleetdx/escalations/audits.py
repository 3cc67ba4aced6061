"""Drawing the confident verdicts that a person checks all the same."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC
from functools import cache, partial
from hashlib import blake2b
from itertools import compress
from typing import NamedTuple

from sqlalchemy import Connection

from fleetdx.accounting.case_sums import LEAST_RISK, MOST_RISK
from fleetdx.domain.periods import Days, day_of, later
from fleetdx.ledger import outcomes, totals
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.sql.database import RaceError
from fleetdx.ledger.sums import AuditSums, CaseSums
from fleetdx.ledger.totals import DAY, Postings

_WEEK = 7


class Candidates(NamedTuple):
    """The revisions that are being diagnosed. Only a confident verdict is audited."""

    case_ids: Sequence[str]
    times: Sequence[float]
    confident: Sequence[bool]
    risks: Sequence[float]


class Draw(NamedTuple):
    rates: list[float | None]  # each candidate's `audit_rate`
    by_day: Counter[int]  # how many were newly chosen


class Audits:
    """A case is drawn once, at its first confident verdict, from a salted hash of its id.

    Its chance rises with its risk, and the mean chance of a week's cases is `rate`.

    After a day on which `rate` would have passed the budget, the rate is lowered to spread the budget
    over the whole day. Once a day's budget is spent, nothing more is drawn.
    """

    def __init__(self, salt: bytes, rate: float, budget: int) -> None:
        self._hash = blake2b(key=salt, digest_size=6)
        self._rate = rate
        self._budget = budget

    def draw(self, db: Connection, stored: Mapping[str, Revision], candidates: Candidates) -> Draw:
        """`stored` holds the revisions that the candidates follow."""
        drawn = {case_id: row.audit_rate for case_id, row in stored.items()}
        answered = {case_id for case_id, row in stored.items() if not row.revision}
        answered.update(outcomes.confirmations_of(db, stored))
        allowance = cache(partial(self._allowance, db))
        mean_risk = cache(partial(_mean_risk, db, candidates))
        highest = self._rate / LEAST_RISK  # for each unit of risk; most lots need no look at the ledger
        draw = Draw([], Counter())
        for case_id, time, confident, risk in zip(*candidates, strict=True):
            rate = drawn.get(case_id)
            if rate is None and confident:
                rate = 0.0
                if self._rate and (lot := self._lot(case_id)) < highest * risk and case_id not in answered:
                    days_rate, left = allowance(day := int(time // DAY))
                    if (
                        lot < (chance := rate_at_risk(days_rate, risk, mean_risk()))
                        and draw.by_day[day] < left
                    ):
                        rate = chance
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
        confident = _sure(totals.CASES.of_day(db, day - 1)).diagnosed
        return min(self._rate, self._budget / max(confident, 1)), self._left(db, day)

    def _left(self, db: Connection, day: int) -> float:
        return self._budget - totals.AUDITS.of_day(db, day)[""].drawn


def rate_at_risk(rate: float, risk: float, mean_risk: float) -> float:
    """In proportion to the risk, or flatter where the riskiest case's rate would pass 1.

    >>> rate_at_risk(0.02, 0.6, 0.3), rate_at_risk(1, 0.25, 0.3)
    (0.04, 1.0)
    """
    slope = rate / mean_risk
    if slope * MOST_RISK > 1 and mean_risk < MOST_RISK:
        slope = (1 - rate) / (MOST_RISK - mean_risk)
    return min(1.0, rate + slope * (risk - mean_risk))


def _mean_risk(db: Connection, candidates: Candidates) -> float:
    """Of these sure verdicts, and of those of the week before them."""
    risks = list(compress(candidates.risks, candidates.confident))
    day = day_of(next(compress(candidates.times, candidates.confident)), UTC)
    lately = _sure(totals.CASES.of_days(db, Days(later(day, -_WEEK), later(day, 1))))
    return (lately.risk + sum(risks)) / (lately.diagnosed + len(risks))


def _sure(sums: Mapping[str, CaseSums]) -> CaseSums:
    units = totals.by_unit(sums).values()
    return sum(
        (part for unit in units for verdict, part in unit.items() if verdict != "escalate"), CaseSums()
    )
