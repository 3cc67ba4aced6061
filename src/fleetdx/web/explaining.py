"""Whys beyond those stored with a diagnosis, from the model that made it."""

from collections.abc import Sequence

from msgspec import Struct

from fleetdx.domain.errors import ModelError
from fleetdx.domain.messages import Why
from fleetdx.evaluation.misdiagnoses import Misdiagnosis, contested, whys
from fleetdx.ledger import outcomes, prices
from fleetdx.pipeline.case_records import CaseRecord, Stage, read_record
from fleetdx.web.site import Site


class Misdiagnoses(Struct):
    """`units` has, by case, the unit of the prices that it was diagnosed under."""

    items: list[Misdiagnosis]
    next: str | None
    units: dict[str, str]


def whys_of_the_day(site: Site, stage: Stage, hypotheses: Sequence[str]) -> dict[str, Why | None]:
    """None for a fault that the model had never seen. Faults that have since been merged share one why."""
    if not hypotheses or not stage.diagnosis or not stage.diagnosis.model:
        return {}
    try:
        diagnoser = site.releases.diagnoser_of(int(stage.diagnosis.model))
    except ModelError:  # a damaged model must not keep anyone from the case
        return {}
    names = site.fault_names()
    found = whys(diagnoser, stage.case, map(names, hypotheses))
    return {hypothesis: found[names(hypothesis)] for hypothesis in hypotheses}


def misdiagnosis(site: Site, record: CaseRecord) -> Misdiagnosis | None:
    """Why the truth lost, if it did."""
    judged, real = record.judged, record.outcome.faults if record.outcome else None
    if not judged or not judged.diagnosis or judged.diagnosis.verdict == "escalate" or real is None:
        return None
    named = site.fault_names().of(judged.diagnosis.faults)
    if not (hypotheses := contested(named, real)):
        return None
    why = whys_of_the_day(site, judged, hypotheses)
    return Misdiagnosis(judged.case.case_id, named, real, record.excess or 0.0, why)


def misdiagnoses(site: Site, mistake: int, cursor: str | None, limit: int) -> Misdiagnoses:
    case_ids, more = site.browse.misdiagnosed(mistake, cursor, limit)
    ledger, hidden = site.service.ledger, site.browse.hidden(case_ids)
    shown = [case_id for case_id in case_ids if case_id not in hidden]  # they would give an open audit away
    found = (misdiagnosis(site, read_record(ledger, case_id)) for case_id in shown)
    with ledger.read() as db:
        units = {
            i: prices.load(db, row.prices).unit for i, row in outcomes.confirmations_of(db, shown).items()
        }
    return Misdiagnoses(list(filter(None, found)), more, units)
