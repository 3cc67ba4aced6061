"""The escalation message: all that a diagnostician needs to start on a case."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import cast

from msgspec import Raw, Struct

from fleetdx.advice.next_check import NextCheck, next_checks
from fleetdx.advice.similar import Similar, similar_cases
from fleetdx.domain.messages import Diagnosis, Reason, encode
from fleetdx.domain.wording import summary
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.readings.evidence import Evidence
from fleetdx.ledger.cases import Entry
from fleetdx.ledger.escalations import Escalation
from fleetdx.ledger.outbox import Message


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
    summary: str | None = None  # what is suspected, what does not fit, and what to inspect


class Briefer:
    """Writes the briefs of one transaction."""

    def __init__(self, diagnoser: Diagnoser | None) -> None:
        self._diagnoser = diagnoser
        self._advice: dict[str, tuple[list[Similar], NextCheck | None]] = {}

    def prepare(self, evidence: Evidence) -> None:
        """Do the slow part for these cases now, so that no lock is held while it is done."""
        if self._diagnoser and len(evidence):
            similar, checks = similar_cases(self._diagnoser, evidence), next_checks(self._diagnoser, evidence)
            self._advice.update(zip(evidence.ids, zip(similar, checks, strict=True), strict=True))

    def briefs(self, escalated: Sequence[tuple[Escalation, Entry]]) -> list[Brief]:
        unprepared = [
            e.with_readings()
            for row, e in escalated
            if row.reason != "audit" and row.case_id not in self._advice
        ]
        if self._diagnoser and unprepared:
            self.prepare(self._diagnoser.evidence(unprepared))
        return [self._brief(row, entry) for row, entry in escalated]

    def messages(self, escalated: Sequence[tuple[Escalation, Entry]]) -> list[Message]:
        messages = []
        for brief, (_, entry) in zip(self.briefs(escalated), escalated, strict=True):
            if brief.diagnosis:
                brief.diagnosis = cast(Diagnosis, Raw(entry.row.diagnosis or b""))  # it is encoded already
            messages.append((brief.case_id, encode(brief)))
        return messages

    def _brief(self, row: Escalation, entry: Entry) -> Brief:
        opened_at = _moment(row.opened_at)
        brief = Brief(
            row.case_id, entry.row.revision, row.reason, row.asset, not row.tier, -row.rank, opened_at
        )
        if row.reason != "audit":
            brief.diagnosis = diagnosis = entry.diagnosis
            brief.summary = (diagnosis and summary(diagnosis)) or None
            brief.similar_cases, brief.next_check = self._advice.get(row.case_id, ((), None))
        return brief


@lru_cache(maxsize=1)  # a batch's escalations share theirs
def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
