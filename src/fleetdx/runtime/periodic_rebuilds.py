"""Periodic rebuilds. Each runs in a process of its own, so that it can neither stall nor sink diagnosis."""

import logging
import subprocess
import sys
import threading
import time
from typing import Self

from pydantic import Field

from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import UnavailableError
from fleetdx.domain.messages import encode
from fleetdx.ledger import Ledger
from fleetdx.ledger.rebuilds import Rebuilds
from fleetdx.rebuilds.rebuild import is_due, record_failure
from fleetdx.runtime import rebuild_process
from fleetdx.runtime.rebuild_job import Job
from fleetdx.runtime.settings import Settings

log = logging.getLogger(__name__)

_YEAR_SECONDS = 366 * 86_400


class RebuildSettings(Settings):
    rebuild_interval: float = Field(default=3600, ge=0, le=_YEAR_SECONDS)  # seconds; 0: only when asked


class PeriodicRebuilds:
    """Looks every `rebuild_interval` for new outcomes. Any number of processes may do so on one ledger."""

    def __init__(self, ledger: Ledger, costs: Costs, settings: RebuildSettings) -> None:
        self._ledger, self._costs = ledger, costs
        self._interval = settings.rebuild_interval or None
        self._job = Job(
            settings.database_url, settings.redis_url, settings.log_level, settings.log_format, costs
        )
        self._asked = threading.Event()
        self._stopping = threading.Event()
        self.process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._run, name="rebuilds", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._asked.set()
        if child := self.process:
            child.kill()
        self._thread.join(timeout=5)

    def request(self) -> None:
        """Rebuild as soon as the one that is running, if any, has ended. Returns at once."""
        self._asked.set()

    def _run(self) -> None:
        wait = self._first_wait()
        while True:
            asked = self._asked.wait(wait)
            self._asked.clear()
            if self._stopping.is_set():
                return
            try:
                if asked or is_due(self._ledger, self._costs):
                    self._rebuild()
            except UnavailableError as error:
                log.warning("the rebuild must wait: %s", error)
            except Exception:
                log.exception("the rebuild could not start")
            wait = self._interval

    def _first_wait(self) -> float | None:
        """Counted from the last rebuild, so that frequent restarts do not put the next one off for good."""
        try:
            last = Rebuilds(self._ledger).last()
        except UnavailableError:
            last = None
        if not (last and self._interval):
            return self._interval
        return min(self._interval, max(0, last.finished_at.timestamp() + self._interval - time.time()))

    def _rebuild(self) -> None:
        started = time.time()
        command = [sys.executable, "-P", "-m", rebuild_process.__name__]
        with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as child:
            self.process = child
            if child.stdin and not self._stopping.is_set():
                child.stdin.write(encode(self._job) + b"\n")  # not as arguments: URLs hold passwords
                child.stdin.flush()
                child.wait()
        if child.returncode and not self._stopping.is_set():
            reason = _cause(child.returncode)
            log.error("the rebuild failed: %s", reason)
            record_failure(self._ledger, started, time.time(), reason)


def _cause(status: int) -> str:
    if status < 0:
        return f"its process was killed by signal {-status}, which may mean that memory ran out"
    return "its process ended with an error; see the log of `fleetdx serve`"
