"""The stored versions of the model, and which one is in service."""

import hashlib
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Column, Connection, Row, func, insert, select, update

from fleetdx.domain.errors import NotFoundError
from fleetdx.ledger.schema.operation import in_service, models
from fleetdx.ledger.sql.database import Ledger

VersionSource = Literal["rebuild", "install"]
_KEEP_HELD_OUT = 10  # versions; these verdicts grow with the ledger, and only a champion's are read
_LARGEST_VERSION = 2**31 - 1


class InService(Struct, frozen=True):
    """`version` is None until there is a model. While it is pinned, no rebuild replaces it."""

    version: int | None
    digest: str | None
    pinned: bool


class Version(Struct, frozen=True):
    """`cases` and `cost_share` are a rebuild's: the cases that it trained on, and their held-out cost."""

    version: int
    created_at: datetime
    source: VersionSource
    note: str
    cases: int | None
    cost_share: float | None
    in_service: bool
    pinned: bool


class NewVersion(Struct, frozen=True):
    file: bytes
    source: VersionSource
    note: str
    cases: int | None = None
    cost_share: float | None = None
    held_out: bytes | None = None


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

    def file(self, version: int) -> bytes:
        return self._blob(models.c.file, version) or b""

    def held_out(self, version: int) -> bytes | None:
        return self._blob(models.c.held_out, version)

    def _blob(self, column: Column[bytes], version: int) -> bytes | None:
        with self._ledger.read() as db:
            blob: bytes | None = _found(db, select(column), version)[0]
            return blob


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
        )
    )
    stale = (
        models.c.version <= version - _KEEP_HELD_OUT,
        models.c.version.is_distinct_from(select(in_service.c.version).scalar_subquery()),
        models.c.held_out.is_not(None),
    )
    db.execute(update(models).where(*stale).values(held_out=None))
    return version


def put_in_service(db: Connection, version: int, now: float) -> None:
    _found(db, select(models.c.version), version)
    db.execute(update(models).where(models.c.version == version).values(served_at=now))
    db.execute(update(in_service).values(version=version, changed_at=now))


def set_pinned(db: Connection, pinned: bool) -> None:
    db.execute(update(in_service).values(pinned=pinned))


def served_before(db: Connection, version: int) -> int | None:
    """The newest earlier version that has been in service."""
    earlier = models.c.version < version, models.c.served_at.is_not(None)
    found: int | None = db.scalar(select(func.max(models.c.version)).where(*earlier))
    return found


_VERSIONS = select(
    *models.c["version", "created_at", "source", "note", "cases", "cost_share"], in_service.c.pinned
).outerjoin(in_service, in_service.c.version == models.c.version)


def _version(row: Row[*tuple[Any, ...]]) -> Version:
    created_at = datetime.fromtimestamp(row.created_at, UTC)
    serving = row.pinned is not None
    return Version(
        row.version, created_at, row.source, row.note, row.cases, row.cost_share, serving, bool(row.pinned)
    )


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
