"""The faults page: add, rename and merge."""

from fastapi import APIRouter, Request, Response

from fleetdx.web.access import ADMINISTERS, DIAGNOSES, READS
from fleetdx.web.pages import Field, page, see
from fleetdx.web.site import Here

router = APIRouter(prefix="/faults", dependencies=[READS])


@router.get("")
def show_faults(request: Request, site: Here) -> Response:
    service = site.service
    names, bills = service.faults.names(), service.reports.by_fault()
    return page(
        request, "faults.html", faults=names, bills=bills, costs=site.fault_names().priced(service.costs)
    )


@router.post("", dependencies=[DIAGNOSES])
def add(site: Here, name: Field) -> Response:
    site.service.faults.add(name)
    return see("/faults")


@router.post("/rename", dependencies=[ADMINISTERS])
def rename(site: Here, fault: Field, name: Field) -> Response:
    site.service.faults.rename(fault, name)
    return see("/faults")


@router.post("/merge", dependencies=[ADMINISTERS])
def merge(site: Here, fault: Field, into: Field) -> Response:
    site.service.faults.merge(fault, into)
    return see("/faults")
