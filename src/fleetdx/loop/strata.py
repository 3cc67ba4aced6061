"""Which confirmed cases may speak for the unconfirmed ones.

People confirm mostly the hard cases. So the fleet is split by verdict and by the fault named, and each
stratum is spoken for by its answered audits alone. Only escalations, and a stratum that is nearly all
confirmed, are spoken for by all of their confirmed cases.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self, cast

from sqlalchemy import Connection

from fleetdx.costs import Bill
from fleetdx.ledger import totals
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.totals import Sums
from fleetdx.messages import Verdict
from fleetdx.names import Faults

Sample = Literal["confirmed", "audited"]
NEARLY_ALL = 0.9
FEWEST_SPEAKERS = 5
_SEVERAL = "+"


class Stratum(NamedTuple):
    verdict: Verdict
    fault: str = ""

    @classmethod
    def of(cls, verdict: Verdict, named: Sequence[str]) -> Self:
        return cls(verdict, _SEVERAL if len(named) > 1 else "".join(named))

    def __str__(self) -> str:
        return f"{self.verdict}:{self.fault}"


class Pool(NamedTuple):
    """Strata that one sample speaks for. `sample` is None when there are too few outcomes."""

    strata: list[Stratum]
    sums: Sums
    sample: Sample | None


def moments(bill: Bill, real: Faults, audit_rate: float | None) -> dict[str, float]:
    """What a confirmed case adds to its stratum's samples.

    A healthy case saves nothing, since nobody would have looked at it, but what it wastes counts.
    """
    savings = bill.savings if real else -bill.excess
    amounts = {"stake": bill.cost_human - bill.cost_perfect}
    for measure, amount in {"cost": bill.cost, "excess": bill.excess, "savings": savings}.items():
        amounts |= {measure: amount, f"{measure}^2": amount**2}
    weights = {"confirmed": 1.0, "audited": 1 / audit_rate} if audit_rate else {"confirmed": 1.0}
    added: dict[str, float] = {}
    for sample, weight in weights.items():
        added |= {f"{sample}.n": 1.0, f"{sample}.weight": weight, f"{sample}.weight^2": weight**2}
        added |= {f"{sample}.{measure}": weight * amount for measure, amount in amounts.items()}
    return added


def read(db: Connection, names: FaultNames) -> dict[Stratum, Sums]:
    strata: dict[Stratum, Sums] = defaultdict(Sums)
    for name, sums in totals.overall(db, "stratum").items():
        verdict, _, fault = name.partition(":")
        strata[Stratum(cast(Verdict, verdict), names(fault))].add(sums)
    return strata


def pools(strata: Mapping[Stratum, Sums]) -> list[Pool]:
    """Each stratum alone if it has the outcomes; the rest of a verdict together; failing that, all of it."""
    by_verdict: dict[Verdict, list[Pool]] = defaultdict(list)
    for stratum, sums in sorted(strata.items()):
        if sums["diagnosed"]:
            by_verdict[stratum.verdict].append(_pool([stratum], strata))
    found = []
    for alone in by_verdict.values():
        pooled = [pool for pool in alone if pool.sample]
        if thin := [pool.strata[0] for pool in alone if not pool.sample]:
            pooled.append(_pool(thin, strata))
        whole = _pool([pool.strata[0] for pool in alone], strata)
        found += [whole] if whole.sample and not pooled[-1].sample else pooled
    return found


def total(parts: Iterable[Sums]) -> Sums:
    sums = Sums()
    for part in parts:
        sums.add(part)
    return sums


def _pool(members: list[Stratum], strata: Mapping[Stratum, Sums]) -> Pool:
    sums = total(strata[stratum] for stratum in members)
    if sums["cases"] >= NEARLY_ALL * sums["diagnosed"]:
        return Pool(members, sums, "confirmed")
    sample: Sample = "confirmed" if members[0].verdict == "escalate" else "audited"
    return Pool(members, sums, sample if sums[f"{sample}.n"] >= FEWEST_SPEAKERS else None)
