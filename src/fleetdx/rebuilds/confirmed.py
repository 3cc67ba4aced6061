"""The confirmed cases, as rebuilds and exports read them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.accounting import strata
from fleetdx.accounting.strata import Stratum
from fleetdx.domain.messages import Case, Verdict
from fleetdx.domain.names import Faults
from fleetdx.ledger import Ledger, cases, faults, jobs, outcomes, totals
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.outcomes import Confirmation, split

Provenance = Literal["imported", "escalated", "audit", "volunteered"]
_PAGE = 2000


class Confirmed(Struct, gc=False):
    """`case` is as it stood at the verdict. An imported case has no verdict. Times are in seconds."""

    case: Case
    faults: Faults
    weight: float | None  # from the imported file
    time: float
    confirmed_at: float
    kind: Provenance
    verdict: Verdict | None
    named: Faults
    model: str | None
    stands_for: float  # how many of the fleet's cases it speaks for, itself included


class _Share(NamedTuple):
    """What a confirmed case stands for, on average. Audits that were drawn less readily stand for more."""

    cases: float = 1.0
    usual_rate: float | None = None  # the harmonic mean of the audits' rates, where they are the sample

    def of(self, row: Confirmation) -> float:
        rarity = self.usual_rate / row.audit_rate if self.usual_rate and row.audit_rate else 1.0
        return row.stands_for or max(1.0, self.cases * rarity)


def confirmed_cases(ledger: Ledger, latest: int | None = None) -> Iterator[Confirmed]:
    """In the order of confirmation, which is a file's own order. Read a page at a time, holding no lock.

    With `latest`, only that many of the last.
    """
    with ledger.read() as db:
        names = faults.every(db)
        shares = _shares(db, names)
        position = 0 if latest is None else outcomes.position_before_last(db, latest)

    @lru_cache(maxsize=4096)
    def sorted_out(verdict: Verdict | None, said: str | None, real: str) -> tuple[Faults, Faults, _Share]:
        found, named = names.of(split(real)), names.of(split(said))
        return (
            found,
            named,
            shares.get((Stratum.of(verdict, named), found), _Share()) if verdict else _Share(),
        )

    while True:
        if latest is None:
            jobs.await_imports(ledger)
        with ledger.read() as db:
            page = outcomes.confirmations_after(db, position, _PAGE)
            judged = cases.at(db, {row.case_id: row.revision for _, row in page})
        if not page:
            return
        position = page[-1][0]
        for _, row in page:
            found, named, share = sorted_out(row.verdict, row.named, row.faults)
            case, times = judged[row.case_id].read_case(), (row.time, row.confirmed_at)
            yield Confirmed(
                case, found, row.weight, *times, _kind(row), row.verdict, named, row.model, share.of(row)
            )


def mark(ledger: Ledger) -> str:
    """Changes whenever a case is confirmed, corrected or imported, or a fault is renamed."""
    with ledger.read() as db:
        return str(round(totals.HISTORY.overall(db)[""].changes))


def imported(ledger: Ledger) -> int:
    with ledger.read() as db:
        return round(totals.HISTORY.overall(db)[""].imported)


def count(ledger: Ledger) -> int:
    """How many cases are confirmed, imported ones included."""
    with ledger.read() as db:
        live = strata.total(totals.STRATA.overall(db).values()).confirmed.cases
        return round(live + totals.HISTORY.overall(db)[""].imported)


def _shares(db: Connection, names: FaultNames) -> dict[tuple[Stratum, Faults], _Share]:
    """What each confirmed case of a stratum and an outcome stands for.

    A pool's sample says how many of its cases have each outcome. All the confirmed cases with that outcome
    share this number, so a volunteered failure adds nothing to it; but none stands for less than itself.
    """
    pools = strata.pools(strata.read(db, names))
    pool_of = {stratum: at for at, pool in enumerate(pools) for stratum in pool.strata}
    known: Counter[tuple[int, Faults]] = Counter()
    audits: Counter[tuple[int, Faults]] = Counter()
    weights: dict[tuple[int, Faults], float] = defaultdict(float)
    for verdict, named, found, audit_rate, times in outcomes.counts(db):
        at = pool_of.get(Stratum.of(verdict, names.of(named)))
        if at is not None and (sample := pools[at].sample):
            group = at, names.of(found)
            known[group] += times
            if sample == "confirmed":
                weights[group] += times
            elif audit_rate:
                audits[group] += times
                weights[group] += times / audit_rate
    shares: dict[tuple[Stratum, Faults], _Share] = {}
    for (at, found), times in known.items():
        pool, weight, audited = pools[at], weights[at, found], audits[at, found]
        in_the_fleet = weight * pool.sums.diagnosed / pool.speakers.weight
        share = _Share(in_the_fleet / times, audited / weight if audited else None)
        shares |= {(stratum, found): share for stratum in pool.strata}
    return shares


def _kind(row: Confirmation) -> Provenance:
    if row.verdict is None:
        return "imported"
    return "escalated" if row.verdict == "escalate" else "audit" if row.audit_rate else "volunteered"
