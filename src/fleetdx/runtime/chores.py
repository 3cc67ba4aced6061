"""Work that a long-running process does beside its messages."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fleetdx.domain.errors import UnavailableError

log = logging.getLogger(__name__)

_QUIET_SECONDS = 60  # between two logs of one chore's failure

Chore = Callable[[], Iterator[object]]
"""Each step is short, so that the process can stop between two."""


@contextmanager
def repeating(name: str, chore: Chore, seconds: float, effort: float = 1.0) -> Iterator[None]:
    """Run `chore` on a thread now, and `seconds` after each time. It works `effort` of the time at most."""
    stopping = threading.Event()

    def run() -> None:
        quiet_until = 0.0
        while not stopping.is_set():
            try:
                started = time.monotonic()
                for _ in chore():
                    if stopping.wait((time.monotonic() - started) * (1 / effort - 1)):
                        return
                    started = time.monotonic()
            except Exception as error:  # if this thread ended, the chore would never be done again
                if time.monotonic() >= quiet_until:
                    unforeseen = not isinstance(error, UnavailableError)
                    log.warning("%s failed, and will be tried again: %s", name, error, exc_info=unforeseen)
                    quiet_until = time.monotonic() + _QUIET_SECONDS
            stopping.wait(seconds)

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
