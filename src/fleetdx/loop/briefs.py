"""The escalation message: all that a diagnostician needs to start on a case."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import cast

from msgspec import Raw, Struct

from fleetdx.bayes.diagnoser import Diagnoser
from fleetdx.bayes.next_check import NextCheck, next_checks
from fleetdx.bayes.similar import Similar, similar_cases
from fleetdx.ledger.escalations import Escalation
from fleetdx.ledger.outbox import Message
from fleetdx.loop.drafts import Entry
from fleetdx.messages import Diagnosis, Reason, encode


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
    similar_cases: Sequence[Similar] = ()
    next_check: NextCheck | None = None


def briefs(escalated: Sequence[tuple[Escalation, Entry]], diagnoser: Diagnoser | None) -> list[Brief]:
    found = [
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
    shown = [
        (brief, entry.case) for brief, (_, entry) in zip(found, escalated, strict=True) if brief.diagnosis
    ]
    if diagnoser and shown:
        evidence = diagnoser.evidence([case for _, case in shown])
        advice = zip(shown, similar_cases(diagnoser, evidence), next_checks(diagnoser, evidence), strict=True)
        for (brief, _), similar, check in advice:
            brief.similar_cases, brief.next_check = similar, check
    return found


def brief_messages(
    escalated: Sequence[tuple[Escalation, Entry]], diagnoser: Diagnoser | None
) -> list[Message]:
    messages = []
    for brief, (_, entry) in zip(briefs(escalated, diagnoser), escalated, strict=True):
        if brief.diagnosis:
            brief.diagnosis = cast(Diagnosis, Raw(entry.row.diagnosis or b""))  # it is encoded already
        messages.append((brief.case_id, encode(brief)))
    return messages
