"""The faults page: add, rename and merge."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from fleetdx.web.access import ADMINISTERS, DIAGNOSES, READS
from fleetdx.web.pages import Field, page, see
from fleetdx.web.site import Here

router = APIRouter(prefix="/faults", dependencies=[READS])


@router.get("")
def show_faults(request: Request, site: Here) -> Response:
    return page(request, "faults.html", faults=site.service.faults.listed(site.service.costs))


@router.post("", dependencies=[DIAGNOSES])
def add(site: Here, name: Field) -> Response:
    site.service.faults.add(name)
    return see("/faults")


@router.post("/rename", dependencies=[ADMINISTERS])
def rename(site: Here, fault: Field, name: Field) -> Response:
    site.service.faults.rename(fault, name)
    site.service.models.catch_up()
    return see("/faults")


@router.post("/merge", dependencies=[ADMINISTERS])
def merge(
    request: Request, site: Here, fault: Field, into: Field, confirmed: Annotated[bool, Form()] = False
) -> Response:
    """It cannot be undone, so what it would do is shown first."""
    service = site.service
    if not confirmed:
        return page(request, "merge_faults.html", merger=service.faults.merger(fault, into, service.costs))
    service.faults.merge(fault, into)
    service.models.catch_up()
    return see("/faults")
