"""Opening a ledger, and its transactions."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from random import random
from typing import Any, Self, TypeVar

from sqlalchemy import Connection, Engine, exc

from fleetdx.domain.errors import InputError, UnavailableError
from fleetdx.domain.redaction import redacted
from fleetdx.ledger.sql.engines import WAIT_SECONDS, RaceError, make_engine
from fleetdx.ledger.sql.migrate import HEAD, migrate, version_of
from fleetdx.ledger.sql.sqlite_files import create_private
from fleetdx.ledger.sql.turns import WriterTurns

__all__ = ["Ledger", "RaceError"]

log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

ATTEMPTS = 30
# Each transaction brings its own settings. Behind a pooler, those of a session would pass to other clients.
_SETTINGS = (
    f"SET LOCAL jit = off; SET LOCAL lock_timeout = '{WAIT_SECONDS}s'; "
    "SET LOCAL idle_in_transaction_session_timeout = "
)
_READ = f"BEGIN; {_SETTINGS} '10min'"
_SNAPSHOT = f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_SETTINGS} '10min'"
# A frozen process must lose its locks before those that wait for them give up.
_WRITE = f"BEGIN; {_SETTINGS} '20s'; SET LOCAL statement_timeout = '60s'"
_POSTGRESQL_RACES = ("23505", "40001", "40P01")  # a duplicate key, a serialisation failure, a deadlock
_POSTGRESQL_OUTAGES = ("25006", "25P03", "42501")  # read-only, idle for too long, not permitted


class Ledger:
    """A database at the current schema. Threads may share it."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.name = redacted(engine.url.render_as_string())
        self._sqlite = engine.dialect.name == "sqlite"
        self._turns = WriterTurns(self.file) if self.file else None

    @classmethod
    def open(cls, url: str) -> Self:
        """Connect, and make or upgrade the tables. Several processes may do so at once."""
        ledger = cls(make_engine(url))
        if ledger.file:
            create_private(ledger.file)
        try:
            ledger.retrying(ledger._migrate)
        except BaseException:
            ledger.close()
            raise
        return ledger

    @classmethod
    def open_existing(cls, url: str) -> Self:
        """As `open`, but a mistyped name is an error rather than a new, empty ledger."""
        with cls(make_engine(url)) as ledger:
            found = ledger.file is None or ledger.file.exists()
            if found:
                with ledger.read() as db:
                    found = version_of(db, ledger.name) is not None
        if not found:
            raise InputError(f"there is no ledger at {ledger.name}")
        return cls.open(url)

    @property
    def file(self) -> Path | None:
        return Path(self.engine.url.database or "") if self._sqlite else None

    def close(self) -> None:
        self.engine.dispose()
        if self._turns:
            self._turns.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection that commits nothing. An outage raises `UnavailableError`."""
        with self._connected() as db:
            if not self._sqlite:
                db.exec_driver_sql(_READ)
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One durable transaction. A duplicate key or a deadlock raises `RaceError`."""
        if self._turns:
            with self._turns.among_threads(), self._connected() as db, db.begin():
                with self._turns.among_processes():
                    db.exec_driver_sql("BEGIN IMMEDIATE")
                yield db
        else:
            with self._connected() as db, db.begin():
                driver: Any = db.connection.driver_connection
                db.exec_driver_sql(f"{_WRITE}; {driver.compressing}")
                yield db

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection that sees the ledger as it stands at its first query, and blocks no writer."""
        with self._connected() as db:
            db.exec_driver_sql("BEGIN" if self._sqlite else _SNAPSHOT)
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

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as db:
                yield db
        except (exc.DBAPIError, exc.TimeoutError, self.engine.dialect.loaded_dbapi.Error) as error:
            if translated := self._translated(getattr(error, "orig", error)):
                raise translated from None
            raise

    def _migrate(self) -> None:
        with self.read() as db:
            if version_of(db, self.name) == HEAD:
                return
        with self.write() as db:
            migrate(db, self.name)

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
