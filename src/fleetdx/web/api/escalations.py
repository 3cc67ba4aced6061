"""The queue, and what a diagnostician does with an escalation."""

from datetime import datetime

from fastapi import APIRouter, Response
from pydantic import BaseModel, FiniteFloat

from fleetdx.domain.messages import Diagnosis
from fleetdx.escalations.briefs import Brief
from fleetdx.escalations.queue import Item, Page
from fleetdx.ledger.tokens import Holder
from fleetdx.web.access import READS, Diagnostician
from fleetdx.web.answering import answering, reading_named, typed_value
from fleetdx.web.blinding import Caller, Withheld, browse_for, masked, withheld
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here, PageSize, Site

router = APIRouter(prefix="/v1/escalations", dependencies=[READS])


class Deferral(BaseModel):
    until: datetime
    note: str | None = None


class Remark(BaseModel):
    note: str | None = None


class CheckAnswer(BaseModel):
    reading: str
    value: bool | FiniteFloat | str


@router.get("", responses=returns(Page))
def list_escalations(
    site: Here, holder: Caller, cursor: str | None = None, limit: PageSize = 100, deferred: bool = False
) -> Response:
    """Open escalations, by critical codes, money at stake and age. `deferred` adds those put off."""
    page = site.service.queue.page(cursor, limit, deferred=deferred)
    return json_reply(Page(_for(site, holder, *page.items), page.next))


@router.get("/{case_id:text}", responses=returns(Brief))
def read_escalation(site: Here, holder: Caller, case_id: str) -> Response:
    """An open escalation with its diagnosis, similar cases and next check."""
    brief = site.service.queue.brief(case_id)
    hidden = brief.diagnosis and case_id in withheld(site, holder, [case_id])
    return json_reply(masked(site, brief) if hidden else brief)


@router.post("/{case_id:text}/claim", responses=returns(Item))
def claim(site: Here, holder: Diagnostician, case_id: str) -> Response:
    """Take it, or renew the claim; 409 while someone else holds it. Role: `diagnose`."""
    return _reply(site, holder, site.service.queue.claim(case_id, holder.name))


@router.post("/{case_id:text}/release", responses=returns(Item))
def release(site: Here, holder: Diagnostician, case_id: str) -> Response:
    """Give up the claim. Role: `diagnose`."""
    return _reply(site, holder, site.service.queue.release(case_id, holder.name))


@router.post("/{case_id:text}/check", responses=returns(Diagnosis))
def answer_check(site: Here, holder: Diagnostician, case_id: str, answer: CheckAnswer) -> Response:
    """Claim it, add or correct a reading, and diagnose again, which may settle it. Role: `diagnose`."""
    name, value = answer.reading, answer.value
    typed = typed_value(value, reading_named(site, name)) if isinstance(value, str) else value
    diagnosis = answering(site).check(case_id, holder.name, name, typed)
    hidden = case_id in withheld(site, holder, [case_id])
    return json_reply(Withheld(case_id, diagnosis.revision) if hidden else diagnosis)


@router.post("/{case_id:text}/defer", responses=returns(Item))
def defer(site: Here, holder: Diagnostician, case_id: str, deferral: Deferral) -> Response:
    """Keep it out of the queue for a while. Trains nothing. Role: `diagnose`."""
    return _reply(site, holder, site.service.queue.defer(case_id, holder.name, deferral.until, deferral.note))


@router.post("/{case_id:text}/cannot-tell", responses=returns(Item))
def cannot_tell(site: Here, holder: Diagnostician, case_id: str, remark: Remark | None = None) -> Response:
    """Close it without an outcome. Trains nothing. Role: `diagnose`."""
    note = remark.note if remark else None
    return _reply(site, holder, site.service.queue.cannot_tell(case_id, holder.name, note))


def _for(site: Site, holder: Holder, *items: Item) -> list[Item]:
    hidden = browse_for(site, holder).hidden([item.case_id for item in items])
    return [masked(site, item) if item.case_id in hidden else item for item in items]


def _reply(site: Site, holder: Holder, item: Item) -> Response:
    return json_reply(_for(site, holder, item)[0])
