"""Writing a desk's changes, and leaving word of new work in the outbox."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from fleetdx.accounting.transaction import Transaction
from fleetdx.escalations.briefs import Briefer
from fleetdx.escalations.desk import Desk, Priorities
from fleetdx.escalations.webhook import Call, event
from fleetdx.ledger import cases
from fleetdx.ledger.cases import Entry
from fleetdx.ledger.escalations import Escalation
from fleetdx.ledger.outbox import Outbox

_BRIEFED = ("escalations", "webhook")  # the channels that carry briefs


@dataclass(frozen=True)
class Dispatcher:
    """In `shadow`, cases are diagnosed and scored, but no work is raised."""

    priorities: Priorities
    outbox: Outbox
    shadow: bool

    def desk(self, transaction: Transaction, known: Collection[str]) -> Desk:
        return Desk(transaction, self.priorities, known)

    def wants_briefs(self, db: Connection) -> bool:
        return not self.shadow and not self.outbox.channels(db).isdisjoint(_BRIEFED)

    def publish(
        self,
        db: Connection,
        desk: Desk,
        briefer: Briefer,
        entries: Mapping[str, Entry] | None = None,
        calls: Sequence[Call] = (),
    ) -> list[Escalation]:
        """Returns the new work. `entries` are the cases already in hand, and `calls` more for the webhook."""
        raised, entries = desk.write(), entries or {}
        wanted = self.outbox.channels(db) if raised or calls else set()
        if wanted.isdisjoint(_BRIEFED):
            return raised
        others = cases.latest(db, [row.case_id for row in raised if row.case_id not in entries])
        messages = briefer.messages(
            [(row, entries.get(row.case_id) or Entry.of(others[row.case_id])) for row in raised]
        )
        if "escalations" in wanted:
            self.outbox.post(db, "escalations", [messages])
        if "webhook" in wanted:
            told: list[Call] = [("escalation", message) for message in messages]
            self.outbox.post(db, "webhook", [[event(*call)] for call in (*told, *calls)])
        return raised
