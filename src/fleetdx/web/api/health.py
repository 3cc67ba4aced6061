"""What probes ask for."""

from fastapi import APIRouter, Response

from fleetdx.domain.errors import UnavailableError
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here

router = APIRouter()


@router.get("/healthz", responses=returns(dict[str, str]))
async def health(site: Here) -> Response:
    """503 while there is a backlog and no progress; an idle server is well. Needs no token.

    With Kafka, `kafka` is `ok` or `unavailable`. Its outage fails no server, since the rest still works.
    """
    if trouble := site.intake.trouble():
        raise UnavailableError(trouble)
    if cut_off := site.service.metrics.kafka_unavailable:
        return json_reply({"status": "ok", "kafka": "unavailable" if cut_off() else "ok"})
    return json_reply({"status": "ok"})
