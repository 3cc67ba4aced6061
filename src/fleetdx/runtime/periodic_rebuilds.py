"""Periodic rebuilds. Each runs in a process of its own, so that it can neither stall nor sink diagnosis."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from math import inf
from typing import Self

from pydantic import Field

from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import ConflictError
from fleetdx.domain.messages import encode
from fleetdx.ledger import Ledger
from fleetdx.ledger.rebuilds import Rebuilds
from fleetdx.rebuilds.attempts import FailedAttempt, record_death, record_stop
from fleetdx.rebuilds.rebuild import is_due
from fleetdx.runtime import memory, rebuild_process
from fleetdx.runtime.chores import repeating
from fleetdx.runtime.rebuild_job import OUTAGE_STATUS, Job
from fleetdx.runtime.settings import Settings

log = logging.getLogger(__name__)

_YEAR_SECONDS = 366 * 86_400
_POLL_SECONDS = 1.0
_WATCH_SECONDS = 0.05
_AFTER_AN_OUTAGE_SECONDS = 10


class RebuildSettings(Settings):
    rebuild_interval: float = Field(default=3600, ge=0, le=_YEAR_SECONDS)  # seconds; 0: only when asked
    rebuild_memory_mb: int | None = Field(default=None, ge=1)  # None: two thirds of what there is


class PeriodicRebuilds:
    """Looks each second for a request in the ledger, and every `rebuild_interval` for new outcomes.

    Any number of processes may do so on one ledger.
    """

    def __init__(self, ledger: Ledger, costs: Costs, settings: RebuildSettings) -> None:
        self._ledger, self._costs, self._rebuilds = ledger, costs, Rebuilds(ledger)
        self._interval = settings.rebuild_interval or inf
        self._most_mb = settings.rebuild_memory_mb or memory.total_mb() * 2 // 3
        self._failure: FailedAttempt | None = None  # kept until the ledger has taken it
        self._job = Job(
            settings.database_url, settings.redis_url, settings.log_level, settings.log_format, costs
        )
        self._next_look = time.monotonic() + self._first_wait()
        self._stopping = threading.Event()
        self._running = ExitStack()
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self._running.enter_context(repeating("the rebuild", self._look, min(_POLL_SECONDS, self._interval)))
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if child := self.process:
            child.kill()
        self._running.close()

    def request(self) -> None:
        """Rebuild as soon as the one that is running, if any, has ended. Returns once that is stored."""
        self._rebuilds.request(time.time())

    def _look(self) -> Iterator[None]:
        self._record_any_death()
        asked_at, on_time = self._rebuilds.asked_at(), time.monotonic() >= self._next_look
        wanted = asked_at is not None or (on_time and is_due(self._ledger, self._costs))
        if wanted and not self._rebuilds.status().running_since:
            self._rebuild(asked_at)
            self._record_any_death()
        if wanted or on_time:
            self._next_look = time.monotonic() + self._interval
        yield

    def _record_any_death(self) -> None:
        """A rebuild that died with its server counts as the last, so a restart does not begin it again."""
        with suppress(ConflictError):  # one is running, and has seen to it
            if failed := record_death(self._ledger, time.time(), self._failure):
                log.error("the rebuild failed: %s", failed.reason)
                self._next_look = time.monotonic() + self._interval
        self._failure = None

    def _first_wait(self) -> float:
        """Counted from the last rebuild, so that frequent restarts do not put the next one off for good."""
        if not (last := self._rebuilds.last()):
            return self._interval
        return min(self._interval, max(0, last.finished_at.timestamp() + self._interval - time.time()))

    def _rebuild(self, asked_at: float | None) -> None:
        started, too_large = time.time(), None
        command = [sys.executable, "-P", "-m", rebuild_process.__name__]
        with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, process_group=0) as child:
            self.process = child
            if child.stdin and not self._stopping.is_set():
                with suppress(BrokenPipeError):
                    child.stdin.write(encode(self._job) + b"\n")  # not as arguments: URLs hold passwords
                too_large = self._watch(child)
        if child.returncode and self._stopping.is_set():
            with suppress(ConflictError):
                record_stop(self._ledger)
        elif child.returncode == OUTAGE_STATUS:  # no fault of the rebuild's, so the request stands
            self._failure = FailedAttempt(started, _cause(OUTAGE_STATUS), None)
            self._stopping.wait(_AFTER_AN_OUTAGE_SECONDS)
        elif child.returncode:
            self._failure = FailedAttempt(started, too_large or _cause(child.returncode), asked_at)

    def _watch(self, child: subprocess.Popen[bytes]) -> str | None:
        """Wait for its end. If it takes too much memory, end it and say so."""
        while child.poll() is None:
            if memory.resident_mb(child.pid) > self._most_mb:
                child.kill()
                return f"it needed more memory than FLEETDX_REBUILD_MEMORY_MB, which is {self._most_mb:,}"
            time.sleep(_WATCH_SECONDS)
        return None


def _cause(status: int) -> str:
    if status == OUTAGE_STATUS:
        return "the ledger was out of reach"
    if status < 0:
        return f"its process was killed by signal {-status}, which may mean that memory ran out"
    return "its process ended with an error; see the log of `fleetdx serve`"
