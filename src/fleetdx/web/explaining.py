"""Whys beyond those stored with a diagnosis, from the model that made it."""

from collections.abc import Sequence

from msgspec import Struct

from fleetdx.domain.errors import ModelError
from fleetdx.domain.messages import Why
from fleetdx.evaluation.misdiagnoses import Misdiagnosis, contested, whys
from fleetdx.pipeline.case_records import CaseRecord, Stage, read_record
from fleetdx.web.site import Site


class Misdiagnoses(Struct):
    items: list[Misdiagnosis]
    next: str | None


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
    found = (misdiagnosis(site, read_record(site.service.ledger, case_id)) for case_id in case_ids)
    return Misdiagnoses(list(filter(None, found)), more)
