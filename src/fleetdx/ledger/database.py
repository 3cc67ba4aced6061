"""Opening a ledger, and its transactions."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from random import random
from typing import Any, Self, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from fleetdx.errors import ConflictError, InputError, UnavailableError
from fleetdx.ledger.migrate import migrate
from fleetdx.logs import redacted

log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

WAIT_SECONDS = 30  # for a lock, or for a free connection
ATTEMPTS = 30
_SQLITE_PRAGMAS = (
    "page_size = 8192",
    "journal_mode = WAL",
    "synchronous = FULL",  # in WAL mode, anything less can lose the last commits in a power cut
    "foreign_keys = ON",
    "cache_size = -16000",
    "wal_autocheckpoint = 4000",
    "journal_size_limit = 67108864",
)
_POSTGRESQL_DEFAULTS = {  # the URL overrides each
    "application_name": "fleetdx",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
    "options": f"-c lock_timeout={WAIT_SECONDS}s -c idle_in_transaction_session_timeout=10min -c jit=off",
}
_POSTGRESQL_RACES = ("23505", "40001", "40P01")  # a duplicate key, a serialisation failure, a deadlock
_POSTGRESQL_OUTAGES = ("25006", "25P03", "42501")  # read-only, idle for too long, not permitted


class RaceError(ConflictError):
    """Another transaction got there first, and this one was rolled back. Doing it again is safe."""


class Ledger:
    """A database at the current schema. Threads may share it."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.name = redacted(engine.url.render_as_string())
        self._sqlite = engine.dialect.name == "sqlite"
        # SQLite's own wait for the write lock polls, so threads of one process queue here instead.
        self._turn: AbstractContextManager[Any] = threading.RLock() if self._sqlite else nullcontext()

    @classmethod
    def connect(cls, url: str) -> Self:
        """The database as it is."""
        return cls(_engine(parse_url(url)))

    @classmethod
    def open(cls, url: str) -> Self:
        """Connect, and make or upgrade the tables. Several processes may do so at once."""
        ledger = cls.connect(url)
        try:
            ledger.retrying(lambda: migrate(ledger))
        except BaseException:
            ledger.close()
            raise
        return ledger

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection that commits nothing. An outage raises `UnavailableError`."""
        try:
            with self.engine.connect() as db:
                yield db
        except (exc.DBAPIError, exc.TimeoutError, self.engine.dialect.loaded_dbapi.Error) as error:
            if translated := self._translated(getattr(error, "orig", error)):
                raise translated from None
            raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One durable transaction. A duplicate key or a deadlock raises `RaceError`."""
        with self._turn, self.read() as db, db.begin():
            if self._sqlite:
                db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection that sees the ledger as it stands at its first query, and blocks no writer."""
        with self.read() as db:
            db.exec_driver_sql("BEGIN" if self._sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield db

    def transact(self, work: Callable[[Connection], _Result]) -> _Result:
        """Do `work` in one transaction, and again if it loses a race."""

        def attempt() -> _Result:
            with self.write() as db:
                return work(db)

        return self.retrying(attempt)

    def retrying(self, work: Callable[[], _Result]) -> _Result:
        for attempt in range(ATTEMPTS):
            try:
                return work()
            except RaceError as race:
                log.debug("lost a race, and will try again: %s", race)
                time.sleep(random() * attempt * 0.01)
        raise UnavailableError(f"the ledger {self.name} is too contended; try again")

    def _translated(self, error: BaseException) -> Exception | None:
        cause = redacted(str(error).partition("\n")[0])
        state = getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None)
        if state in (*_POSTGRESQL_RACES, "SQLITE_CONSTRAINT_PRIMARYKEY", "SQLITE_CONSTRAINT_UNIQUE"):
            return RaceError(cause)
        if state in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            return UnavailableError(f"{self.name} is damaged, or is not a ledger: {cause}")
        dbapi = self.engine.dialect.loaded_dbapi
        lost = isinstance(error, dbapi.OperationalError | dbapi.InterfaceError | exc.TimeoutError)
        if lost or state in _POSTGRESQL_OUTAGES:
            return UnavailableError(f"the ledger {self.name} is unavailable: {cause}")
        return None


def parse_url(spelled: str) -> URL:
    """The URL with the driver that fleetdx uses.

    >>> parse_url("postgres://db.example/fleet").drivername
    'postgresql+psycopg'
    """
    expected = "FLEETDX_DATABASE_URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE"
    try:
        url = make_url(spelled)
    except (exc.ArgumentError, ValueError):
        raise InputError(expected) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise InputError(expected)


def _engine(url: URL) -> Engine:
    pool = {"pool_size": 4, "max_overflow": 12, "pool_timeout": WAIT_SECONDS, "hide_parameters": True}
    if url.drivername == "sqlite":
        engine = create_engine(url, connect_args={"timeout": WAIT_SECONDS}, pool_use_lifo=True, **pool)
        event.listen(engine, "connect", _set_pragmas)
        return engine
    defaults = {name: value for name, value in _POSTGRESQL_DEFAULTS.items() if name not in url.query}
    # A prepared statement would keep the plan that suited the tables when they were empty.
    return create_engine(
        url, connect_args={**defaults, "prepare_threshold": None}, pool_pre_ping=True, **pool
    )


def _set_pragmas(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        try:
            connection.execute(f"PRAGMA {pragma}")
        except sqlite3.DatabaseError as error:
            connection.close()
            if error.sqlite_errorname == "SQLITE_BUSY":  # turning WAL on does not wait for the lock
                raise RaceError(str(error)) from None
            raise
