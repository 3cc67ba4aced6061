"""The models page. Its forms make the API's own calls."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from fleetdx.domain.errors import ConflictError, ModelError
from fleetdx.web.access import ADMINISTERS, READS
from fleetdx.web.api import models as api
from fleetdx.web.pages import page, see
from fleetdx.web.site import Here, Site

router = APIRouter(prefix="/models", dependencies=[READS])

_ROWS = 10
_REFRESH_SECONDS = 5


@router.get("")
def show_models(
    request: Request,
    site: Here,
    models_before: int | None = None,
    rebuilds_before: int | None = None,
    terms_before: int | None = None,
) -> Response:
    return _models_page(request, site, models_before, rebuilds_before, terms_before)


@router.get("/compare")
def show_comparison(request: Request, site: Here, champion: int, challenger: int) -> Response:
    releases = site.releases
    comparison = releases.compare(champion, challenger)
    stored_by = map(releases.rebuilds.that_stored, sorted({champion, challenger}, reverse=True))
    return page(
        request,
        "comparison.html",
        champion=champion,
        challenger=challenger,
        comparison=comparison,
        obstacle=None if comparison else releases.why_incomparable(champion, challenger),
        rebuilds=list(filter(None, stored_by)),
    )


@router.post("/{version}/pin", dependencies=[ADMINISTERS])
def pin(request: Request, site: Here, version: int, seen: int | None = None) -> Response:
    return _change(request, site, lambda: api.pin(site, version, seen))


@router.post("/unpin", dependencies=[ADMINISTERS])
def unpin(request: Request, site: Here, seen: int | None = None) -> Response:
    return _change(request, site, lambda: api.unpin(site, seen))


@router.post("/rollback", dependencies=[ADMINISTERS])
def roll_back(request: Request, site: Here, seen: int | None = None) -> Response:
    return _change(request, site, lambda: api.roll_back(site, seen))


@router.post("/rebuild", dependencies=[ADMINISTERS])
def request_rebuild(site: Here) -> Response:
    api.request_rebuild(site)
    return see("/models")


def _change(request: Request, site: Site, change: Callable[[], object]) -> Response:
    """A change that is refused shows why, above the models as they now stand."""
    try:
        change()
    except (ConflictError, ModelError) as error:
        return _models_page(request, site, refused=str(error))
    return see("/models")


def _models_page(
    request: Request,
    site: Site,
    models_before: int | None = None,
    rebuilds_before: int | None = None,
    terms_before: int | None = None,
    refused: str | None = None,
) -> Response:
    models, rebuilds = site.releases.models, site.releases.rebuilds
    rebuilding = rebuilds.status()  # first, so that a rebuild that ends meanwhile is not missed
    term = next(iter(models.terms(1)), None)
    reply = page(
        request,
        "models.html",
        409 if refused else 200,
        serving=term and models.version(term.version),
        rollback_to=term and term.rollback_to,
        waiting=site.releases.waiting(),
        versions=models.versions(_ROWS + 1, models_before),
        terms=models.terms(_ROWS + 1, terms_before),
        rebuilds=rebuilds.recent(_ROWS + 1, rebuilds_before),
        rebuilding=rebuilding,
        rows=_ROWS,
        refused=refused,
    )
    if (rebuilding.asked_at or rebuilding.running_since) and not refused:
        reply.headers["refresh"] = str(_REFRESH_SECONDS)
    return reply
