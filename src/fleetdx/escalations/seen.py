"""What the sender of a form had seen of its case, so that nobody overwrites work unseen."""

from typing import NamedTuple

from sqlalchemy import Connection

from fleetdx.domain.errors import ConflictError, NotFoundError
from fleetdx.ledger import cases, escalations, notes, outcomes
from fleetdx.ledger.cases import Revision


class StaleError(ConflictError):
    """The case has changed since the sender saw it."""


class Seen(NamedTuple):
    """How many outcomes and notes the case had, and its latest revision. None is not checked."""

    entries: int | None = None
    revision: int | None = None


ANYTHING = Seen()


def lock_as_seen(db: Connection, case_id: str, by: str, seen: Seen, now: float) -> Revision:
    """Lock a case for `by` to work on, unless it has changed unseen or someone else has claimed it."""
    latest = cases.lock(db, [case_id]).get(case_id)
    if not latest or not latest.content:
        raise NotFoundError(f"there is no case {case_id!r}")
    for row in escalations.lock(db, [case_id]):
        if (holder := row.holder(now)) not in (None, by):
            raise ConflictError(f"the escalation of case {case_id!r} is claimed by {holder!r}")
    entries = len(outcomes.of_cases(db, [case_id]).get(case_id, ())) + len(notes.of_work(db, case_id))
    if seen.entries not in (None, entries) or seen.revision not in (None, latest.revision):
        raise StaleError("this case has changed since you opened it")
    return latest
