"""From a case's outcomes to its one confirmation: what was wrong, which revision is judged, and the cost."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection

from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.merging import merged_outcome
from fleetdx.domain.messages import Diagnosis, Outcome, Verdict, encode
from fleetdx.domain.names import Faults
from fleetdx.ledger import cases, faults, notes, outcomes, prices
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.outcomes import Confirmation, StoredOutcome, split

_PAGE = 2000


class GivenWeights(NamedTuple):
    """From an imported file. None leaves what is stored."""

    weight: float | None = None
    stands_for: float | None = None


def confirm(
    transaction: Transaction,
    latest: Mapping[str, Revision],
    said: Mapping[str, Sequence[StoredOutcome]],
    weights: Mapping[str, GivenWeights] | None = None,
) -> None:
    """Bring the confirmations of locked cases up to date with all that was said of them."""
    if not said:
        return
    db, books = transaction.db, transaction.books
    old = outcomes.confirmations_of(db, said)
    new, corrected = [], []
    rows = _confirmations(transaction, latest, said)
    withdrawn = old.keys() - {row.case_id for row in rows}
    for case_id in withdrawn:
        books.confirm(old[case_id], -1)
        books.count([latest[case_id]])
    for row in rows:
        before = old.get(row.case_id)
        if before:
            row = _weighed(row, GivenWeights(before.weight, before.stands_for))
        if weights and row.case_id in weights:
            row = _weighed(row, weights[row.case_id])
        if before is None:
            books.uncount([latest[row.case_id]])
            new.append(row)
        elif row._replace(confirmed_at=before.confirmed_at) != before:
            books.confirm(before, -1)
            corrected.append(row)
    for row in new + corrected:
        books.confirm(row, +1)
    if new or corrected or withdrawn:
        books.history_changed()
    outcomes.confirm(db, new, _dated(db, corrected, old))
    outcomes.unconfirm(db, withdrawn)


def confirm_again(transaction: Transaction, case_ids: Iterable[str]) -> None:
    """Bring these cases' confirmations to the fault names of today, and to those names' prices."""
    db, in_order = transaction.db, sorted(case_ids)
    for start in range(0, len(in_order), _PAGE):
        latest = cases.lock(db, in_order[start : start + _PAGE])
        confirm(transaction, latest, outcomes.of_cases(db, latest))


def judged_revision(db: Connection, outcome: Outcome, latest: Revision) -> int:
    """The last revision before this outcome. An outcome that precedes its case judges the first."""
    if latest.revision == 0:
        return 0 if latest.content else 1
    if latest.revision > 1 and outcome.time and outcome.time.timestamp() < latest.time:
        return cases.last_number_by(db, latest.case_id, outcome.time.timestamp())
    return latest.revision


def _weighed(row: Confirmation, given: GivenWeights) -> Confirmation:
    """What a case that was diagnosed here stands for follows from the audits, whatever a file says."""
    if given.weight is not None:
        row = row._replace(weight=given.weight)
    if given.stands_for is not None and not row.verdict:
        row = row._replace(stands_for=given.stands_for)
    return row


def _dated(
    db: Connection, corrected: list[Confirmation], old: Mapping[str, Confirmation]
) -> list[Confirmation]:
    """The same faults under other names are no new finding, so they keep the time of the first."""
    if not corrected:
        return []
    today = cache(faults.every(db).of)
    pairs = ((row, old[row.case_id]) for row in corrected)
    return [
        row._replace(confirmed_at=before.confirmed_at)
        if (today(split(before.faults)), before.revision) == (split(row.faults), row.revision)
        else row
        for row, before in pairs
    ]


def _confirmations(
    transaction: Transaction, latest: Mapping[str, Revision], said: Mapping[str, Sequence[StoredOutcome]]
) -> list[Confirmation]:
    db, now = transaction.db, transaction.now
    found: dict[str, Faults] = {}
    older: dict[str, int] = {}
    for case_id, stored in said.items():
        outcome = merged_outcome(stored)
        if outcome.faults is not None and latest[case_id].content:
            found[case_id] = outcome.faults
            if (number := outcome.revision or stored[0].after_revision) < latest[case_id].revision:
                older[case_id] = number
    if not found:
        return []
    judged = {case_id: latest[case_id] for case_id in found} | cases.at(db, older)
    diagnoses = {case_id: row.read_diagnosis() for case_id, row in judged.items() if row.diagnosis}
    pricing = _Pricing(transaction, found, judged, diagnoses)
    rows = [pricing.confirmation(row, diagnoses.get(i), found[i], now) for i, row in judged.items()]
    audited = {row.case_id: said[row.case_id] for row in rows if row.audit_rate}
    seen = notes.unblinded(db, audited) if audited else ()
    return [row._replace(audit_rate=None, seen_audit=True) if row.case_id in seen else row for row in rows]


class _Pricing:
    """Prices verdicts under the costs of their day and the fault names of today."""

    def __init__(
        self,
        transaction: Transaction,
        found: Mapping[str, Faults],
        judged: Mapping[str, Revision],
        diagnoses: Mapping[str, Diagnosis],
    ) -> None:
        db = self._db = transaction.db
        books = self._books = transaction.books
        priced = {judged[case_id].prices for case_id in diagnoses}
        spellings = [*found.values(), *(d.faults for d in diagnoses.values())]
        spellings += [list(books.costs(prices_id).faults) for prices_id in priced]
        distinct = dict.fromkeys(fault for group in spellings for fault in group)
        self._names = faults.register(db, list(distinct), transaction.model_faults)
        self._renamed = cache(self._names.of)
        self._price = cache(self._priced)

    def confirmation(
        self, row: Revision, diagnosis: Diagnosis | None, found: Faults, now: float
    ) -> Confirmation:
        real = self._renamed(found)
        facts = row.case_id, row.revision, "+".join(real), row.time, now
        if diagnosis is None:
            return Confirmation(*facts)
        named = self._renamed(tuple(diagnosis.faults))
        prices_id, excess, mistake = self._price(row.prices, diagnosis.verdict, named, real)
        return Confirmation(
            *facts,
            verdict=diagnosis.verdict,
            named="+".join(named),
            model=diagnosis.model,
            expected_cost=diagnosis.expected_cost,
            prices=prices_id,
            audit_rate=row.audit_rate,
            excess=excess,
            mistake=mistake,
        )

    def _priced(
        self, prices_id: int | None, verdict: Verdict, named: Faults, real: Faults
    ) -> tuple[int | None, float, int | None]:
        costs = self._names.priced(self._books.costs(prices_id))
        if costs is not self._books.costs(prices_id):
            prices_id = prices.save(self._db, costs)
        mistake = prices.number(encode([named, real])) if verdict != "escalate" and named != real else None
        return prices_id, costs.bill(verdict, named, real).excess, mistake
