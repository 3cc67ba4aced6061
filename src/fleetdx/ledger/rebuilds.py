"""The record of every rebuild's decision, requests for one, and the lock that lets one run at a time."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Row, exc, func, insert, select, text, update

from fleetdx.domain.errors import ConflictError, UnavailableError
from fleetdx.ledger.schema.operation import rebuild_state, rebuilds
from fleetdx.ledger.sql.database import Ledger
from fleetdx.ledger.sql.sqlite_files import open_lock

Decision = Literal[
    "promoted",
    "refused",  # the champion is better
    "held",  # no model can predict the newer outcomes
    "waiting",  # too few outcomes to judge by
    "pinned",  # the challenger earned promotion and is stored, but the champion is pinned
    "unchanged",  # the challenger is the champion
    "failed",
]
_BUSY = "another rebuild is running; `fleetdx models rebuilds` will show its decision"
_ADVISORY_LOCK = int.from_bytes(b"rebuild")
_ADVISORY_LOCK_IS_HELD = text("""
    SELECT count(*) > 0 FROM pg_locks JOIN pg_database ON pg_database.oid = pg_locks.database
    WHERE locktype = 'advisory' AND datname = current_database() AND classid::int8 << 32 | objid::int8 = :key
""").bindparams(key=_ADVISORY_LOCK)
_GLANCE_SECONDS = 0.25  # how long a rebuild waits for someone who is only looking at the lock


class Comparison(Struct, frozen=True):
    """Two models' excess cost a case, on the same cases. `noise` is how far chance alone may part them."""

    cases: int
    champion: float
    challenger: float
    noise: float


class Figures(Struct, frozen=True):
    """What a decision rests on. Older outcomes are those that the champion was trained on.

    For a raw `feed`, `cases` counts repairs, the share is of letting things fail, and costs are by asset.
    """

    cases: int = 0
    cost_share: float | None = None  # the challenger's, held out
    half_life_days: float | None = None
    new_faults: tuple[str, ...] = ()
    overall: Comparison | None = None
    older: Comparison | None = None
    newer: Comparison | None = None
    columns: dict[str, str] = {}  # how the challenger took each, or why it set it aside
    feed: bool = False


class Rebuild(Struct, frozen=True):
    """`version` is the challenger's, if it was stored. `mark` stands for the outcomes that it read."""

    started_at: datetime
    finished_at: datetime
    decision: Decision
    reason: str
    champion: int | None
    version: int | None
    figures: Figures
    mark: str
    id: int = 0


class RebuildSummary(Struct, frozen=True):
    """For each decision that was ever made: how often, and when last."""

    counts: dict[Decision, int]
    last_at: dict[Decision, datetime]


class RebuildStatus(Struct, frozen=True):
    """`asked_at` stays until a rebuild that began after that request has recorded its decision."""

    asked_at: datetime | None
    running_since: datetime | None


class Rebuilds:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def recent(self, limit: int = 20, before: int | None = None) -> list[Rebuild]:
        """The newest first."""
        query = select(rebuilds).order_by(rebuilds.c.id.desc()).limit(limit)
        if before is not None:
            query = query.where(rebuilds.c.id < max(0, min(before, 2**31 - 1)))
        with self._ledger.read() as db:
            return list(map(_rebuild, db.execute(query)))

    def last(self) -> Rebuild | None:
        return next(iter(self.recent(1)), None)

    def that_stored(self, version: int) -> Rebuild | None:
        with self._ledger.read() as db:
            rows = db.execute(select(rebuilds).where(rebuilds.c.version == version)).all()
        return next(map(_rebuild, rows), None)

    def request(self, now: float) -> None:
        """Any server on this ledger will take it up, now or after a restart."""
        self._ledger.transact(lambda db: db.execute(update(rebuild_state).values(asked_at=now)))

    def asked_at(self) -> float | None:
        with self._ledger.read() as db:
            asked_at: float | None = db.scalar(select(rebuild_state.c.asked_at))
            return asked_at

    def status(self) -> RebuildStatus:
        with self._ledger.read() as db:
            asked_at, started_at = db.execute(select(*rebuild_state.c["asked_at", "started_at"])).one()
        running = started_at is not None and self._is_locked()
        return RebuildStatus(
            None if asked_at is None else _time(asked_at), _time(started_at) if running else None
        )

    def summary(self) -> RebuildSummary:
        query = select(rebuilds.c.decision, func.count(), func.max(rebuilds.c.finished_at))
        with self._ledger.read() as db:
            rows = db.execute(query.group_by(rebuilds.c.decision)).all()
        return RebuildSummary({row[0]: row[1] for row in rows}, {row[0]: _time(row[2]) for row in rows})

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The right to rebuild, or `ConflictError`. It is freed the moment that its holder dies."""
        with (_file_lock if self._ledger.file else _advisory_lock)(self._ledger):
            yield

    def _is_locked(self) -> bool:
        if not self._ledger.file:
            with self._ledger.read() as db:
                return bool(db.scalar(_ADVISORY_LOCK_IS_HELD))
        try:
            with _file_lock(self._ledger, "SELECT 1 FROM sqlite_master", patience=0):
                return False
        except ConflictError:
            return True


def begin(db: Connection, now: float) -> float | None:
    """Note that the holder of the turn has started. Returns the time of the request that it will answer."""
    starting = update(rebuild_state).values(started_at=now).returning(rebuild_state.c.asked_at)
    asked_at: float | None = db.execute(starting).scalar_one()
    return asked_at


def unfinished(db: Connection) -> float | None:
    """When the rebuild began that has recorded no decision. To the holder of the turn, it has died."""
    # Earlier versions left the time of a finished rebuild in place.
    started_at, last = (
        rebuild_state.c.started_at,
        select(rebuilds.c.finished_at).order_by(rebuilds.c.id.desc()),
    )
    finished_at = func.coalesce(last.limit(1).scalar_subquery(), -1)
    time: float | None = db.scalar(select(started_at).where(started_at > finished_at))
    return time


def call_off(db: Connection) -> None:
    """Note that no rebuild is under way. One that was stopped on purpose has not failed."""
    db.execute(update(rebuild_state).values(started_at=None))


def last_decided(db: Connection) -> Rebuild | None:
    """The last rebuild that did not fail."""
    query = select(rebuilds).where(rebuilds.c.decision != "failed").order_by(rebuilds.c.id.desc())
    return next(map(_rebuild, db.execute(query.limit(1)).all()), None)


def record(db: Connection, rebuild: Rebuild, asked_at: float | None = None) -> Rebuild:
    """This answers the request of `asked_at`. One that was made since then stands."""
    db.execute(update(rebuild_state).where(rebuild_state.c.asked_at == asked_at).values(asked_at=None))
    call_off(db)
    values = insert(rebuilds).values(
        started_at=rebuild.started_at.timestamp(),
        finished_at=rebuild.finished_at.timestamp(),
        decision=rebuild.decision,
        reason=rebuild.reason,
        champion=rebuild.champion,
        version=rebuild.version,
        mark=rebuild.mark,
        figures=msgspec.json.encode(rebuild.figures).decode(),
    )
    return _rebuild(db.execute(values.returning(rebuilds)).one())


@contextmanager
def _advisory_lock(ledger: Ledger) -> Iterator[None]:
    """It belongs to a transaction, since a pooler may give a session to another client between two.

    The last statement has no parameters, so it leaves no snapshot that would hold back vacuum.
    """
    with ledger.read() as db:
        try:
            if not db.scalar(select(func.pg_try_advisory_xact_lock(_ADVISORY_LOCK))):
                raise ConflictError(_BUSY)
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield
        finally:
            with suppress(exc.DBAPIError):  # a connection that was lost has no lock
                db.rollback()


@contextmanager
def _file_lock(
    ledger: Ledger, statement: str = "BEGIN EXCLUSIVE", patience: float = _GLANCE_SECONDS
) -> Iterator[None]:
    path = Path(ledger.engine.url.database or "")
    with closing(open_lock(path, "rebuild", patience)) as lock:
        try:
            lock.executescript(f"PRAGMA journal_mode = OFF; {statement}")
        except sqlite3.OperationalError as error:
            busy = error.sqlite_errorname == "SQLITE_BUSY"
            raise (ConflictError(_BUSY) if busy else UnavailableError(f"{path}-rebuild: {error}")) from None
        yield


def _rebuild(row: Row[*tuple[Any, ...]]) -> Rebuild:
    figures = msgspec.json.decode(row.figures, type=Figures)
    times = _time(row.started_at), _time(row.finished_at)
    return Rebuild(*times, row.decision, row.reason, row.champion, row.version, figures, row.mark, row.id)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
