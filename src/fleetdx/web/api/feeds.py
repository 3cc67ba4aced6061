"""What comes of signals and orders: every diagnosis in order, the fleet, and what nothing foresaw."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from msgspec import Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from fleetdx.domain.messages import Diagnosis
from fleetdx.feeds.overview.fleet import FleetOverview, FleetView, fleet_overview
from fleetdx.ledger import diagnoses
from fleetdx.web.access import READS
from fleetdx.web.blinding import Caller, Withheld, withheld
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here, PageSize
from fleetdx.web.timelines import Start, UnforeseenPage, unforeseen

router = APIRouter(prefix="/v1", dependencies=[READS])

_STUBS = Decoder(Withheld)


class DiagnosisPage(Struct):
    items: list[Diagnosis]
    next: str | None


@router.get("/diagnoses", responses=returns(DiagnosisPage))
def list_diagnoses(site: Here, holder: Caller, cursor: str | None = None, limit: PageSize = 100) -> Response:
    """Every revision's diagnosis, oldest first. `next` is null at the end.

    For the role `diagnose`, one that an audit hides has only `case_id`, `revision` and `audit`.
    """
    with site.service.ledger.read() as db:
        stored, more = diagnoses.page(db, cursor, limit)
    stubs = [replace(_STUBS.decode(diagnosis), audit=True) for diagnosis in stored]
    hidden = withheld(site, holder, {stub.case_id for stub in stubs})
    items = [
        stub if stub.case_id in hidden else Raw(whole) for stub, whole in zip(stubs, stored, strict=True)
    ]
    return json_reply({"items": items, "next": more})


@router.get("/fleet", responses=returns(FleetOverview))
def read_fleet(site: Here, view: FleetView = "at_risk", start: Start = 0, limit: PageSize = 100) -> Response:
    """The assets by money at risk, those with open cases, the silent ones, or those never heard from.

    An asset that awaits an audit has the queue's stake and no suspect, for every role.
    """
    return json_reply(fleet_overview(site.service.ledger, site.service.costs, view, start, limit))


@router.get("/unforeseen", responses=returns(UnforeseenPage))
def list_unforeseen(site: Here, start: Start = 0, limit: Annotated[int, Query(ge=1, le=50)] = 10) -> Response:
    """The repairs that nothing foresaw, the latest first, each with the timeline that led up to it."""
    return json_reply(unforeseen(site, start, limit))
