"""Escalations: one row for each case that has had one."""

from collections.abc import Collection, Sequence
from itertools import starmap
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import astuple
from sqlalchemy import ColumnElement, Connection, Select, func, or_, select, text, tuple_, update

from fleetdx.domain.messages import Reason
from fleetdx.ledger.schema.cases import QUEUED, cases, escalations
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.bulk import among
from fleetdx.ledger.sql.cursors import StoredText

Resolution = Literal[
    "confirmed",  # an outcome named the faults
    "settled",  # a later revision, or a later model, was sure
    "fixed",  # the trouble went away after all
    "cannot_tell",
    "with_lead",  # the escalation that it had joined was answered
]
MOST_FOLLOWERS = 100
_SET_ASIDE = ("cannot_tell", "with_lead")
_C = escalations.c
_IS_OPEN = _C.closed_at.is_(None)
_LEADS = select(_C.leads, _C.case_id).where(_C.leads.is_not(None), among(_C.leads, bulk.texts("troubles")))
_HOLD = _LEADS.order_by(_C.case_id).with_for_update(read=True)
_OTHER = escalations.alias()
_FOLLOWING = (
    select(_OTHER.c.joined)
    .where(_OTHER.c.joined == _C.case_id, _OTHER.c.closed_at.is_(None))
    .correlate(escalations)
)
_FOLLOWER_COUNTS = select(
    _C.case_id,
    select(func.count()).select_from(_FOLLOWING.limit(MOST_FOLLOWERS).subquery()).label("followers"),
).where(among(_C.case_id, bulk.texts("ids")))


class Place(NamedTuple):
    """In the queue."""

    tier: Annotated[int, Meta(ge=0, le=1)]
    rank: float
    opened_at: float
    case_id: StoredText


class Escalation(Struct, frozen=True, gc=False):
    """A row of `escalations`."""

    case_id: str
    reason: Reason
    asset: str | None
    model: str | None
    tier: int
    rank: float
    opened_at: float
    joined: str | None = None
    leads: str | None = None
    owner: str | None = None
    claimed_until: float | None = None
    deferred_until: float | None = None
    closed_at: float | None = None
    resolution: Resolution | None = None
    note: str | None = None
    trouble: str | None = None

    @property
    def open(self) -> bool:
        return self.closed_at is None

    @property
    def set_aside(self) -> bool:
        """Whether a person closed it without an answer of its own."""
        return self.resolution in _SET_ASIDE

    @property
    def place(self) -> Place:
        return Place(self.tier, self.rank, self.opened_at, self.case_id)

    def holder(self, now: float) -> str | None:
        """Its owner, unless the claim has lapsed."""
        return self.owner if self.open and (self.claimed_until or 0) > now else None


def of_cases(db: Connection, case_ids: Collection[str]) -> list[Escalation]:
    return _all(db, _sorted(among(_C.case_id, case_ids)))


def lock(db: Connection, case_ids: Collection[str]) -> list[Escalation]:
    return _all(db, _sorted(among(_C.case_id, case_ids)).with_for_update()) if case_ids else []


def lock_followers(db: Connection, lead_ids: Collection[str]) -> list[Escalation]:
    """The open escalations that have joined these."""
    return _all(db, _sorted(_has(_C.joined, lead_ids) & _IS_OPEN).with_for_update()) if lead_ids else []


def lock_closed_with(db: Connection, lead_id: str) -> list[Escalation]:
    return _all(db, _sorted(_has(_C.joined, [lead_id]) & ~_IS_OPEN).with_for_update())


def leads(db: Connection, troubles: Collection[str]) -> dict[str, str]:
    """The case that leads each of these troubles' escalations."""
    return _leads(db, _LEADS, troubles)


def hold_leads(db: Connection, troubles: Collection[str]) -> dict[str, str]:
    """As `leads`, and none of them can close before this transaction ends."""
    return _leads(db, _HOLD, troubles)


def vacate(db: Connection, lead_ids: Collection[str]) -> None:
    """Free these escalations' troubles for others to lead."""
    if lead_ids:
        db.execute(update(escalations).where(among(_C.case_id, lead_ids)).values(leads=None))


def store(db: Connection, new: Sequence[Escalation], changed: Sequence[Escalation]) -> None:
    """In order of trouble, so that two batches that open escalations cannot deadlock."""
    bulk.upsert(db, escalations, _by_trouble(changed))
    bulk.insert(db, escalations, _by_trouble(new))


def queued(db: Connection, after: Place | None, limit: int, ready_by: float) -> list[Escalation]:
    """The next in the queue, without those that are deferred past `ready_by`."""
    order = _C["tier", "rank", "opened_at", "case_id"]
    query = select(escalations).where(text(QUEUED), func.coalesce(_C.deferred_until, 0) <= ready_by)
    if after:
        query = query.where(tuple_(*order) > after)
    return _all(db, query.order_by(*order).limit(limit))


def followers(db: Connection, lead_id: str, limit: int) -> list[str]:
    query = select(_C.case_id).where(_has(_C.joined, [lead_id]), _IS_OPEN).limit(limit)
    return sorted(db.scalars(query))


def follower_counts(db: Connection, lead_ids: Collection[str]) -> dict[str, int]:
    """Up to `MOST_FOLLOWERS` each, so that an asset that nobody attends to does not slow the queue."""
    return {row.case_id: row.followers for row in db.execute(_FOLLOWER_COUNTS, {"ids": lead_ids})}


def oldest(db: Connection) -> float | None:
    """When the oldest open escalation was opened."""
    opened_at: float | None = db.scalar(select(_C.opened_at).where(_IS_OPEN).order_by(_C.opened_at).limit(1))
    return opened_at


def unseen_by(db: Connection, model: str | None, after: Escalation | None, limit: int) -> list[Escalation]:
    """The next open escalations, by age, that `model` has not looked at."""
    query = select(escalations).where(_IS_OPEN, or_(_C.model.is_(None), _C.model != model))
    if after:
        query = query.where(tuple_(_C.opened_at, _C.case_id) > (after.opened_at, after.case_id))
    return _all(db, query.order_by(_C.opened_at, _C.case_id).limit(limit))


def priced_otherwise(db: Connection, prices_id: int) -> list[str]:
    """The open escalations whose cases were diagnosed under other prices than these."""
    query = select(_C.case_id).join(cases, cases.c.case_id == _C.case_id)
    return list(db.scalars(query.where(_IS_OPEN, cases.c.prices != prices_id)))


def in_the_queue(db: Connection) -> list[str]:
    """The ids of all that have joined no other, in the queue's order."""
    order = _C["tier", "rank", "opened_at", "case_id"]
    return list(db.scalars(select(_C.case_id).where(text(QUEUED)).order_by(*order)))


def open_or_set_aside(db: Connection) -> list[str]:
    """The ids of those whose trouble a later case or revision may be compared with."""
    return list(db.scalars(select(_C.case_id).where(_IS_OPEN | _C.resolution.in_(_SET_ASIDE))))


def mark_seen(db: Connection, case_ids: Collection[str], model: str | None) -> None:
    db.execute(update(escalations).where(among(_C.case_id, case_ids)).values(model=model))


def _leads(db: Connection, query: Select[*tuple[object, ...]], troubles: Collection[str]) -> dict[str, str]:
    rows = db.execute(query, {"troubles": troubles}).all() if troubles else ()
    return {row.leads: row.case_id for row in rows}


def _has(column: ColumnElement[str], texts: Collection[str]) -> ColumnElement[bool]:
    return column.is_not(None) & among(column, texts)  # the first test lets a partial index serve


def _by_trouble(rows: Sequence[Escalation]) -> bulk.SqlRows:
    return list(map(astuple, sorted(rows, key=lambda row: (row.leads or "", row.case_id))))


def _sorted(condition: ColumnElement[bool]) -> Select[*tuple[object, ...]]:
    return select(escalations).where(condition).order_by(_C.case_id)


def _all(db: Connection, query: Select[*tuple[object, ...]]) -> list[Escalation]:
    return list(starmap(Escalation, db.execute(query).all()))
