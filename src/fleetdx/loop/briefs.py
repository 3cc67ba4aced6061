"""The escalation message: all that a diagnostician needs to start on a case."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import Struct

from fleetdx.bayes.diagnoser import Diagnoser
from fleetdx.ledger.escalations import Escalation
from fleetdx.loop.drafts import Entry
from fleetdx.messages import Diagnosis, Reason


class Brief(Struct, gc=False):
    """An audit's brief has no diagnosis, similar cases or next check, which would give the verdict away."""

    case_id: str
    revision: int
    reason: Reason
    asset: str | None
    critical: bool
    stake: float
    opened_at: datetime
    diagnosis: Diagnosis | None = None
    similar_cases: Sequence[object] = ()
    next_check: object | None = None


def briefs(escalated: Sequence[tuple[Escalation, Entry]], diagnoser: Diagnoser | None) -> list[Brief]:
    return [
        Brief(
            row.case_id,
            entry.row.revision,
            row.reason,
            row.asset,
            not row.tier,
            -row.rank,
            datetime.fromtimestamp(row.opened_at, UTC),
            None if row.reason == "audit" else entry.diagnosis,
        )
        for row, entry in escalated
    ]
