"""What cases add to the sums that the fleet's cost is estimated from."""

from math import sqrt

from fleetdx.domain.costs import Bill, Costs
from fleetdx.ledger.sums import CaseSums, Findings, Forecast, Moments

_DOUBT = 0.15  # of a diagnosis: what even the surest verdict is taken to risk, since models are overconfident
LEAST_RISK, MOST_RISK = sqrt(_DOUBT), sqrt(1 + _DOUBT)


def risk(expected_cost: float, costs: Costs) -> float:
    """How far a sure verdict's cost may be off. Audits in proportion to it give the narrowest estimate.

    Mistakes are rare, so the variance of a case's cost is in proportion to its mean.
    """
    return sqrt(expected_cost / costs.diagnose + _DOUBT) if expected_cost < costs.diagnose else MOST_RISK


def unconfirmed_sums(if_right: Bill, cases: float, expected: float, risks: float) -> CaseSums:
    """Of cases with one verdict, each of which has the bill `if_right`. `expected` and `risks` are sums."""
    amounts = if_right.cost_perfect, if_right.cost_nothing, if_right.cost_human - if_right.cost_perfect
    return CaseSums(unconfirmed=Forecast(cases, expected, risks, *(cases * amount for amount in amounts)))


def confirmed_sums(
    if_right: Bill, bill: Bill, audit_rate: float | None, cases: float, expected: float, risks: float
) -> CaseSums:
    """The same for confirmed cases, each of which came to `bill`."""
    above = bill + if_right * -1

    def findings(weight: float) -> Findings:
        excess, cost = (Moments.of(weight * amount) * cases for amount in (above.excess, above.cost))
        rest = (cases * weight * x for x in (above.cost_nothing, above.cost_human - above.cost_perfect))
        return Findings(cases, weight * expected, weight * risks, excess, cost, *rest)

    plain = findings(1)
    if audit_rate:
        return CaseSums(bill=bill * cases, confirmed=plain, audited=findings(1 / audit_rate))
    return CaseSums(bill=bill * cases, confirmed=plain, volunteered=plain)
