"""A new model looks again at the escalations that nobody has claimed, and closes those that it settles."""

from collections.abc import Iterator, Sequence
from functools import partial

from fleetdx.bayes.diagnoser import Diagnoser
from fleetdx.ledger import cases, escalations
from fleetdx.ledger.database import RaceError
from fleetdx.ledger.escalations import Escalation
from fleetdx.loop.briefs import Briefer
from fleetdx.loop.drafts import Draft, Plan
from fleetdx.loop.pipeline import Pipeline

_FOR_PEOPLE = ("audit", "not_fixed", "repeat_fault")  # no model can answer these


def rediagnose(pipeline: Pipeline, page_size: int) -> Iterator[int]:
    """Work through the open escalations, yielding how many each page settled. Ends if the model changes."""
    diagnoser = pipeline.diagnoser()
    page: list[Escalation] = []
    while diagnoser and diagnoser is pipeline.diagnoser():
        with pipeline.ledger.read() as db:
            page = escalations.unseen_by(db, diagnoser.name, page[-1] if page else None, page_size)
        if not page:
            return
        yield pipeline.ledger.retrying(partial(_look_again, pipeline, diagnoser, [e.case_id for e in page]))


def _look_again(pipeline: Pipeline, diagnoser: Diagnoser, case_ids: Sequence[str]) -> int:
    """A revision is made only if it settles the case, or is its first by any model."""
    now = pipeline.clock()
    with pipeline.ledger.read() as db:
        free = _free(escalations.of_cases(db, case_ids), diagnoser, now)
        stored = cases.latest(db, free)
    if not stored:
        return 0
    drafts = [Draft(r.read_case(), r.revision + 1, r.time, None, r.content) for r in stored.values()]
    evidence = diagnoser.evidence([draft.case for draft in drafts])
    worthwhile = [
        at
        for at, verdict in enumerate(diagnoser.judge(evidence).verdicts)
        if verdict != "escalate" or free[evidence.ids[at]].reason == "no_model"
    ]
    diagnoses = list(diagnoser.judge(evidence.take(worthwhile))) if worthwhile else []
    plan = Plan([], [drafts[at] for at in worthwhile], {d.case_id: stored[d.case_id] for d in diagnoses}, now)
    with pipeline.ledger.read() as db:
        ready = pipeline.complete(db, plan, diagnoses)
    with pipeline.ledger.write() as db:
        cases.lock_unchanged(db, stored)
        if _free(escalations.lock(db, free), diagnoser, now).keys() != free.keys():
            raise RaceError("an escalation was claimed or closed meanwhile")
        escalations.mark_seen(db, free, diagnoser.name)
        if "diagnoses" in pipeline.rules.outbox.channels(db):
            messages = [(entry.row.case_id, entry.row.diagnosis or b"") for entry in ready.entries]
            pipeline.rules.outbox.post(db, "diagnoses", [messages])
        pipeline.store(db, ready, Briefer(diagnoser))
    pipeline.metrics.diagnosed(diagnoses)
    return sum(diagnosis.verdict != "escalate" for diagnosis in diagnoses)


def _free(rows: Sequence[Escalation], diagnoser: Diagnoser, now: float) -> dict[str, Escalation]:
    return {
        row.case_id: row
        for row in rows
        if row.open and row.model != diagnoser.name and row.reason not in _FOR_PEOPLE and not row.holder(now)
    }
