"""The names of faults."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from fleetdx.web.access import ADMINISTERS, DIAGNOSES, READS
from fleetdx.web.replies import Items, json_reply, returns
from fleetdx.web.site import Here

router = APIRouter(prefix="/v1/faults", dependencies=[READS])


class FaultName(BaseModel):
    name: str


@router.get("", responses=returns(Items[str]))
def list_faults(site: Here) -> Response:
    """Every fault that the ledger or the model in service knows."""
    return json_reply(Items(site.service.faults.names()))


@router.post("", dependencies=[DIAGNOSES], responses=returns(str))
def add_fault(site: Here, new: FaultName) -> Response:
    """Add a fault, and return its name as it is in use. Role: `diagnose`."""
    return json_reply(site.service.faults.add(new.name))


@router.post("/{fault:text}/rename", dependencies=[ADMINISTERS], responses=returns(str))
def rename_fault(site: Here, fault: str, to: FaultName) -> Response:
    """The old name stays valid in outcomes; 409 if the new one is taken. Role: `administer`."""
    name = site.service.faults.rename(fault, to.name)
    site.service.models.catch_up()
    return json_reply(name)


@router.post("/{fault:text}/merge", dependencies=[ADMINISTERS], responses=returns(str))
def merge_fault(site: Here, fault: str, into: FaultName) -> Response:
    """Make it one with another fault, in past outcomes too. This cannot be undone. Role: `administer`."""
    name = site.service.faults.merge(fault, into.name)
    site.service.models.catch_up()
    return json_reply(name)
