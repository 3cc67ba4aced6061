"""One case: the evidence, and the forms that answer it."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response

from fleetdx.domain.errors import InputError, NotFoundError
from fleetdx.domain.messages import Value, Why
from fleetdx.domain.names import as_number, clean_faults, key
from fleetdx.engine.readings.reading import Reading
from fleetdx.escalations.briefs import Brief
from fleetdx.pipeline.case_records import Stage, read_record, read_stages
from fleetdx.web import answering, explaining
from fleetdx.web.access import READS, Diagnostician
from fleetdx.web.pages import Field, page, see, segment
from fleetdx.web.site import Here, Site

router = APIRouter(prefix="/cases/{case_id:text}", dependencies=[READS])

_WORTH_EXPLAINING = 0.1  # a runner-up's probability


@router.get("")
def show_case(request: Request, site: Here, case_id: str, revision: int | None = None) -> Response:
    service = site.service
    record, stages = read_record(service.ledger, case_id), read_stages(service.ledger, case_id)
    item, brief = service.queue.item(case_id), None
    with suppress(NotFoundError):
        brief = service.queue.brief(case_id)
    usual = record.latest if brief else record.judged or record.latest
    stage = next((stage for stage in stages if stage.revision == revision), usual)
    blind = bool(brief and brief.reason == "audit")
    wrong = explaining.misdiagnosis(site, record) if stage == record.judged else None
    return page(
        request,
        "case.html",
        case=stage.case,
        stage=stage,
        stages=stages,
        record=record,
        item=item,
        brief=brief,
        blind=blind,
        diagnosis=None if blind else stage.diagnosis,
        wrong=wrong,
        whys={} if blind else wrong.why if wrong else _whys(site, stage),
        asked=_asked(site, brief),
        followers=service.queue.followers(case_id, 20) if item and item.followers else [],
        history=site.browse.of_asset(stage.case.asset, None, 6).items if stage.case.asset else [],
        faults=service.faults.names(),
    )


@router.post("/claim")
def claim(site: Here, holder: Diagnostician, case_id: str) -> Response:
    site.service.queue.claim(case_id, holder.name)
    return _case_page(case_id)


@router.post("/release")
def release(site: Here, holder: Diagnostician, case_id: str) -> Response:
    site.service.queue.release(case_id, holder.name)
    return see("/")


@router.post("/check")
def answer_check(site: Here, holder: Diagnostician, case_id: str, reading: Field, value: Field) -> Response:
    answering.answer_check(site, case_id, holder.name, reading, _typed(value, _reading(site, reading)))
    return _case_page(case_id)


@router.post("/outcome")
def confirm(
    request: Request,
    site: Here,
    holder: Diagnostician,
    case_id: str,
    revision: Annotated[int, Form()],
    choice: Field = "",
    fault: Annotated[list[str], Form()] = [],  # noqa: B006
    note: Field = "",
    add: Annotated[bool, Form()] = False,
) -> Response:
    """`choice` is the button that was pressed and `fault` what was typed. A slip must not add a fault."""
    if not (named := list(filter(str.strip, [choice, *fault]))):
        raise InputError("name the fault that you found, or choose that nothing is wrong")
    found, known = site.fault_names().of(clean_faults(named)), set(map(key, site.service.faults.names()))
    if (new := [name for name in found if key(name) not in known]) and not add:
        return page(
            request, "new_fault.html", case_id=case_id, new=new, found=found, revision=revision, note=note
        )
    queued = (item := site.service.queue.item(case_id)) and not item.closed_at
    answering.confirm(site, case_id, holder.name, found, revision, note)
    return _queue_page(case_id) if queued else _case_page(case_id)


@router.post("/defer")
def defer(
    site: Here, holder: Diagnostician, case_id: str, hours: Annotated[int, Form(ge=1, le=8760)]
) -> Response:
    until = datetime.fromtimestamp(site.service.clock(), UTC) + timedelta(hours=hours)
    site.service.queue.defer(case_id, holder.name, until)
    return _queue_page(case_id)


@router.post("/cannot-tell")
def cannot_tell(site: Here, holder: Diagnostician, case_id: str, note: Field = "") -> Response:
    site.service.queue.cannot_tell(case_id, holder.name, note)
    return _queue_page(case_id)


def _whys(site: Site, stage: Stage) -> dict[str, Why | None]:
    """Those stored and, where the model was in doubt, the runner-up's."""
    if not (diagnosis := stage.diagnosis):
        return {}
    leading = sorted(diagnosis.probabilities.items(), key=lambda pair: -pair[1])[:2]
    rivals = [h for h, chance in leading if chance >= _WORTH_EXPLAINING and h not in diagnosis.why]
    return {**diagnosis.why, **explaining.whys_of_the_day(site, stage, rivals)}


def _asked(site: Site, brief: Brief | None) -> Reading | None:
    return _reading(site, brief.next_check.reading) if brief and brief.next_check else None


def _reading(site: Site, name: str) -> Reading | None:
    diagnoser = site.service.models.current
    return next((r for r in diagnoser.model.readings if r.name == name), None) if diagnoser else None


def _typed(text: str, reading: Reading | None) -> Value:
    if reading is None or reading.kind == "label":
        return text
    if (number := as_number(text)) is None:
        raise InputError(f"{reading.name} is a number, and {text[:40]!r} is not")
    return bool(number) if reading.is_yes_no else number


def _case_page(case_id: str) -> Response:
    return see(f"/cases/{segment(case_id)}")


def _queue_page(case_id: str) -> Response:
    return see(f"/?{urlencode({'done': case_id})}")
