"""The queue, and what a diagnostician does with an escalation."""

from datetime import datetime

from fastapi import APIRouter, Response
from pydantic import BaseModel, FiniteFloat

from fleetdx.domain.messages import Diagnosis
from fleetdx.escalations.briefs import Brief
from fleetdx.escalations.queue import Item, Page
from fleetdx.web import answering
from fleetdx.web.access import READS, Diagnostician
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here, PageSize

router = APIRouter(prefix="/v1/escalations", dependencies=[READS])


class Deferral(BaseModel):
    until: datetime


class Remark(BaseModel):
    note: str | None = None


class CheckAnswer(BaseModel):
    reading: str
    value: bool | FiniteFloat | str


@router.get("", responses=returns(Page))
def list_escalations(
    site: Here, cursor: str | None = None, limit: PageSize = 100, deferred: bool = False
) -> Response:
    """Open escalations, by critical codes, money at stake and age. `deferred` adds those put off."""
    return json_reply(site.service.queue.page(cursor, limit, deferred=deferred))


@router.get("/{case_id:text}", responses=returns(Brief))
def read_escalation(site: Here, case_id: str) -> Response:
    """An open escalation with its diagnosis, similar cases and next check."""
    return json_reply(site.service.queue.brief(case_id))


@router.post("/{case_id:text}/claim", responses=returns(Item))
def claim(site: Here, holder: Diagnostician, case_id: str) -> Response:
    """Take it, or renew the claim; 409 while someone else holds it. Role: `diagnose`."""
    return json_reply(site.service.queue.claim(case_id, holder.name))


@router.post("/{case_id:text}/release", responses=returns(Item))
def release(site: Here, holder: Diagnostician, case_id: str) -> Response:
    """Give up the claim. Role: `diagnose`."""
    return json_reply(site.service.queue.release(case_id, holder.name))


@router.post("/{case_id:text}/check", responses=returns(Diagnosis))
def answer_check(site: Here, holder: Diagnostician, case_id: str, answer: CheckAnswer) -> Response:
    """Claim it, add a reading and diagnose the case again, which may settle it. Role: `diagnose`."""
    diagnosis = answering.answer_check(site, case_id, holder.name, answer.reading, answer.value)
    return Response(diagnosis, media_type="application/json")


@router.post("/{case_id:text}/defer", responses=returns(Item))
def defer(site: Here, holder: Diagnostician, case_id: str, deferral: Deferral) -> Response:
    """Keep it out of the queue for a while. Trains nothing. Role: `diagnose`."""
    return json_reply(site.service.queue.defer(case_id, holder.name, deferral.until))


@router.post("/{case_id:text}/cannot-tell", responses=returns(Item))
def cannot_tell(site: Here, holder: Diagnostician, case_id: str, remark: Remark | None = None) -> Response:
    """Close it without an outcome. Trains nothing. Role: `diagnose`."""
    return json_reply(site.service.queue.cannot_tell(case_id, holder.name, remark.note if remark else None))
