"""The escalations that wait for a person, and what a person can do with one short of answering it."""

from collections.abc import Callable
from datetime import UTC, datetime
from math import inf
from typing import Self, get_args

from msgspec import Struct
from msgspec.structs import replace

from fleetdx.accounting.transaction import Transaction, Transactions
from fleetdx.domain import limits
from fleetdx.domain.errors import InputError, NotFoundError
from fleetdx.domain.messages import Reason, in_utc
from fleetdx.domain.names import checked
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.escalations.briefs import Brief, Briefer
from fleetdx.escalations.dispatch import Dispatcher
from fleetdx.escalations.seen import ANYTHING, Seen, lock_as_seen
from fleetdx.ledger import cases, escalations, notes, totals
from fleetdx.ledger.cases import Entry
from fleetdx.ledger.escalations import Escalation, Place, Resolution
from fleetdx.ledger.notes import Note, NoteKind
from fleetdx.ledger.sql.cursors import cursor_of, place_of


class Item(Struct):
    """An escalation. `joined` is the case that stands, or stood, for it; `followers` have joined it."""

    case_id: str
    reason: Reason
    asset: str | None
    critical: bool
    stake: float
    opened_at: datetime
    followers: int
    joined: str | None
    owner: str | None
    claimed_until: datetime | None
    deferred_until: datetime | None
    closed_at: datetime | None
    resolution: Resolution | None
    note: str | None

    @classmethod
    def of(cls, row: Escalation, followers: int, now: float) -> Self:
        holder = row.holder(now)
        return cls(
            *(row.case_id, row.reason, row.asset, not row.tier, -row.rank),
            opened_at=datetime.fromtimestamp(row.opened_at, UTC),
            followers=followers,
            joined=row.joined,
            owner=holder if row.open else row.owner,
            claimed_until=_moment(row.claimed_until if holder else None),
            deferred_until=_moment(row.deferred_until if (row.deferred_until or 0) > now else None),
            closed_at=_moment(row.closed_at),
            resolution=row.resolution,
            note=row.note,
        )


class Page(Struct):
    items: list[Item]
    next: str | None


class QueueSummary(Struct):
    by_reason: dict[Reason, int]
    oldest: datetime | None

    @property
    def size(self) -> int:
        return sum(self.by_reason.values())


class Queue:
    """Checks and outcomes are answers, which the pipeline stores."""

    def __init__(
        self,
        transactions: Transactions,
        dispatcher: Dispatcher,
        diagnoser: Callable[[], Diagnoser | None],
        claim_seconds: float,
    ) -> None:
        self._transactions, self._ledger, self._clock = transactions, transactions.ledger, transactions.clock
        self._dispatcher = dispatcher
        self._diagnoser = diagnoser
        self._claim_seconds = claim_seconds

    def page(self, cursor: str | None = None, limit: int = 100, *, deferred: bool = False) -> Page:
        """By critical codes, money at stake and age. `deferred` includes those put off until later."""
        now, after = self._clock(), place_of(cursor, Place) if cursor else None
        with self._ledger.read() as db:
            rows = escalations.queued(db, after, limit + 1, inf if deferred else now)
            shown = rows[:limit]
            counts = escalations.follower_counts(db, [row.case_id for row in shown if row.leads])
        more = cursor_of(shown[-1].place) if rows[limit:] else None
        return Page([Item.of(row, counts.get(row.case_id, 0), now) for row in shown], more)

    def summary(self) -> QueueSummary:
        with self._ledger.read() as db:
            sums, oldest = totals.QUEUE.overall(db), escalations.oldest(db)
        return QueueSummary(
            {reason: round(sums[reason].open) for reason in get_args(Reason)}, _moment(oldest)
        )

    def item(self, case_id: str) -> Item | None:
        """The case's escalation, open or closed."""
        with self._ledger.read() as db:
            for row in escalations.of_cases(db, [case_id]):
                return Item.of(row, escalations.follower_counts(db, [case_id]).get(case_id, 0), self._clock())
        return None

    def followers(self, case_id: str, limit: int = 100) -> list[str]:
        """Cases that have joined this one's escalation."""
        with self._ledger.read() as db:
            return escalations.followers(db, case_id, limit)

    def brief(self, case_id: str) -> Brief:
        """The open escalation's message, with similar cases and a next check from the model in service."""
        with self._ledger.read() as db:
            row = _open(escalations.of_cases(db, [case_id]), case_id)
            entry = Entry.of(cases.latest(db, [case_id])[case_id])
        return Briefer(self._diagnoser()).briefs([(row, entry)])[0]

    def claim(self, case_id: str, by: str) -> Item:
        """Take it, or renew the claim. `ConflictError` while someone else holds it."""
        return self._change(case_id, by, lambda row: self._claimed(row, by))

    def hold(self, transaction: Transaction, case_id: str, by: str) -> None:
        """Claim the escalation of a case that is locked for `by`, if it is open."""
        rows = escalations.of_cases(transaction.db, [case_id])
        escalations.store(transaction.db, [], [self._claimed(row, by) for row in rows if row.open])

    def release(self, case_id: str, by: str) -> Item:
        return self._change(case_id, by, lambda row: replace(row, owner=None, claimed_until=None))

    def defer(
        self, case_id: str, by: str, until: datetime, note: str | None = None, seen: Seen = ANYTHING
    ) -> Item:
        """Release it, and keep it out of the queue until then. Trains nothing."""
        time = (in_utc(until) or until).timestamp()
        if time > self._clock() + 366 * totals.DAY:
            raise InputError("an escalation can be deferred by a year at most")

        def put_off(transaction: Transaction) -> Item:
            row = self._lock_with_note(transaction, case_id, by, seen, "deferred", note)
            return self._store(transaction, replace(row, owner=None, claimed_until=None, deferred_until=time))

        return self._transactions.run(put_off)

    def cannot_tell(self, case_id: str, by: str, note: str | None = None, seen: Seen = ANYTHING) -> Item:
        """Close it without an outcome. Trains nothing."""

        def close(transaction: Transaction) -> Item:
            self._lock_with_note(transaction, case_id, by, seen, "cannot_tell", note)
            desk = self._dispatcher.desk(transaction, [case_id])
            desk.close(case_id, "cannot_tell", by, note or None)
            self._dispatcher.publish(db := transaction.db, desk, Briefer(self._diagnoser()))
            return Item.of(escalations.of_cases(db, [case_id])[0], 0, self._clock())

        return self._transactions.run(close)

    def _claimed(self, row: Escalation, by: str) -> Escalation:
        return replace(row, owner=by, claimed_until=self._clock() + self._claim_seconds, deferred_until=None)

    def _change(self, case_id: str, by: str, change: Callable[[Escalation], Escalation]) -> Item:
        def apply(transaction: Transaction) -> Item:
            row, _ = _lock(transaction, case_id, by, ANYTHING)
            return self._store(transaction, change(row))

        return self._transactions.run(apply)

    def _store(self, transaction: Transaction, row: Escalation) -> Item:
        escalations.store(transaction.db, [], [row])
        followers = escalations.follower_counts(transaction.db, [row.case_id]).get(row.case_id, 0)
        return Item.of(row, followers, self._clock())

    def _lock_with_note(
        self, transaction: Transaction, case_id: str, by: str, seen: Seen, kind: NoteKind, text: str | None
    ) -> Escalation:
        text = checked(text, "note", limits.NOTE_CHARACTERS) if text else None
        row, revision = _lock(transaction, case_id, by, seen)
        written = datetime.fromtimestamp(transaction.now, UTC)
        notes.add(transaction.db, [Note(case_id, kind, by, written, revision, text)])
        return row


def _lock(transaction: Transaction, case_id: str, by: str, seen: Seen) -> tuple[Escalation, int]:
    """The open escalation, and its case's revision."""
    if not checked(by, "by").strip():
        raise InputError("say who is asking: `by` is empty")
    latest = lock_as_seen(transaction.db, case_id, by, seen, transaction.now)
    return _open(escalations.of_cases(transaction.db, [case_id]), case_id), latest.revision


def _open(found: list[Escalation], case_id: str) -> Escalation:
    if not found or not found[0].open:
        raise NotFoundError(f"case {case_id!r} has no open escalation")
    return found[0]


def _moment(time: float | None) -> datetime | None:
    return None if time is None else datetime.fromtimestamp(time, UTC)
