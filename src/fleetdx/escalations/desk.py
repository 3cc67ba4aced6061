"""Opening, joining and closing escalations within one transaction."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

from msgspec.structs import replace

from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.codes import is_among
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Reason
from fleetdx.domain.names import OK
from fleetdx.escalations.troubles import trouble_of
from fleetdx.ledger import escalations, faults, outcomes
from fleetdx.ledger.cases import Entry
from fleetdx.ledger.escalations import Escalation, Resolution

_ALONE = ("audit", "not_fixed")  # reasons that never join another escalation


class Priorities:
    """Where an escalation stands: critical codes first, then the money at stake, then age."""

    def __init__(self, priced: Callable[[], Costs]) -> None:
        """`priced` gives the prices under the fault names of the moment."""
        self._priced, costs = priced, priced()
        self._critical = frozenset(costs.critical_codes)
        self._unknown = costs.repair + costs.miss

    def tier(self, entry: Entry) -> int:
        codes = entry.case.codes
        return int(not (codes and any(is_among(code, self._critical) for code in codes)))

    def stake(self, entry: Entry, reason: Reason) -> float:
        """The expected repair and miss, to two figures, so that age orders the cases that are much alike."""
        probabilities, prices = entry.diagnosis.probabilities, self._priced().prices
        stake: float = sum([p * sum(prices(fault)[:2]) for fault, p in probabilities.items() if fault != OK])
        if reason == "audit" or not probabilities:  # an audit's place must not give it away
            stake = self._unknown
        elif reason != "unsure":  # the probabilities are in doubt
            stake = max(stake, self._unknown)
        return float(f"{stake:.2g}")


class Desk:
    """Collects changes to escalations, and writes them together."""

    def __init__(self, transaction: Transaction, priorities: Priorities, known: Collection[str]) -> None:
        """`known` are the cases that may already have an escalation."""
        self._db, self._books, self._now = transaction.db, transaction.books, transaction.now
        self._priorities = priorities
        self._stored = {row.case_id: row for row in escalations.lock(self._db, known)}
        self._rows: dict[str, Escalation] = {}
        self._unplaced: list[str] = []  # each will lead its trouble's escalations, or join their lead
        self._vacated: dict[str, Resolution] = {}  # leads that others may have joined
        self._corrected: list[Escalation] = []
        self._names = cache(lambda: cache(faults.every(self._db).__call__))

    def get(self, case_id: str) -> Escalation | None:
        return self._rows.get(case_id) or self._stored.get(case_id)

    def trouble(self, entry: Entry) -> str:
        return trouble_of(entry, self._names())

    def open(self, entry: Entry, reason: Reason) -> None:
        """Open the case's escalation, or bring its open one up to date."""
        case_id, asset, model = entry.row.case_id, entry.row.asset, entry.diagnosis.model
        tier, rank = self._priorities.tier(entry), -self._priorities.stake(entry, reason)
        old, trouble = self._stored.get(case_id), self.trouble(entry)
        if old and old.open:
            row = replace(old, reason=reason, asset=asset, model=model, tier=tier, rank=rank)
            row = replace(row, joined=None, trouble=trouble)
            if old.leads and (old.leads != trouble or reason == "audit"):
                self._vacated[case_id], row = "settled", replace(row, leads=None)
        else:
            row = Escalation(case_id, reason, asset, model, tier, rank, self._now, trouble=trouble)
        self._rows[case_id] = row
        if asset and not row.leads and reason != "audit":
            self._unplaced.append(case_id)

    def close(
        self, case_id: str, resolution: Resolution, by: str | None = None, note: str | None = None
    ) -> None:
        if (row := self.get(case_id)) and row.open:
            if row.leads:
                self._vacated[case_id] = resolution
            self._rows[case_id] = replace(
                row,
                joined=None,
                leads=None,
                owner=by or row.owner,
                closed_at=self._now,
                resolution=resolution,
                note=note,
            )
        elif row and resolution == "confirmed" and not row.joined:
            self._corrected.append(replace(row, owner=by, closed_at=self._now, resolution=resolution))

    def reopen_followers(self, case_id: str) -> None:
        """The escalations that closed with this case's, now that its answer is withdrawn."""
        closed = {row.case_id: row for row in escalations.lock_closed_with(self._db, case_id)}
        confirmed = outcomes.confirmations_of(self._db, closed)
        for row in closed.values():
            if row.case_id not in confirmed and row.case_id not in self._rows:
                self._stored[row.case_id] = row
                self._place_again(replace(row, closed_at=None, resolution=None))

    def write(self) -> list[Escalation]:
        """Store the changes. Returns the escalations that are new work, or have a new reason."""
        self._release_followers()
        self._place()
        stored, rows = self._stored, list(self._rows.values())
        changed = [row for row in rows if row.case_id in stored]
        escalations.vacate(self._db, self._vacated)
        escalations.store(self._db, [row for row in rows if row.case_id not in stored], changed)
        was = {row.case_id: row.reason for row in _queued(stored[row.case_id] for row in changed)}
        queued = _queued(rows)
        counts = Counter([row.reason for row in queued])
        counts.subtract(was.values())
        for reason, count in counts.items():
            self._books.queue(reason, count)
        return [row for row in queued if was.get(row.case_id) != row.reason]

    def closed(self) -> list[Escalation]:
        """Those that stood in the queue, and are now closed, or have a new answer since they were."""
        stood = _queued(self._stored[case_id] for case_id in self._rows if case_id in self._stored)
        closed = [self._rows[row.case_id] for row in stood if not self._rows[row.case_id].open]
        return closed + self._corrected

    def _release_followers(self) -> None:
        """A person's answer covers the trouble. A lead that was merely settled leaves the others in doubt."""
        followers = escalations.lock_followers(self._db, self._vacated)
        for row in sorted(followers, key=lambda row: row.opened_at):
            if row.case_id not in self._rows:
                self._stored[row.case_id] = row
                answered = self._vacated[row.joined or ""] not in ("settled", "fixed")
                if answered and row.trouble and not row.holder(self._now):
                    self._rows[row.case_id] = replace(row, closed_at=self._now, resolution="with_lead")
                else:
                    self._place_again(row)

    def _place_again(self, row: Escalation) -> None:
        self._rows[row.case_id] = replace(row, joined=None)
        if row.trouble:  # an older version did not record it
            self._unplaced.append(row.case_id)

    def _place(self) -> None:
        rows = [self._rows[case_id] for case_id in self._unplaced]
        held = escalations.hold_leads(self._db, {row.trouble or "" for row in rows})
        leads = {trouble: case_id for trouble, case_id in held.items() if case_id not in self._vacated}
        for row in rows:
            lead = leads.setdefault(row.trouble or "", row.case_id)
            if lead == row.case_id:
                self._rows[row.case_id] = replace(row, leads=row.trouble)
            elif row.tier and row.reason not in _ALONE and not row.holder(self._now):
                self._rows[row.case_id] = replace(row, joined=lead)


def _queued(rows: Iterable[Escalation]) -> Sequence[Escalation]:
    return [row for row in rows if row.closed_at is None and row.joined is None]
