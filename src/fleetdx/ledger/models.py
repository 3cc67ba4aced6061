"""The stored versions of the model, which one is in service, and which were before it."""

import hashlib
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Connection, Row, func, insert, select, update

from fleetdx.domain.errors import NotFoundError
from fleetdx.ledger.schema.operation import in_service, models, service_terms
from fleetdx.ledger.sql.database import Ledger

VersionSource = Literal["rebuild", "install"]
TermCause = Literal[VersionSource, "pin", "unpin", "rollback"]
_KEEP_HELD_OUT = 10  # versions; these verdicts grow with the ledger, and only a champion's are read
_LARGEST_VERSION = 2**31 - 1


class InService(Struct, frozen=True):
    """`version` is None until there is a model. While it is pinned, no rebuild replaces it."""

    version: int | None
    digest: str | None
    pinned: bool


class Version(Struct, frozen=True):
    """`cases` and `cost_share` are a rebuild's: the cases that it trained on, and their held-out cost.

    For the model of a raw `feed` they count repairs, and the share is of letting things fail.
    """

    version: int
    created_at: datetime
    source: VersionSource
    note: str
    cases: int | None
    cost_share: float | None
    in_service: bool
    pinned: bool
    feed: bool = False


class ServiceTerm(Struct, frozen=True):
    """One time that a model took over. `rollback_to` is the version that a rollback from it restores."""

    number: int
    version: int
    began_at: datetime
    cause: TermCause
    rollback_to: int | None


class NewVersion(Struct, frozen=True):
    file: bytes
    source: VersionSource
    note: str
    cases: int | None = None
    cost_share: float | None = None
    held_out: bytes | None = None
    feed: bool = False


class Models:
    """Reads. The changes below take a connection, so that several can share one transaction."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def in_service(self) -> InService:
        with self._ledger.read() as db:
            return _in_service(db)

    def versions(self, limit: int | None = None, before: int | None = None) -> list[Version]:
        """The newest first."""
        query = _VERSIONS.order_by(models.c.version.desc()).limit(limit)
        if before is not None:
            query = query.where(models.c.version < _storable(before))
        with self._ledger.read() as db:
            return list(map(_version, db.execute(query)))

    def version(self, version: int) -> Version:
        with self._ledger.read() as db:
            return _version(_found(db, _VERSIONS, version))

    def terms(self, limit: int, before: int | None = None) -> list[ServiceTerm]:
        """The order of service, the latest first. `before` is a term's number."""
        query = _TERMS if before is None else _TERMS.where(service_terms.c.number < _storable(before))
        with self._ledger.read() as db:
            return list(map(_term, db.execute(query.limit(limit))))

    def file(self, version: int) -> bytes:
        with self._ledger.read() as db:
            return file_of(db, version)

    def held_out(self, version: int) -> bytes | None:
        with self._ledger.read() as db:
            verdicts: bytes | None = _found(db, select(models.c.held_out), version)[0]
            return verdicts


def file_of(db: Connection, version: int) -> bytes:
    file: bytes = _found(db, select(models.c.file), version)[0]
    return file


def digest_of(file: bytes) -> str:
    return hashlib.sha256(file).hexdigest()


def lock_service(db: Connection) -> InService:
    """What is in service, which nobody else can change until this transaction ends. Call it first."""
    db.execute(select(in_service.c.id).with_for_update())
    return _in_service(db)


def add_version(db: Connection, new: NewVersion, now: float) -> int:
    version = 1 + (db.scalar(select(func.max(models.c.version))) or 0)
    db.execute(
        insert(models).values(
            version=version,
            created_at=now,
            source=new.source,
            note=new.note,
            digest=digest_of(new.file),
            cases=new.cases,
            cost_share=new.cost_share,
            file=new.file,
            held_out=new.held_out,
            feed=new.feed,
        )
    )
    stale = (
        models.c.version <= version - _KEEP_HELD_OUT,
        models.c.version.is_distinct_from(select(in_service.c.version).scalar_subquery()),
        models.c.held_out.is_not(None),
    )
    db.execute(update(models).where(*stale).values(held_out=None))
    return version


def put_in_service(db: Connection, version: int, now: float, cause: TermCause = "install") -> None:
    """Begin a term, unless the model is serving already.

    A rollback resumes the term that it returns to, so no later rollback leads to the model that it left.
    """
    _found(db, select(models.c.version), version)
    last = db.execute(_TERMS.limit(1)).first()
    if last and last.version == version and cause != "rollback":
        return
    term = {"number": last.number + 1 if last else 1, "version": version, "began_at": now, "cause": cause}
    falls_back_to = last and (last.then_falls_back_to if cause == "rollback" else last.number)
    db.execute(insert(service_terms).values(**term, falls_back_to=falls_back_to))
    db.execute(update(models).where(models.c.version == version).values(served_at=now))
    db.execute(update(in_service).values(version=version, changed_at=now))


def set_pinned(db: Connection, pinned: bool) -> None:
    db.execute(update(in_service).values(pinned=pinned))


def current_term(db: Connection) -> ServiceTerm | None:
    return next(map(_term, db.execute(_TERMS.limit(1)).all()), None)


def has_served(db: Connection, version: int) -> bool:
    return _found(db, select(models.c.served_at), version)[0] is not None


_VERSIONS = select(
    *models.c["version", "created_at", "source", "note", "cases", "cost_share", "feed"], in_service.c.pinned
).outerjoin(in_service, in_service.c.version == models.c.version)
_FALLBACK = service_terms.alias("fallback")
_TERMS = (
    select(
        service_terms,
        _FALLBACK.c.version.label("rollback_to"),
        _FALLBACK.c.falls_back_to.label("then_falls_back_to"),
    )
    .outerjoin(_FALLBACK, _FALLBACK.c.number == service_terms.c.falls_back_to)
    .order_by(service_terms.c.number.desc())
)


def _version(row: Row[*tuple[Any, ...]]) -> Version:
    created_at = datetime.fromtimestamp(row.created_at, UTC)
    state = row.pinned is not None, bool(row.pinned)
    return Version(row.version, created_at, row.source, row.note, row.cases, row.cost_share, *state, row.feed)


def _term(row: Row[*tuple[Any, ...]]) -> ServiceTerm:
    began_at = datetime.fromtimestamp(row.began_at, UTC)
    return ServiceTerm(row.number, row.version, began_at, row.cause, row.rollback_to)


def _in_service(db: Connection) -> InService:
    query = select(in_service.c.version, models.c.digest, in_service.c.pinned).select_from(in_service)
    return InService(*db.execute(query.outerjoin(models)).one())


def _found(db: Connection, query: Any, version: int) -> Row[*tuple[Any, ...]]:
    row = db.execute(query.where(models.c.version == _storable(version))).first()
    if row is None:
        raise NotFoundError(f"there is no model {version}; `fleetdx models list` shows those that there are")
    return row


def _storable(version: int) -> int:
    return max(0, min(version, _LARGEST_VERSION))
