"""Cases and their revisions."""

from collections.abc import Collection, Iterable, Sequence
from itertools import starmap
from operator import itemgetter
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import ColumnElement, Connection, Result, Table, bindparam, func, select

from fleetdx.domain.errors import FleetdxError, InputError
from fleetdx.domain.merging import ReceivedCase, believed
from fleetdx.domain.messages import Case, Diagnosis, Gist, Verdict, decode_diagnosis, stored_case
from fleetdx.ledger.schema.cases import cases, revisions
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.bulk import among
from fleetdx.ledger.sql.database import RaceError


class Revision(Struct, frozen=True, gc=False):
    """A row of `cases` or `revisions`."""

    case_id: str
    revision: int
    asset: str | None
    time: float
    received_at: float
    message: bytes | None = None
    merged: bytes | None = None
    diagnosis: bytes | None = None
    verdict: Verdict | None = None
    prices: int | None = None
    audit_rate: float | None = None

    @property
    def pruned(self) -> bool:
        return self.revision > 0 and self.diagnosis is None

    @property
    def content(self) -> bytes | None:
        """The case as it stood, as a message."""
        return self.merged or self.message

    def read_case(self) -> Case:
        return believed(_stored(self.case_id, self.content), self.received_at)

    def read_message(self) -> Case:
        """Only what this revision's message said, with its time as it was sent."""
        return _stored(self.case_id, self.message)

    def read_diagnosis(self) -> Diagnosis:
        return decode_diagnosis(self.diagnosis or b"")


def _stored(case_id: str, message: bytes | None) -> Case:
    try:
        return stored_case(message)
    except InputError as error:
        raise FleetdxError(f"case {case_id!r} is damaged in the ledger: {error}") from None


class Entry(Struct, gc=False):
    """A revision with its case and the gist of its diagnosis. The rest is decoded when it is asked for."""

    row: Revision
    case: Case  # whose readings may still be packed
    gist: Gist | Diagnosis

    @classmethod
    def of(cls, row: Revision) -> Self:
        return cls(row, row.read_case(), row.read_diagnosis())

    @property
    def diagnosis(self) -> Diagnosis:
        if not isinstance(self.gist, Diagnosis):
            self.gist = self.row.read_diagnosis()
        return self.gist

    def with_readings(self) -> Case:
        """The case, with its readings by name."""
        return self.case if type(self.case.readings) is dict else self.row.read_case()


_LATEST = select(cases).where(among(cases.c.case_id, bulk.texts("ids")))
_LOCKING = _LATEST.order_by(cases.c.case_id).with_for_update()
_EARLIER = select(*revisions.c[Revision.__struct_fields__]).where(
    among(revisions.c.case_id, bulk.texts("ids"))
)
_MESSAGES = (
    select(*revisions.c["message", "received_at"])
    .where(revisions.c.case_id == bindparam("id"))
    .where(revisions.c.revision.between(bindparam("first"), bindparam("last")))
    .order_by(revisions.c.revision)
)


def latest(db: Connection, case_ids: Collection[str]) -> dict[str, Revision]:
    return _by_id(db.execute(_LATEST, {"ids": case_ids})) if case_ids else {}


def lock(db: Connection, case_ids: Collection[str]) -> dict[str, Revision]:
    """The latest revisions, which nobody else can change until this transaction ends."""
    return _by_id(db.execute(_LOCKING, {"ids": case_ids})) if case_ids else {}


def earlier(db: Connection, case_id: str) -> list[Revision]:
    """All of a case's revisions but the latest, in order."""
    return list(starmap(Revision, db.execute(_EARLIER.order_by(revisions.c.revision), {"ids": [case_id]})))


def messages_of(db: Connection, case_id: str, numbers: range) -> list[ReceivedCase]:
    """The messages behind these earlier revisions, in order. A revision by a new model has none."""
    rows = db.execute(_MESSAGES, {"id": case_id, "first": numbers.start, "last": numbers.stop - 1}).all()
    return [ReceivedCase(_stored(case_id, message), received_at) for message, received_at in rows if message]


def at(db: Connection, wanted: dict[str, int]) -> dict[str, Revision]:
    """One revision of each of these cases."""
    found = {r.case_id: r for r in latest(db, wanted).values() if r.revision == wanted[r.case_id]}
    by_number: dict[int, list[str]] = {}
    for case_id in wanted.keys() - found.keys():
        by_number.setdefault(wanted[case_id], []).append(case_id)
    for number, case_ids in by_number.items():
        found |= _by_id(db.execute(_EARLIER.where(revisions.c.revision == number), {"ids": case_ids}))
    return found


def last_number_by(db: Connection, case_id: str, time: float) -> int:
    """The last of a case's earlier revisions that is not after `time`, else its first."""
    of_case = revisions.c.case_id == case_id
    return db.scalar(select(func.max(revisions.c.revision)).where(of_case, revisions.c.time <= time)) or 1


def last_before(db: Connection, assets: Collection[str], start: float, end: float) -> tuple[str, int] | None:
    """The case and number of these assets' last published revision with a time from `start` to `end`."""
    of_assets = cases.c.asset.is_not(None) & among(cases.c.asset, assets) & (cases.c.time >= start)
    found = [
        tuple(row)
        for table, source in (
            (cases, cases),
            (revisions, revisions.join(cases, cases.c.case_id == revisions.c.case_id)),
        )
        for row in db.execute(
            select(*table.c["time", "case_id", "revision"])
            .select_from(source)
            .where(of_assets, is_published(table), table.c.time.between(start, end))
            .order_by(table.c.time.desc(), table.c.case_id.desc(), table.c.revision.desc())
            .limit(1)
        )
    ]
    return max(found)[1:] if found else None


def is_published(table: Table) -> ColumnElement[bool]:
    """A first revision with no message stands for a repair that nothing foresaw, and was never sent out."""
    return table.c.diagnosis.is_not(None) & (table.c.message.is_not(None) | (table.c.revision > 1))


def diagnoses_by_digest(db: Connection, digests: Collection[str]) -> dict[str, bytes]:
    """The diagnoses of the earlier revisions that messages with these digests made."""
    if not digests:
        return {}
    query = select(revisions.c.digest, revisions.c.diagnosis).where(among(revisions.c.digest, digests))
    return {row.digest: row.diagnosis for row in db.execute(query)}


def add(db: Connection, rows: Iterable[Revision]) -> None:
    """New cases; `RaceError` if one is not. In order of id, so that two batches cannot deadlock."""
    bulk.insert(db, cases, sorted(map(astuple, rows), key=itemgetter(0)))


def replace(db: Connection, rows: Sequence[Revision]) -> None:
    """Overwrite the latest revisions of locked cases."""
    bulk.upsert(db, cases, list(map(astuple, rows)))


def keep(db: Connection, superseded: Iterable[tuple[Revision, str | None]]) -> None:
    """Store revisions that are no longer the latest, each with its message's digest."""
    bulk.insert(db, revisions, [(*astuple(row), digest) for row, digest in superseded])


def lock_unchanged(db: Connection, seen: dict[str, Revision]) -> None:
    """Lock cases that were read before this transaction; `RaceError` if one has changed since."""
    if lock(db, seen) != seen:
        raise RaceError("a case changed while it was being diagnosed")


def _by_id(found: Result[*tuple[Any, ...]]) -> dict[str, Revision]:
    return {row.case_id: row for row in starmap(Revision, found.all())}
