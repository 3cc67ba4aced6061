"""One trouble, one case: which looks open a case or revise it, which case an order confirms, and the cost."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import NamedTuple

from fleetdx.domain.costs import Bill, Costs
from fleetdx.domain.messages import Reason
from fleetdx.domain.names import Faults, key
from fleetdx.feeds.looks.pace import REMEMBERED_HORIZONS
from fleetdx.feeds.looks.visits import Visit
from fleetdx.ledger.feed.troubles import Trouble


class Finding(NamedTuple):
    """What a look with a code, or with a verdict other than `ok`, came to."""

    time: float
    faults: Faults
    reason: Reason | None


def follow(
    troubles: list[Trouble],
    finding: Finding,
    visits: Sequence[Visit],
    horizon: float,
    begin: Callable[[float], Trouble],
) -> bool:
    """Bring the asset's last trouble up to a finding, or `begin` one. Returns whether to revise its case.

    A verdict is never taken back by a later look, so that a wavering probability orders a repair once.
    """
    time, faults, reason = finding
    begun = not troubles or not _lasts(troubles[-1], time, visits, horizon)
    if begun:
        troubles.append(begin(time))
    trouble = troubles[-1]
    if faults or reason or not trouble.acted_on:  # a code that means nothing does not keep a verdict alive
        trouble.last_sign = time
    if unordered := [fault for fault in faults if not _names(trouble, [fault])]:
        trouble.named |= dict.fromkeys(unordered, time)
        return True
    if reason and (
        not trouble.acted_on or (reason == "critical_code" and not trouble.critical and not trouble.named)
    ):
        trouble.escalated_at = time if trouble.escalated_at is None else trouble.escalated_at
        trouble.critical = reason == "critical_code"
        return True
    return begun


def _lasts(trouble: Trouble, time: float, visits: Sequence[Visit], horizon: float) -> bool:
    """Until its order closes, or the asset has been quiet for a horizon with no order open.

    One that was only escalated ends in any case once the escalation is as old as anything that is remembered,
    so that a chronic trouble goes to a person again.
    """
    if not trouble.named and time - (trouble.escalated_at or inf) > REMEMBERED_HORIZONS * horizon:
        return False
    awaited = False
    for visit in visits:
        if visit.closed >= trouble.started and visit.opened <= time:
            if visit.closed < time and (not visit.planned or _names(trouble, visit.faults or ())):
                return False
            awaited |= not visit.planned and visit.opened <= trouble.last_sign + horizon
    return time - trouble.last_sign <= horizon * (REMEMBERED_HORIZONS if awaited else 1)


def _names(trouble: Trouble, faults: Iterable[str]) -> bool:
    return bool(trouble.named) and not set(map(key, trouble.named)).isdisjoint(map(key, faults))


def trouble_before(
    visit: Visit, troubles: Sequence[Trouble], visits: Sequence[Visit], horizon: float
) -> Trouble | None:
    """The trouble that the visit is for: the last to show in the horizon before it, acted on if any was."""
    showing = [
        trouble
        for trouble in troubles
        if trouble.started < visit.opened <= trouble.last_sign + horizon
        and (
            _names(trouble, visit.faults or ())
            or not any(
                trouble.started <= other.closed < visit.opened and not other.planned for other in visits
            )
        )
    ]
    return max(showing, key=lambda t: (first_action(t) < visit.opened, t.started), default=None)


def first_action(trouble: Trouble) -> float:
    """When it was first escalated or had a repair ordered; infinite if never."""
    escalated = () if trouble.escalated_at is None else (trouble.escalated_at,)
    return min((*trouble.named.values(), *escalated), default=inf)


def warned_at(trouble: Trouble | None, fault: str, opened: float, horizon: float) -> float | None:
    """When the trouble's case caught the fault, if it did: by naming it, or by a person who could see it."""
    if trouble is None:
        return None
    times = [time for name, time in trouble.named.items() if key(name) == key(fault)]
    if trouble.escalated_at is not None and trouble.escalated_at >= opened - horizon:
        times.append(trouble.escalated_at)
    return min((time for time in times if time < opened), default=None)


def bill_of_actions(trouble: Trouble, found: Iterable[str], costs: Costs) -> Bill:
    """What a trouble's verdicts cost: its escalation, and each repair of a fault that was not found."""
    real = {key(fault): fault for fault in found}
    wasted = [fault for fault in trouble.named if key(fault) not in real]
    bill = costs.bill("repair", wasted, ()) if wasted else Bill()
    return bill if trouble.escalated_at is None else bill + costs.bill("escalate", (), tuple(real.values()))


def bill_of_miss(fault: str, costs: Costs) -> Bill:
    return costs.bill("ok", (), (fault,))
