"""The whole fleet's cost: what is confirmed, and what the model expects of the rest, corrected by audits."""

from collections.abc import Callable, Iterator, Mapping
from math import hypot, sqrt
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from fleetdx.accounting.mistake_rate import Checks, Interval, mistake_rate
from fleetdx.accounting.strata import NEARLY_ALL
from fleetdx.domain.costs import Costs
from fleetdx.domain.sums import Sums
from fleetdx.ledger.sums import CaseSums, Findings, Moments

ByVerdict = Mapping[str, CaseSums]

_SURE = "repair", "ok"
_MOST_UNSPOKEN = 0.02  # the share of cases that may have no sample to speak for them
_ENOUGH_ESCALATIONS = 30  # confirmed in the period, to speak for its others without the months around it
_Z = 1.96


class Estimate(Struct):
    """For every diagnosed case, confirmed or not, audits included. `_low` to `_high` is a 95% interval."""

    cases: int
    cost_perfect: float
    cost_human: float
    cost_nothing: float
    cost: float
    cost_low: float
    cost_high: float
    cost_share: float | None
    cost_share_low: float | None
    cost_share_high: float | None
    savings: float
    savings_low: float
    savings_high: float


class _Amount(Sums, frozen=True):
    """The squares of the distances to the ends of its interval add up, as variances do."""

    best: float = 0.0
    below: float = 0.0
    above: float = 0.0

    def interval(self, least: float) -> Interval:
        low = min(self.best, max(least, self.best - sqrt(self.below)))
        return Interval(low, self.best, self.best + sqrt(self.above))


class _Unknown(Sums, frozen=True):
    """What unconfirmed cases are thought to come to, above their forecast."""

    excess: _Amount = _Amount()
    cost: _Amount = _Amount()
    cost_nothing: float = 0.0
    stake: float = 0.0


class _MistakePrice(NamedTuple):
    """How far a usual mistake moves the excess and the cost. A missed fault adds its repair to the cost."""

    excess: float
    cost: float


def shortfall(own: ByVerdict, around: ByVerdict) -> str | None:
    """Why there are too few outcomes for an estimate, if there are. `around` is of the months around."""
    fleet = _total(own, *own)
    if not fleet.diagnosed:
        return "No case was diagnosed in this period."
    by_audit = [verdict for verdict in _SURE if not _nearly_confirmed(_total(own, verdict))]
    for wanted, verdicts, sample in (
        ("audits", by_audit, attrgetter("audited")),
        ("escalations", ["escalate"], attrgetter("confirmed")),
    ):
        sums = _total(own, *verdicts)
        answered = sample(sums).cases + sample(_total(around, *verdicts)).cases
        if not answered and sums.unconfirmed.cases > _MOST_UNSPOKEN * fleet.diagnosed:
            return f"Too few outcomes for an estimate: some {wanted} must be answered."
    return None


def estimate(own: ByVerdict, around: ByVerdict, costs: Costs) -> Estimate | None:
    """`costs` are in the sums' unit, and only say how large a mistake that nobody has seen may be."""
    if shortfall(own, around):
        return None
    fleet, escalated = _total(own, *own), _total(own, "escalate")
    known, forecast, price = fleet.bill, fleet.unconfirmed, _price_of_a_mistake(own, costs)
    unknown = sum(_of_sure_verdicts(own, around, price), _of_escalations(escalated, around, price))
    least_excess = known.excess + fleet.audit_cost + escalated.unconfirmed.stake
    least_cost = least_excess + known.cost_perfect + forecast.cost_perfect
    excess = (unknown.excess + _Amount(least_excess)).interval(least_excess)
    cost = (unknown.cost + _Amount(least_cost)).interval(least_cost)
    stake = known.cost_human - known.cost_perfect + forecast.stake + unknown.stake
    shares = [amount / stake if stake > 0 else None for amount in excess]
    return Estimate(
        cases=round(fleet.diagnosed),
        cost_perfect=cost.best - excess.best,
        cost_human=cost.best - excess.best + stake,
        cost_nothing=known.cost_nothing + max(0.0, forecast.cost_nothing + unknown.cost_nothing),
        cost=cost.best,
        cost_low=cost.low,
        cost_high=cost.high,
        cost_share=shares[1],
        cost_share_low=shares[0],
        cost_share_high=shares[2],
        savings=stake - excess.best,
        savings_low=stake - excess.high,
        savings_high=stake - excess.low,
    )


def _of_sure_verdicts(own: ByVerdict, around: ByVerdict, price: _MistakePrice) -> Iterator[_Unknown]:
    """People report mostly failures, so only audits speak for a verdict, unless nearly all is confirmed."""
    confirmed = [verdict for verdict in _SURE if _nearly_confirmed(_total(own, verdict))]
    if (sums := _total(own, *confirmed)).unconfirmed.cases:
        yield _of_mistakes(sums, CaseSums(), attrgetter("confirmed"), Findings(), price)
    audited = [verdict for verdict in _SURE if verdict not in confirmed]
    if (sums := _total(own, *audited)).unconfirmed.cases:
        yield _of_mistakes(sums, _total(around, *audited), attrgetter("audited"), sums.volunteered, price)


def _of_mistakes(
    own: CaseSums,
    around: CaseSums,
    sample: Callable[[CaseSums], Findings],
    reported: Findings,
    price: _MistakePrice,
) -> _Unknown:
    """The sample speaks for the `reported` cases too, so what they cost is taken off what it foretells."""
    if not price.excess:
        return _Unknown()
    risk, mean_risk = own.unconfirmed.risk + reported.risk, own.risk / own.diagnosed

    def unreported(amounts: Callable[[Findings], Moments], claimed: float, size: float) -> Interval:
        here, elsewhere = (
            Checks(found.cases, found.risk, amounts(found), claimed * _claim(sums))
            for sums, found in ((own, sample(own)), (around, sample(around)))
        )
        low, best, high = (rate * risk for rate in mistake_rate(here, elsewhere, size / mean_risk))
        chance = _Z * sqrt(best * size)  # even at a known rate, the number of mistakes varies
        ends = best - hypot(best - low, chance), best, best + hypot(high - best, chance)
        return Interval(*(max(0.0, end - amounts(reported).total) for end in ends))

    # The other amounts are off only where there is a mistake, and in the proportion that the samples show.
    both = sample(own) + sample(around)
    weight = both.risk / both.cases / mean_risk if both.cases else 1.0
    mistakes = both.excess.total + weight * price.excess  # with one more, which leaves them as they are
    excess, to_cost = (
        unreported(attrgetter("excess"), 1, price.excess),
        1 + (both.cost.total - both.excess.total) / mistakes,
    )
    return _Unknown(
        _amount(excess, excess.best),
        _amount(unreported(attrgetter("cost"), to_cost, price.cost), to_cost * excess.best),
        excess.best * both.cost_nothing / mistakes,
        excess.best * both.stake / mistakes,
    )


def _of_escalations(own: CaseSums, around: ByVerdict, price: _MistakePrice) -> _Unknown:
    """Each that waits is like the answered ones. It costs what people alone would, whatever is found."""
    waiting, found = own.unconfirmed.cases, own.confirmed
    if found.cases < _ENOUGH_ESCALATIONS:
        found += _total(around, "escalate").confirmed
    answered = max(found.cases, 1)
    scatter = max(0.0, found.cost.squares - found.cost.total**2 / answered) + price.cost**2
    margin = _Z**2 * waiting * (1 + waiting / answered) * scatter / answered
    mean = found * (waiting / answered)
    return _Unknown(
        _Amount(mean.excess.total), _Amount(mean.cost.total, margin, margin), mean.cost_nothing, mean.stake
    )


def _price_of_a_mistake(own: ByVerdict, costs: Costs) -> _MistakePrice:
    """At the default prices or at those of the faults that were named, whichever are higher."""
    repairs = _total(own, "repair")
    cases, bill, forecast = max(repairs.diagnosed, 1), repairs.bill, repairs.unconfirmed
    repair = (bill.cost_perfect + forecast.cost_perfect) / cases
    miss = (bill.cost_nothing + forecast.cost_nothing) / cases - repair
    repair, miss = max(repair, costs.repair), max(miss, costs.diagnose + costs.miss)
    return _MistakePrice(max(repair, miss), repair + miss)


def _amount(interval: Interval, best: float) -> _Amount:
    return _Amount(best, max(0.0, best - interval.low) ** 2, max(0.0, interval.high - best) ** 2)


def _claim(sums: CaseSums) -> float:
    return (sums.unconfirmed.expected + sums.confirmed.expected) / sums.risk if sums.diagnosed else 0.0


def _nearly_confirmed(sums: CaseSums) -> bool:
    return sums.confirmed.cases >= NEARLY_ALL * sums.diagnosed


def _total(sums: ByVerdict, *verdicts: str) -> CaseSums:
    return sum((sums[verdict] for verdict in verdicts if verdict in sums), CaseSums())
