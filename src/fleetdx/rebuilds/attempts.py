"""A rebuild is noted in the ledger before it starts, so that it leaves a record however it ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from fleetdx.domain.errors import FleetdxError, UnavailableError
from fleetdx.ledger import Ledger, rebuilds
from fleetdx.ledger.models import Models
from fleetdx.ledger.rebuilds import Figures, Rebuild, Rebuilds

_DIED = "it ended without a decision: it was killed, perhaps for lack of memory, or lost the ledger"
_REASON_CHARACTERS = 2000


class RebuildFailedError(FleetdxError):
    """An error stopped a rebuild. `rebuild` is its record."""

    def __init__(self, rebuild: Rebuild) -> None:
        super().__init__(f"the rebuild failed: {rebuild.reason}")
        self.rebuild = rebuild


class FailedAttempt(NamedTuple):
    started_at: float
    reason: str
    asked_at: float | None  # of the request that it answers


@contextmanager
def attempt(ledger: Ledger, clock: Callable[[], float]) -> Iterator[float | None]:
    """Holds the turn, and gives the time of the request to answer. The block must record its decision."""
    with Rebuilds(ledger).turn():
        started = clock()
        if abandoned := _abandoned(ledger):
            _record(ledger, abandoned, started)
        asked_at = ledger.transact(lambda db: rebuilds.begin(db, clock()))
        try:
            yield asked_at
        except UnavailableError:
            raise
        except KeyboardInterrupt:
            ledger.transact(rebuilds.call_off)
            raise
        except Exception as error:
            failure = FailedAttempt(started, _reason(error), asked_at)
            raise RebuildFailedError(_record(ledger, failure, clock())) from error


def record_death(ledger: Ledger, now: float, known: FailedAttempt | None = None) -> Rebuild | None:
    """Record a rebuild that died, if one did. `known` is what its parent saw.

    `ConflictError` if one is running.
    """
    if not (known or (_abandoned(ledger) and not Rebuilds(ledger).status().running_since)):
        return None
    with Rebuilds(ledger).turn():
        failure = known or _abandoned(ledger)
        return _record(ledger, failure, now) if failure else None


def record_stop(ledger: Ledger) -> None:
    """The rebuild was stopped with its server, so it has not failed, and a request for it stands."""
    with Rebuilds(ledger).turn():
        ledger.transact(rebuilds.call_off)


def _abandoned(ledger: Ledger) -> FailedAttempt | None:
    with ledger.read() as db:
        if (started := rebuilds.unfinished(db)) is None:
            return None
    asked_at = Rebuilds(ledger).asked_at()
    return FailedAttempt(started, _DIED, asked_at if asked_at is not None and asked_at <= started else None)


def _record(ledger: Ledger, failure: FailedAttempt, now: float) -> Rebuild:
    """With no mark, so that the next periodic rebuild tries again."""
    started, finished = (datetime.fromtimestamp(time, UTC) for time in (failure.started_at, now))
    champion = Models(ledger).in_service().version
    failed = Rebuild(started, finished, "failed", failure.reason, champion, None, Figures(), mark="")
    return ledger.transact(lambda db: rebuilds.record(db, failed, failure.asked_at))


def _reason(error: Exception) -> str:
    reason = str(error) if isinstance(error, FleetdxError) else f"{type(error).__name__}: {error}"
    return reason[:_REASON_CHARACTERS].replace("\0", "\ufffd")
