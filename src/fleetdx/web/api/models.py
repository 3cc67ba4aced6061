"""Models and rebuilds."""

from fastapi import APIRouter, Response

from fleetdx.ledger.models import InService, Version
from fleetdx.ledger.rebuilds import Comparison, Rebuild
from fleetdx.web.access import ADMINISTERS, READS
from fleetdx.web.replies import Items, json_reply, returns
from fleetdx.web.site import Here, PageSize, Site

router = APIRouter(prefix="/v1", dependencies=[READS])


@router.get("/models", responses=returns(Items[Version]))
def list_models(site: Here, limit: PageSize = 100, before: int | None = None) -> Response:
    """The stored models, the newest first. `before` is a version."""
    return json_reply(Items(site.releases.models.versions(limit, before)))


@router.get("/models/in-service", responses=returns(InService))
def read_in_service(site: Here) -> Response:
    """The model in service, and whether it is pinned."""
    return json_reply(site.releases.models.in_service())


@router.get("/models/compare", responses=returns(Comparison | None))
def compare_models(site: Here, champion: int, challenger: int) -> Response:
    """Two versions, priced on the latest confirmed cases; null if there are none."""
    return json_reply(site.releases.compare(champion, challenger))


@router.post("/models/{version}/pin", dependencies=[ADMINISTERS], responses=returns(InService))
def pin(site: Here, version: int) -> Response:
    """Put a version in service, and keep rebuilds from replacing it. Role: `administer`."""
    site.releases.pin(version)
    return _taken_up(site)


@router.post("/models/unpin", dependencies=[ADMINISTERS], responses=returns(InService))
def unpin(site: Here) -> Response:
    """Let rebuilds replace the model again. Role: `administer`."""
    site.releases.unpin()
    return _taken_up(site)


@router.post("/models/rollback", dependencies=[ADMINISTERS], responses=returns(InService))
def roll_back(site: Here) -> Response:
    """Go back to the previous model, and pin it. Role: `administer`."""
    site.releases.rollback()
    return _taken_up(site)


@router.get("/rebuilds", responses=returns(Items[Rebuild]))
def list_rebuilds(site: Here, limit: PageSize = 100, before: int | None = None) -> Response:
    """What each rebuild decided, with its figures, the newest first. `before` is an id."""
    return json_reply(Items(site.releases.rebuilds.recent(limit, before)))


@router.post("/rebuilds", dependencies=[ADMINISTERS], status_code=202)
def request_rebuild(site: Here) -> Response:
    """Start a rebuild, and answer 202 at once. Its decision will be in the list. Role: `administer`."""
    site.rebuilds.request()
    return json_reply({}, 202)


def _taken_up(site: Site) -> Response:
    """So that the next case sent to this server meets the model that was asked for."""
    site.service.models.refresh()
    return json_reply(site.releases.models.in_service())
