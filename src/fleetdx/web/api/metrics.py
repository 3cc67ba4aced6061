"""What Prometheus asks for."""

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from fleetdx.web.replies import returns
from fleetdx.web.site import Here

router = APIRouter()


@router.get("/metrics", responses=returns(str, "text/plain"), response_class=Response)
async def metrics(site: Here) -> Response:
    """This process's counters and the ledger's figures, for Prometheus. Any role."""
    # Other requests may hold every shared thread while they wait for the ledger.
    text = await to_thread.run_sync(generate_latest, site.service.registry, limiter=CapacityLimiter(1))
    return Response(text, media_type=CONTENT_TYPE_LATEST)
