"""The cost of the whole fleet, estimated from the cases that were confirmed."""

from collections.abc import Mapping
from math import sqrt

from msgspec import Struct

from fleetdx.accounting.strata import Pool, Stratum, pools, total
from fleetdx.domain.costs import Costs
from fleetdx.domain.sums import Sums
from fleetdx.ledger.sums import CaseSums, Moments

FEWEST_OUTCOMES = 30
_MOST_UNSPOKEN = 0.02  # the share of cases that may have no sample to speak for them
_Z = 1.96
_UNSEEN_MISTAKES = 2  # added to the variance, so that a sample without mistakes is not taken as certain


class Estimate(Struct):
    """For every diagnosed case, confirmed or not, audits included. `_low` to `_high` is a 95% interval."""

    cases: int
    cost_perfect: float
    cost_human: float
    cost: float
    cost_low: float
    cost_high: float
    cost_share: float | None
    cost_share_low: float | None
    cost_share_high: float | None
    savings: float
    savings_low: float
    savings_high: float


class _Figure(Sums, frozen=True):
    value: float = 0.0
    variance: float = 0.0


class _Extrapolated(Sums, frozen=True):
    """A pool's figures for all of its cases."""

    stake: float = 0.0
    cost: _Figure = _Figure()
    excess: _Figure = _Figure()
    savings: _Figure = _Figure()


def shortfall(strata: Mapping[Stratum, CaseSums]) -> str | None:
    """Why there are too few outcomes for an estimate, if there are."""
    known = total(strata.values())
    if (cases := known.bill.cases) < FEWEST_OUTCOMES:
        return f"Too few outcomes for an estimate: {cases:.0f} of the {FEWEST_OUTCOMES} that it needs."
    silent = [pool for pool in pools(strata) if not pool.sample]
    if sum(map(_unconfirmed, silent)) > _MOST_UNSPOKEN * known.diagnosed:
        verdict = max(silent, key=_unconfirmed).strata[0].verdict
        wanted = "escalations" if verdict == "escalate" else f"audits of `{verdict}` verdicts"
        return f"Too few outcomes for an estimate: more {wanted} must be answered."
    return None


def estimate(strata: Mapping[Stratum, CaseSums], costs: Costs) -> Estimate | None:
    if shortfall(strata):
        return None
    known, pooled = total(strata.values()), pools(strata)
    fleet = sum((_scaled(pool) if pool.sample else _guessed(pool, costs) for pool in pooled), _Extrapolated())
    # The audits may have missed mistakes that people reported; those are certain.
    extra = known.audit_cost + max(0.0, known.confirmed.excess.total - fleet.excess.value)
    unseen = _UNSEEN_MISTAKES * _mistake(costs) ** 2 * max(map(_leverage, pooled))

    def margin(figure: _Figure) -> float:
        return _Z * sqrt(figure.variance + unseen)

    cost, excess, savings = fleet.cost.value + extra, fleet.excess.value + extra, fleet.savings.value - extra
    least_excess = max(excess - margin(fleet.excess), known.confirmed.excess.total + known.audit_cost)
    least_cost = min(cost, max(cost - margin(fleet.cost), known.confirmed.cost.total + known.audit_cost))
    stake = fleet.stake
    shares = [e / stake if stake > 0 else None for e in (excess, least_excess, excess + margin(fleet.excess))]
    return Estimate(
        cases=round(known.diagnosed),
        cost_perfect=cost - excess,
        cost_human=cost - excess + stake,
        cost=cost,
        cost_low=least_cost,
        cost_high=cost + margin(fleet.cost),
        cost_share=shares[0],
        cost_share_low=shares[1],
        cost_share_high=shares[2],
        savings=savings,
        savings_low=savings - margin(fleet.savings),
        savings_high=savings + margin(fleet.savings),
    )


def _scaled(pool: Pool) -> _Extrapolated:
    """The sample's means times the pool's size, with their variances."""
    sample, cases = pool.speakers, pool.sums.diagnosed
    weight = sample.weight.total
    effective = weight**2 / sample.weight.squares  # Kish's size of a sample with unequal weights

    def scaled(moments: Moments) -> _Figure:
        mean = moments.total / weight
        spread = max(0.0, moments.squares / weight - mean**2)
        return _Figure(cases * mean, cases * (cases - sample.cases) * spread / max(effective - 1, 1))

    return _Extrapolated(
        cases * sample.stake / weight, *map(scaled, (sample.cost, sample.excess, sample.savings))
    )


def _guessed(pool: Pool, costs: Costs) -> _Extrapolated:
    """What is known, and a person's price for each other case, which saves nothing and may be far off."""
    known, by_people = pool.sums.confirmed, _unconfirmed(pool) * costs.diagnose
    variance = (_unconfirmed(pool) * _mistake(costs) / _Z) ** 2
    return _Extrapolated(
        stake=known.stake + by_people,
        cost=_Figure(known.cost.total + by_people, variance),
        excess=_Figure(known.excess.total + by_people, variance),
        savings=_Figure(known.savings.total, variance),
    )


def _leverage(pool: Pool) -> float:
    """How far the square of one mistake in the sample moves the variance."""
    if pool.sample is None or pool.strata[0].verdict == "escalate":
        return 0.0
    speaks_for = pool.sums.diagnosed / pool.speakers.cases
    return speaks_for * (speaks_for - 1)


def _unconfirmed(pool: Pool) -> float:
    return pool.sums.diagnosed - pool.sums.bill.cases


def _mistake(costs: Costs) -> float:
    return max(costs.repair, costs.diagnose + costs.miss)
