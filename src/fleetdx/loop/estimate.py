"""The cost of the whole fleet, estimated from the cases that were confirmed."""

from collections.abc import Mapping
from math import sqrt

from msgspec import Struct

from fleetdx.costs import Costs
from fleetdx.ledger.totals import Sums
from fleetdx.loop.strata import Pool, Stratum, pools, total

FEWEST_OUTCOMES = 30
_MOST_UNSPOKEN = 0.02  # the share of cases that may have no sample to speak for them
_Z = 1.96
_UNSEEN_MISTAKES = 2  # added to the variance, so that a sample without mistakes is not taken as certain
_MEASURES = ("cost", "excess", "savings")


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


def shortfall(strata: Mapping[Stratum, Sums]) -> str | None:
    """Why there are too few outcomes for an estimate, if there are."""
    known = total(strata.values())
    if known["cases"] < FEWEST_OUTCOMES:
        return (
            f"Too few outcomes for an estimate: {known['cases']:.0f} of the {FEWEST_OUTCOMES} that it needs."
        )
    silent = [pool for pool in pools(strata) if not pool.sample]
    if sum(map(_unconfirmed, silent)) > _MOST_UNSPOKEN * known["diagnosed"]:
        verdict = max(silent, key=_unconfirmed).strata[0].verdict
        wanted = "escalations" if verdict == "escalate" else f"audits of `{verdict}` verdicts"
        return f"Too few outcomes for an estimate: more {wanted} must be answered."
    return None


def estimate(strata: Mapping[Stratum, Sums], costs: Costs) -> Estimate | None:
    if shortfall(strata):
        return None
    known, pooled = total(strata.values()), pools(strata)
    fleet = total(_scaled(pool) if pool.sample else _guessed(pool, costs) for pool in pooled)
    # The audits may have missed mistakes that people reported; those are certain.
    extra = known["audit_cost"] + max(0.0, known["confirmed.excess"] - fleet["excess"])
    unseen = _UNSEEN_MISTAKES * _mistake(costs) ** 2 * max(map(_leverage, pooled))
    margin = {measure: _Z * sqrt(fleet[f"{measure}.variance"] + unseen) for measure in _MEASURES}
    cost, excess, savings = fleet["cost"] + extra, fleet["excess"] + extra, fleet["savings"] - extra
    least_excess = max(excess - margin["excess"], known["confirmed.excess"] + known["audit_cost"])
    least_cost = min(cost, max(cost - margin["cost"], known["confirmed.cost"] + known["audit_cost"]))
    stake = fleet["stake"]
    shares = [e / stake if stake > 0 else None for e in (excess, least_excess, excess + margin["excess"])]
    return Estimate(
        cases=round(known["diagnosed"]),
        cost_perfect=cost - excess,
        cost_human=cost - excess + stake,
        cost=cost,
        cost_low=least_cost,
        cost_high=cost + margin["cost"],
        cost_share=shares[0],
        cost_share_low=shares[1],
        cost_share_high=shares[2],
        savings=savings,
        savings_low=savings - margin["savings"],
        savings_high=savings + margin["savings"],
    )


def _scaled(pool: Pool) -> Sums:
    """The sample's means times the pool's size, with their variances."""
    sums, sample = pool.sums, pool.sample
    cases, sampled, weight = sums["diagnosed"], sums[f"{sample}.n"], sums[f"{sample}.weight"]
    effective = weight**2 / sums[f"{sample}.weight^2"]  # Kish's size of a sample with unequal weights
    scaled = Sums(stake=cases * sums[f"{sample}.stake"] / weight)
    for measure in _MEASURES:
        mean = sums[f"{sample}.{measure}"] / weight
        spread = max(0.0, sums[f"{sample}.{measure}^2"] / weight - mean**2)
        scaled[measure] = cases * mean
        scaled[f"{measure}.variance"] = cases * (cases - sampled) * spread / max(effective - 1, 1)
    return scaled


def _guessed(pool: Pool, costs: Costs) -> Sums:
    """What is known, and a person's price for each other case, which saves nothing and may be far off."""
    unconfirmed = _unconfirmed(pool)
    guessed = Sums({measure: pool.sums[f"confirmed.{measure}"] for measure in (*_MEASURES, "stake")})
    guessed.add(dict.fromkeys(("cost", "excess", "stake"), unconfirmed * costs.diagnose))
    guessed.add({f"{measure}.variance": (unconfirmed * _mistake(costs) / _Z) ** 2 for measure in _MEASURES})
    return guessed


def _leverage(pool: Pool) -> float:
    """How far the square of one mistake in the sample moves the variance."""
    if pool.sample is None or pool.strata[0].verdict == "escalate":
        return 0.0
    speaks_for = pool.sums["diagnosed"] / pool.sums[f"{pool.sample}.n"]
    return speaks_for * (speaks_for - 1)


def _unconfirmed(pool: Pool) -> float:
    return pool.sums["diagnosed"] - pool.sums["cases"]


def _mistake(costs: Costs) -> float:
    return max(costs.repair, costs.diagnose + costs.miss)
