"""What a feed's verdicts cost, against letting things fail and against checking every new code.

The figures are plain sums over the recorded orders, and are the excess over repairing just what was broken.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import inf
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
from fleetdx.ledger.feed import orders, troubles
from fleetdx.ledger.totals import ALL_DAYS


class Failure(Struct, gc=False):
    """One fault of an unplanned order. `warning_days` is None if it was not caught."""

    asset: str
    order_id: str
    opened: float
    fault: str
    case_id: str | None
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
    acted_on = {trouble.case_id: trouble.renamed(names) for trouble in troubles.acted_on(db)}

    failures, explained = [], set()
    for stored in orders.bearing_on_verdicts(db, start):
        order = stored.order
        if stored.faults is None:
            explained.add(
                stored.case_id
            )  # the order does not say what was found, so the verdict may be right
        if order.opened < end and stored.joining in ("joined", "unforeseen"):
            for fault in names.of(stored.faults or ()):
                warned = warned_at(acted_on.get(stored.case_id or ""), fault, order.opened, horizon)
                days = None if warned is None else (order.opened - warned) / DAY
                failures.append(
                    Failure(
                        order.asset,
                        order.order_id,
                        order.opened,
                        fault,
                        stored.case_id,
                        days,
                        stored.after_code,
                    )
                )

    within = [trouble for trouble in acted_on.values() if start <= first_action(trouble) < end]
    confirmed, known_until = (
        outcomes.confirmations_of(db, [t.case_id for t in within]),
        orders.known_until(db),
    )
    actions, awaited = Bill(), 0
    for trouble in within:
        found = outcomes.split(confirmed[trouble.case_id].faults) if trouble.case_id in confirmed else None
        if found is None and trouble.case_id not in explained and trouble.last_sign + horizon <= known_until:
            found = ()
        awaited += found is None and trouble.case_id not in explained and bool(trouble.named)
        if found != tuple(trouble.named) or trouble.escalated_at is not None:  # else it was simply right
            actions += bill_of_actions(trouble, trouble.named if found is None else found, costs)

    miss = {fault: bill_of_miss(fault, costs).excess for fault in {failure.fault for failure in failures}}
    misses = [(failure, miss[failure.fault]) for failure in failures]
    return FeedReport(
        looks=round(looked.looks),
        new_codes=round(looked.new_codes),
        escalations=round(actions.escalations),
        wasted_repairs=round(actions.false_positives),
        awaited=awaited,
        actions=actions,
        cost_of_misses=sum(cost for failure, cost in misses if failure.warning_days is None),
        cost_letting_fail=sum(cost for _, cost in misses),
        cost_checking_codes=looked.new_codes * costs.diagnose
        + sum(cost for f, cost in misses if not f.after_code),
        failures=failures,
    )
