"""Models and rebuilds."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from fleetdx.ledger.models import InService, ServiceTerm, Version
from fleetdx.ledger.rebuilds import Comparison, Rebuild, RebuildStatus
from fleetdx.web.access import ADMINISTERS, READS
from fleetdx.web.replies import Items, json_reply, returns
from fleetdx.web.site import Here, PageSize, Site

router = APIRouter(prefix="/v1", dependencies=[READS])

SeenVersion = Annotated[
    int | None,
    Query(description="The version that you saw in service. 409 if another is; a repeat changes nothing."),
]


@router.get("/models", responses=returns(Items[Version]))
def list_models(site: Here, limit: PageSize = 100, before: int | None = None) -> Response:
    """The stored models, the newest first. `before` is a version."""
    return json_reply(Items(site.releases.models.versions(limit, before)))


@router.get("/models/in-service", responses=returns(InService))
def read_in_service(site: Here) -> Response:
    """The model in service, and whether it is pinned."""
    return json_reply(site.releases.models.in_service())


@router.get("/models/order-of-service", responses=returns(Items[ServiceTerm]))
def list_terms(site: Here, limit: PageSize = 100, before: int | None = None) -> Response:
    """Each time that a model took over, the latest first. `before` is a term's number."""
    return json_reply(Items(site.releases.models.terms(limit, before)))


@router.get("/models/compare", responses=returns(Comparison | None))
def compare_models(site: Here, champion: int, challenger: int) -> Response:
    """Two versions, priced on the latest confirmed cases; null if there are none that can judge both.

    No case can judge the model of a raw feed: the figures of its rebuild are the comparison.
    """
    return json_reply(site.releases.compare(champion, challenger))


@router.post("/models/{version}/pin", dependencies=[ADMINISTERS], responses=returns(InService))
def pin(site: Here, version: int, seen: SeenVersion = None) -> Response:
    """Put a version in service, and keep rebuilds from replacing it. Role: `administer`."""
    site.releases.pin(version, seen)
    return _taken_up(site)


@router.post("/models/unpin", dependencies=[ADMINISTERS], responses=returns(InService))
def unpin(site: Here, seen: SeenVersion = None) -> Response:
    """Let rebuilds replace the model again, and promote the challenger that waited. Role: `administer`."""
    site.releases.unpin(seen)
    return _taken_up(site)


@router.post("/models/rollback", dependencies=[ADMINISTERS], responses=returns(InService))
def roll_back(site: Here, seen: SeenVersion = None) -> Response:
    """Go back to the model that this one took over from, and pin it. Role: `administer`."""
    site.releases.rollback(seen)
    return _taken_up(site)


@router.get("/rebuilds", responses=returns(Items[Rebuild]))
def list_rebuilds(site: Here, limit: PageSize = 100, before: int | None = None) -> Response:
    """What each rebuild decided, with its figures, the newest first. `before` is an id."""
    return json_reply(Items(site.releases.rebuilds.recent(limit, before)))


@router.get("/rebuilds/status", responses=returns(RebuildStatus))
def read_rebuild_status(site: Here) -> Response:
    """Whether a rebuild has been asked for, and whether one is running in any process."""
    return json_reply(site.releases.rebuilds.status())


@router.post("/rebuilds", dependencies=[ADMINISTERS], status_code=202)
def request_rebuild(site: Here) -> Response:
    """Store a request for a rebuild, and answer 202. Its decision will be listed. Role: `administer`."""
    site.rebuilds.request()
    return json_reply({}, 202)


def _taken_up(site: Site) -> Response:
    """So that the next case sent to this server meets the model that was asked for."""
    site.service.models.refresh()
    return json_reply(site.releases.models.in_service())
