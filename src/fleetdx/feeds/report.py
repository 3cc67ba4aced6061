"""What a feed's verdicts cost, against letting things fail and against checking every new code.

The figures are plain sums over the recorded orders, and are the excess over repairing just what was broken.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import fsum, inf
from statistics import median
from typing import Any

import numpy as np
from msgspec import Struct, to_builtins
from sqlalchemy import Connection

from fleetdx.domain.costs import Bill, Costs
from fleetdx.feeds.looks.episodes import bill_of_actions, bill_of_miss, first_action, warned_at
from fleetdx.feeds.looks.pace import DAY
from fleetdx.feeds.watched import pace_of
from fleetdx.ledger import faults, outcomes, totals
from fleetdx.ledger.feed import orders
from fleetdx.ledger.feed.troubles import Trouble
from fleetdx.ledger.listings import feed_past
from fleetdx.ledger.totals import ALL_DAYS


class Failure(Struct, gc=False):
    """One fault of an unplanned order. `warning_days` is None if it was not caught."""

    fault: str
    warning_days: float | None
    after_code: bool


class Catches(Struct):
    """`warning_days` is the median time from the verdict to the order, among those caught."""

    failures: int
    caught: int
    caught_share: float | None
    warning_days: float | None

    @property
    def percent(self) -> str:
        """Rounded down, so that 100% is all of them."""
        return f"{100 * self.caught // self.failures}%" if self.failures else "-"

    @classmethod
    def of(cls, failures: Sequence[Failure]) -> "Catches":
        warnings = [failure.warning_days for failure in failures if failure.warning_days is not None]
        share = len(warnings) / len(failures) if failures else None
        return cls(len(failures), len(warnings), share, round(median(warnings), 1) if warnings else None)


class FeedReport(Struct):
    """`awaited` counts the repair verdicts that no order has yet confirmed, and that are too recent to be
    wasted.
    """

    looks: int
    new_codes: int
    escalations: int
    wasted_repairs: int
    awaited: int
    actions: Bill  # of the escalations and the wasted repairs
    cost_of_misses: float
    cost_letting_fail: float
    cost_checking_codes: float
    failures: list[Failure]

    @property
    def cost(self) -> float:
        return self.actions.excess + self.cost_of_misses

    @property
    def catches(self) -> Catches:
        return Catches.of(self.failures)

    def by_fault(self) -> dict[str, Catches]:
        """The commonest first."""
        grouped = defaultdict(list)
        for failure in self.failures:
            grouped[failure.fault].append(failure)
        return {
            f: Catches.of(some)
            for f, some in sorted(grouped.items(), key=lambda item: (-len(item[1]), item[0]))
        }

    def figures(self) -> dict[str, Any]:
        """As `/v1/report/feed` gives it."""
        return {
            "cost": self.cost,
            "cost_letting_fail": self.cost_letting_fail,
            "cost_checking_codes": self.cost_checking_codes,
            "savings_over_letting_fail": self.cost_letting_fail - self.cost,
            "savings_over_checking_codes": self.cost_checking_codes - self.cost,
            "share_of_letting_fail": self.cost / self.cost_letting_fail if self.cost_letting_fail else None,
            **to_builtins(self.catches),
            **{
                name: getattr(self, name)
                for name in ("escalations", "wasted_repairs", "awaited", "looks", "new_codes")
            },
            "by_fault": to_builtins(self.by_fault()),
        }


def feed_report(db: Connection, costs: Costs, start: float = -inf, end: float = inf) -> FeedReport:
    """Of the failures and the verdicts from `start` to before `end`.

    Looks and codes count by the nearest whole days in UTC.
    """
    horizon, names = pace_of(db).horizon, faults.every(db)
    costs = names.priced(costs)
    first, last = (
        int(max(-ALL_DAYS, min(day, ALL_DAYS))) for day in (np.round(start / DAY), np.round(end / DAY))
    )
    looked = totals.LOOKS.within(db, first, last)
    today = cache(lambda stored: names.of(outcomes.split(stored)))
    is_of_today = cache(lambda fault: names.of([fault]) == (fault,))
    bearing = feed_past.orders_bearing_on_verdicts(db, start)
    # Where an order does not say what was found, the verdict may be right.
    explained = {case_id for _, _, case_id, stored, _ in bearing if stored is None}
    acted_on: dict[str | None, Trouble] = {}
    known_until, actions, awaited = orders.known_until(db), Bill(), 0
    for trouble, confirmed in feed_past.troubles_acted_on(db):
        if not all(map(is_of_today, trouble.named)):
            trouble = trouble.renamed(names)
        acted_on[trouble.case_id] = trouble
        if not start <= first_action(trouble) < end:
            continue
        found = None if confirmed is None else outcomes.split(confirmed)
        if found is None and trouble.case_id not in explained:
            if trouble.last_sign + horizon <= known_until:
                found = ()
            else:
                awaited += bool(trouble.named)
        if found != tuple(trouble.named) or trouble.escalated_at is not None:  # else it was simply right
            actions += bill_of_actions(trouble, trouble.named if found is None else found, costs)

    failures = []
    for opened, joining, case_id, stored, after_code in bearing:
        for fault in today(stored) if opened < end and joining in ("joined", "unforeseen") else ():
            warned = warned_at(acted_on.get(case_id), fault, opened, horizon)
            failures.append(Failure(fault, None if warned is None else (opened - warned) / DAY, after_code))

    miss = {fault: bill_of_miss(fault, costs).excess for fault in {failure.fault for failure in failures}}
    misses = [(failure, miss[failure.fault]) for failure in failures]
    return FeedReport(
        looks=round(looked.looks),
        new_codes=round(looked.new_codes),
        escalations=round(actions.escalations),
        wasted_repairs=round(actions.false_positives),
        awaited=awaited,
        actions=actions,
        cost_of_misses=fsum(cost for failure, cost in misses if failure.warning_days is None),
        cost_letting_fail=fsum(cost for _, cost in misses),
        cost_checking_codes=looked.new_codes * costs.diagnose
        + fsum(cost for f, cost in misses if not f.after_code),
        failures=failures,
    )
