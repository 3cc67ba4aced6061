"""All that the ledger knows of one case."""

from datetime import UTC, datetime
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from fleetdx.domain.errors import NotFoundError
from fleetdx.domain.merging import merged_outcome
from fleetdx.domain.messages import Case, Diagnosis, Outcome
from fleetdx.ledger import Ledger, cases, notes, outcomes
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.notes import Note
from fleetdx.pipeline.drafts import pruned


class Stage(Struct):
    """A case as one revision left it. Revision 0 was imported, and has no diagnosis."""

    revision: int
    received_at: datetime
    case: Case
    diagnosis: Diagnosis | None


class CaseRecord(Struct):
    """`outcome` is what `outcomes` come to. `judged` and `excess` are set once the case is confirmed."""

    latest: Stage
    outcome: Outcome | None
    outcomes: list[tuple[datetime, Outcome]]  # as received, in order
    judged: Stage | None
    excess: float | None
    notes: list[Note]

    @property
    def entries(self) -> list[tuple[datetime, Outcome | Note]]:
        """The outcomes and notes together, in order."""
        return sorted([*self.outcomes, *((note.time, note) for note in self.notes)], key=itemgetter(0))


def read_record(ledger: Ledger, case_id: str) -> CaseRecord:
    with ledger.read() as db:
        row = cases.latest(db, [case_id]).get(case_id)
        if row and row.pruned:
            raise NotFoundError(str(pruned(case_id)))
        if not row or not row.content:
            raise NotFoundError(f"there is no case {case_id!r}" + (" yet, only its outcome" if row else ""))
        said = outcomes.of_cases(db, [case_id]).get(case_id, [])
        outcome = judged = excess = None
        if said and (merged := merged_outcome(said)) != Outcome(case_id):
            outcome = merged
        if outcome and (confirmation := outcomes.confirmations_of(db, [case_id]).get(case_id)):
            outcome = replace(outcome, faults=outcomes.split(confirmation.faults))  # under today's names
            judged = _stage(cases.at(db, {case_id: confirmation.revision})[case_id])
            excess = confirmation.excess
        received = [(datetime.fromtimestamp(item.received_at, UTC), item.outcome) for item in said]
        return CaseRecord(_stage(row), outcome, received, judged, excess, notes.of_work(db, case_id))


def read_stages(ledger: Ledger, case_id: str) -> list[Stage]:
    """Every revision of a case, in order."""
    with ledger.read() as db:
        rows = [*cases.earlier(db, case_id), *cases.latest(db, [case_id]).values()]
    return [_stage(row) for row in rows if row.content]


def _stage(row: Revision) -> Stage:
    diagnosis = row.read_diagnosis() if row.diagnosis else None
    return Stage(row.revision, datetime.fromtimestamp(row.received_at, UTC), row.read_case(), diagnosis)
