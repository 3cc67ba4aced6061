"""SQLite has one writer at a time, and these take turns.

SQLite's own wait for the write lock polls, so a writer that begins again as soon as it commits would
starve the others. Here the writer that is waiting holds a turnstile, which the last one must pass first.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fleetdx.ledger.sql.sqlite_files import open_lock

_TURNSTILE_SECONDS = 2  # after which a writer goes past it, in case its holder is frozen


class WriterTurns:
    def __init__(self, ledger: Path) -> None:
        self._ledger = ledger
        self._next_thread, self._writing_thread = threading.Lock(), threading.Lock()
        self._next_process: sqlite3.Connection | None = None

    def close(self) -> None:
        with self.among_threads():
            if self._next_process:
                self._next_process.close()
            self._next_process = None

    @contextmanager
    def among_threads(self) -> Iterator[None]:
        """Hold this for the whole transaction."""
        with self._next_thread:
            self._writing_thread.acquire()
        try:
            yield
        finally:
            self._writing_thread.release()

    @contextmanager
    def among_processes(self) -> Iterator[None]:
        """Hold this, within `among_threads`, while waiting for the write lock. It only orders the writers."""
        with suppress(sqlite3.OperationalError):
            self._next_process = self._next_process or self._open()
            self._next_process.execute("BEGIN EXCLUSIVE")
        try:
            yield
        finally:
            if self._next_process:
                self._next_process.rollback()

    def _open(self) -> sqlite3.Connection:
        turnstile = open_lock(self._ledger, "turn", _TURNSTILE_SECONDS)
        try:
            turnstile.execute("PRAGMA journal_mode = MEMORY")
        except sqlite3.OperationalError:
            turnstile.close()
            raise
        return turnstile
