"""A new model looks again at the escalations that nobody has claimed, and closes those that it settles."""

from collections.abc import Iterator, Sequence
from functools import partial

from fleetdx.domain.messages import Diagnosis
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.ledger import cases, escalations
from fleetdx.ledger.escalations import Escalation
from fleetdx.ledger.sql.database import RaceError
from fleetdx.monitoring.metrics import Metrics
from fleetdx.pipeline.drafts import Draft, DraftPlan
from fleetdx.pipeline.revisions import Reviser

_FOR_PEOPLE = ("audit", "not_fixed", "repeat_fault")  # no model can answer these


def rediagnose(reviser: Reviser, metrics: Metrics, page_size: int) -> Iterator[int]:
    """Work through the open escalations, yielding how many each page settled. Ends if the model changes."""
    in_service, ledger = reviser.recorder.diagnoser, reviser.recorder.transactions.ledger
    diagnoser = in_service()
    page: list[Escalation] = []
    # A feed's model reads summaries of its own making, so it meets an open case at the asset's next look.
    while diagnoser and not diagnoser.model.looks and diagnoser is in_service():
        with ledger.read() as db:
            page = escalations.unseen_by(db, diagnoser.name, page[-1] if page else None, page_size)
        if not page:
            return
        revised = ledger.retrying(partial(_look_again, reviser, diagnoser, [row.case_id for row in page]))
        metrics.diagnosed(revised)
        yield sum(diagnosis.verdict != "escalate" for diagnosis in revised)


def _look_again(reviser: Reviser, diagnoser: Diagnoser, case_ids: Sequence[str]) -> list[Diagnosis]:
    """A revision is made only if it settles the case, or is its first by any model."""
    transactions = reviser.recorder.transactions
    now = transactions.clock()
    with transactions.ledger.read() as db:
        free = _free(escalations.of_cases(db, case_ids), diagnoser, now)
        stored = cases.latest(db, free)
    if not stored:
        return []
    drafts = [Draft(r.read_case(), r.revision + 1, r.time, None, r.content) for r in stored.values()]
    evidence = diagnoser.evidence([draft.case for draft in drafts])
    worthwhile = [
        at
        for at, verdict in enumerate(diagnoser.judge(evidence).verdicts)
        if verdict != "escalate" or free[evidence.ids[at]].reason == "no_model"
    ]
    followed = {evidence.ids[at]: stored[evidence.ids[at]] for at in worthwhile}
    plan = DraftPlan([], [drafts[at] for at in worthwhile], followed, now)
    with transactions.ledger.read() as db:
        ready = reviser.diagnose(db, plan, diagnoser, evidence.take(worthwhile))
    with transactions.open(now) as transaction:
        db = transaction.db
        cases.lock_unchanged(db, stored)
        if _free(escalations.lock(db, free), diagnoser, now).keys() != free.keys():
            raise RaceError("an escalation was claimed or closed meanwhile")
        escalations.mark_seen(db, free, diagnoser.name)
        reviser.announce(db, ready)
        reviser.store(transaction, ready)
    return ready.diagnoses


def _free(rows: Sequence[Escalation], diagnoser: Diagnoser, now: float) -> dict[str, Escalation]:
    return {
        row.case_id: row
        for row in rows
        if row.open and row.model != diagnoser.name and row.reason not in _FOR_PEOPLE and not row.holder(now)
    }
