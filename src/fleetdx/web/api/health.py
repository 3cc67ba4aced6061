"""What probes and Prometheus ask for."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from fleetdx.domain.errors import UnavailableError
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here

router = APIRouter()


@router.get("/healthz", responses=returns(dict[str, str]))
async def health(site: Here) -> Response:
    """503 while there is a backlog and no progress; an idle server is well. Needs no token."""
    if trouble := site.intake.trouble():
        raise UnavailableError(trouble)
    return json_reply({"status": "ok"})


@router.get("/metrics", responses=returns(str, "text/plain"), response_class=Response)
def metrics(site: Here) -> Response:
    """This process's counters and the ledger's figures, for Prometheus. Any role."""
    return Response(generate_latest(site.service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
