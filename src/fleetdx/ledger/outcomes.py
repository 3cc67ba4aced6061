"""Outcome messages, and the confirmation that each case's come to."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, delete, func, or_, select

from fleetdx.domain.messages import Outcome, Verdict, encode
from fleetdx.domain.names import Faults
from fleetdx.ledger.faults import stored_faults
from fleetdx.ledger.schema.cases import outcomes
from fleetdx.ledger.schema.money import confirmations
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.bulk import among


class StoredOutcome(NamedTuple):
    """`after_revision` is the revision that it judges unless it names one; 0 is an imported case."""

    outcome: Outcome
    number: int
    received_at: float
    after_revision: int


class Confirmation(NamedTuple):
    """A row of `confirmations`."""

    case_id: str
    revision: int
    faults: str
    time: float
    confirmed_at: float
    weight: float | None = None
    verdict: Verdict | None = None
    named: str | None = None
    model: str | None = None
    expected_cost: float | None = None
    prices: int | None = None
    audit_rate: float | None = None
    excess: float | None = None
    mistake: int | None = None
    seen_audit: bool = False  # it was audited, but not blind, and so has no `audit_rate`
    stands_for: float | None = None  # as an imported file gave it


_OUTCOMES = msgspec.json.Decoder(Outcome)
_CONFIRMATION = confirmations.c[Confirmation._fields]
_CONFIRMATIONS = select(*_CONFIRMATION).where(among(confirmations.c.case_id, bulk.texts("ids")))

_MISTAKE = (  # with `=`, PostgreSQL would scan the table in the hope of an early match
    select(*confirmations.c["mistake", "named", "faults"])
    .where(confirmations.c.mistake >= bindparam("id"))
    .order_by(confirmations.c.mistake)
    .limit(1)
)


def split(joined: str | None) -> Faults:
    """
    >>> split("cooler+valve"), split("")
    (('cooler', 'valve'), ())
    """
    return tuple(joined.split("+")) if joined else ()


def of_cases(db: Connection, case_ids: Collection[str]) -> dict[str, list[StoredOutcome]]:
    """The outcomes of each case that has any, in the order of commit."""
    found: dict[str, list[StoredOutcome]] = {}
    if case_ids:
        query = select(outcomes).where(among(outcomes.c.case_id, case_ids)).order_by(outcomes.c.number)
        for case_id, number, received_at, after_revision, message in db.execute(query).all():
            stored = StoredOutcome(_decoded(message), number, received_at, after_revision)
            found.setdefault(case_id, []).append(stored)
    return found


def _decoded(message: bytes) -> Outcome:
    """It was checked when it came, under the rules of that day."""
    outcome = _OUTCOMES.decode(message)
    outcome.faults = outcome.faults and stored_faults(outcome.faults)
    return outcome


def add(db: Connection, new: Sequence[StoredOutcome]) -> None:
    bulk.insert(db, outcomes, [(outcome.case_id, *rest, encode(outcome)) for outcome, *rest in new])


def confirmations_of(db: Connection, case_ids: Collection[str]) -> dict[str, Confirmation]:
    rows = db.execute(_CONFIRMATIONS, {"ids": case_ids}).all() if case_ids else ()
    return {row.case_id: row for row in map(Confirmation._make, rows)}


def confirm(db: Connection, new: Sequence[Confirmation], corrected: Sequence[Confirmation]) -> None:
    bulk.insert(db, confirmations, new)
    bulk.upsert(db, confirmations, corrected, key="case_id")


def unconfirm(db: Connection, case_ids: Collection[str]) -> None:
    if case_ids:
        db.execute(delete(confirmations).where(among(confirmations.c.case_id, case_ids)))


def confirmations_after(db: Connection, position: int, limit: int) -> list[tuple[int, Confirmation]]:
    """The next confirmations in the order in which they were made, each with its position."""
    query = select(confirmations.c.id, *_CONFIRMATION).where(confirmations.c.id > position)
    rows = db.execute(query.order_by("id").limit(limit)).all()
    return [(row[0], Confirmation._make(row[1:])) for row in rows]


def position_before_last(db: Connection, count: int) -> int:
    return (
        db.scalar(select(confirmations.c.id).order_by(confirmations.c.id.desc()).offset(count).limit(1)) or 0
    )


def counts(db: Connection) -> Iterator[tuple[Verdict, Faults, Faults, float | None, int]]:
    """How many diagnosed cases were confirmed, by verdict, faults named, faults found and audit rate."""
    column = confirmations.c
    group = column.verdict, column.named, column.faults, column.audit_rate
    query = select(*group, func.count()).where(confirmations.c.verdict.is_not(None)).group_by(*group)
    for verdict, named, found, audit_rate, cases in db.execute(query).all():
        yield verdict, split(named), split(found), audit_rate, cases


def mistake(db: Connection, mistake_id: int) -> tuple[Faults, Faults] | None:
    """The faults named and found in this kind of misdiagnosis."""
    row = db.execute(_MISTAKE, {"id": mistake_id}).first()
    return (split(row.named), split(row.faults)) if row and row.mistake == mistake_id else None


def found_counts(db: Connection) -> dict[Faults, int]:
    """How many confirmed cases have each outcome, imported ones included."""
    query = select(confirmations.c.faults, func.count()).group_by(confirmations.c.faults)
    return {split(found): cases for found, cases in db.execute(query).all()}


def mentioning(db: Connection, faults: Collection[str]) -> list[str]:
    """The confirmed cases in which one of the `faults` may have been found or named.

    They are in order of time, so that a page of them touches few days' totals.
    """
    columns = confirmations.c["faults", "named"]
    mentions = (column.contains(fault, autoescape=True) for column in columns for fault in faults)
    return list(
        db.scalars(select(confirmations.c.case_id).where(or_(*mentions)).order_by(confirmations.c.time))
    )
