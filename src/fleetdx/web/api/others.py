"""Whether the ledger holds anything but one sender's cases. `demo --server` asks before it sends any."""

from fastapi import APIRouter, Request, Response

from fleetdx.ledger.listings.others import Others, others_than
from fleetdx.web.access import authorised
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here

router = APIRouter(prefix="/v1")


@router.get("/others", responses=returns(Others))
def read_others(request: Request, site: Here, case_prefix: str = "", asset_prefix: str = "") -> Response:
    """Whether any case's id or asset starts otherwise, and whether a feed has any asset. Any role."""
    authorised(request, "send", "read")
    with site.service.ledger.read() as db:
        return json_reply(others_than(db, case_prefix, asset_prefix))
