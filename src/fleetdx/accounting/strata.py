"""Which confirmed cases may speak for the unconfirmed ones in a rebuild.

People confirm mostly the hard cases. So the fleet is split by verdict and by the fault named, and each
stratum is spoken for by its answered audits alone. Only escalations, and a stratum that is nearly all
confirmed, are spoken for by all of their confirmed cases.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self, cast

from sqlalchemy import Connection

from fleetdx.domain.messages import Verdict
from fleetdx.ledger import totals
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.sums import SampleSums, StratumSums

SampleKind = Literal["confirmed", "audited"]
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
    sums: StratumSums
    sample: SampleKind | None

    @property
    def speakers(self) -> SampleSums:
        return self.sums.audited if self.sample == "audited" else self.sums.confirmed


def confirmed_sums(audit_rate: float | None) -> StratumSums:
    """What its confirmation adds to a case's stratum."""
    return StratumSums(0, SampleSums(1, 1), SampleSums(1, 1 / audit_rate) if audit_rate else SampleSums())


def read(db: Connection, names: FaultNames) -> dict[Stratum, StratumSums]:
    strata: dict[Stratum, StratumSums] = defaultdict(StratumSums)
    for name, sums in totals.STRATA.overall(db).items():
        verdict, _, fault = name.partition(":")
        strata[Stratum(cast(Verdict, verdict), names(fault))] += sums
    return strata


def pools(strata: Mapping[Stratum, StratumSums]) -> list[Pool]:
    """Each stratum alone if it has the outcomes; the rest of a verdict together; failing that, all of it."""
    by_verdict: dict[Verdict, list[Pool]] = defaultdict(list)
    for stratum, sums in sorted(strata.items()):
        if sums.diagnosed:
            by_verdict[stratum.verdict].append(_pool([stratum], strata))
    found = []
    for alone in by_verdict.values():
        pooled = [pool for pool in alone if pool.sample]
        if thin := [pool.strata[0] for pool in alone if not pool.sample]:
            pooled.append(_pool(thin, strata))
        whole = _pool([pool.strata[0] for pool in alone], strata)
        found += [whole] if whole.sample and not pooled[-1].sample else pooled
    return found


def total(parts: Iterable[StratumSums]) -> StratumSums:
    return sum(parts, StratumSums())


def _pool(members: list[Stratum], strata: Mapping[Stratum, StratumSums]) -> Pool:
    sums = total(strata[stratum] for stratum in members)
    if sums.confirmed.cases >= NEARLY_ALL * sums.diagnosed:
        return Pool(members, sums, "confirmed")
    pool = Pool(members, sums, "confirmed" if members[0].verdict == "escalate" else "audited")
    return pool if pool.speakers.cases >= FEWEST_SPEAKERS else pool._replace(sample=None)
