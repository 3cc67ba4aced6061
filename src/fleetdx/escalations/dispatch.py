"""Writing a desk's changes, and leaving word of new work in the outbox."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection

from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.messages import encode
from fleetdx.escalations.briefs import Briefer
from fleetdx.escalations.desk import Desk, Priorities
from fleetdx.escalations.webhook import Call, event
from fleetdx.ledger import cases, outcomes
from fleetdx.ledger.cases import Entry
from fleetdx.ledger.escalations import Escalation
from fleetdx.ledger.outbox import BRIEFED, Channel, Message, Outbox


@dataclass(frozen=True)
class Dispatcher:
    """In `shadow`, cases are diagnosed and scored, but no work is raised."""

    priorities: Priorities
    outbox: Outbox
    shadow: bool

    def desk(self, transaction: Transaction, known: Collection[str]) -> Desk:
        return Desk(transaction, self.priorities, known)

    def wants_briefs(self, db: Connection) -> bool:
        return not self.shadow and not self.outbox.channels(db).isdisjoint(BRIEFED)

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
        closed = desk.closed()
        wanted = self.outbox.channels(db) if raised or closed or calls else set()
        if briefed := [channel for channel in BRIEFED if channel in wanted]:
            others = cases.latest(db, [row.case_id for row in raised if row.case_id not in entries])
            messages = briefer.messages(
                [(row, entries.get(row.case_id) or Entry.of(others[row.case_id])) for row in raised]
            )
            for channel in briefed:
                self.post_briefs(db, channel, messages)
        resolutions = list(_resolutions(db, closed)) if wanted & {"resolutions", "webhook"} else []
        if "resolutions" in wanted:
            self.outbox.post(db, "resolutions", [resolutions])
        if "webhook" in wanted:
            events = [event(*call) for call in calls] + [event("resolution", one) for one in resolutions]
            self.outbox.post(db, "webhook", [[one] for one in events])
        return raised

    def post_briefs(self, db: Connection, channel: Channel, briefs: Sequence[Message]) -> None:
        parcels = [[event("escalation", brief)] for brief in briefs] if channel == "webhook" else [briefs]
        self.outbox.post(db, channel, parcels)


def _resolutions(db: Connection, closed: Sequence[Escalation]) -> Iterator[Message]:
    """So that a ticket which was opened for an escalation can be closed."""
    confirmed = outcomes.confirmations_of(
        db, [row.case_id for row in closed if row.resolution == "confirmed"]
    )
    for row in closed:
        found = confirmed.get(row.case_id)
        data = {
            "case_id": row.case_id,
            "resolution": row.resolution,
            "faults": outcomes.split(found.faults) if found else None,
            "by": row.owner,
            "closed_at": datetime.fromtimestamp(row.closed_at or 0, UTC),
        }
        yield row.case_id, encode(data)
