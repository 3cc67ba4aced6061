"""The models page. Its forms make the API's own calls."""

from fastapi import APIRouter, Request, Response

from fleetdx.web.access import ADMINISTERS, READS
from fleetdx.web.api import models as api
from fleetdx.web.pages import page, see
from fleetdx.web.site import Here

router = APIRouter(prefix="/models", dependencies=[READS])

_ROWS = 10


@router.get("")
def show_models(
    request: Request,
    site: Here,
    models_before: int | None = None,
    rebuilds_before: int | None = None,
    asked: bool = False,
) -> Response:
    models, serving = site.releases.models, site.releases.models.in_service().version
    return page(
        request,
        "models.html",
        serving=serving and models.version(serving),
        versions=models.versions(_ROWS + 1, models_before),
        rebuilds=site.releases.rebuilds.recent(_ROWS + 1, rebuilds_before),
        rows=_ROWS,
        asked=asked,
    )


@router.get("/compare")
def show_comparison(request: Request, site: Here, champion: int, challenger: int) -> Response:
    comparison = site.releases.compare(champion, challenger)
    return page(request, "comparison.html", champion=champion, challenger=challenger, comparison=comparison)


@router.post("/{version}/pin", dependencies=[ADMINISTERS])
def pin(site: Here, version: int) -> Response:
    api.pin(site, version)
    return see("/models")


@router.post("/unpin", dependencies=[ADMINISTERS])
def unpin(site: Here) -> Response:
    api.unpin(site)
    return see("/models")


@router.post("/rollback", dependencies=[ADMINISTERS])
def roll_back(site: Here) -> Response:
    api.roll_back(site)
    return see("/models")


@router.post("/rebuild", dependencies=[ADMINISTERS])
def request_rebuild(site: Here) -> Response:
    api.request_rebuild(site)
    return see("/models?asked=1")
