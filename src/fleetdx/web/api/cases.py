"""Reading and finding cases."""

from fastapi import APIRouter, Response
from msgspec import Struct

from fleetdx.domain.messages import Case, Diagnosis, Outcome
from fleetdx.ledger.listings.browse import Listing
from fleetdx.pipeline.case_records import read_record
from fleetdx.web.access import READS
from fleetdx.web.blinding import Caller, browse_for, withheld
from fleetdx.web.replies import Items, json_reply, returns
from fleetdx.web.site import Here, PageSize
from fleetdx.web.timelines import AssetHistory, Length, Until, asset_history

router = APIRouter(prefix="/v1", dependencies=[READS])


class StoredCase(Struct):
    """The merged case, its latest diagnosis (null if imported, or hidden by an audit), and its outcome."""

    case: Case
    diagnosis: Diagnosis | None
    outcome: Outcome | None


@router.get("/cases", responses=returns(Listing))
def list_cases(
    site: Here, holder: Caller, prefix: str = "", cursor: str | None = None, limit: PageSize = 100
) -> Response:
    """The cases whose id starts with `prefix`; without one, the latest to arrive."""
    browse = browse_for(site, holder)
    return json_reply(browse.starting(prefix, cursor, limit) if prefix else browse.recent(cursor, limit))


@router.get("/cases/{case_id:text}", responses=returns(StoredCase))
def read_case(site: Here, holder: Caller, case_id: str) -> Response:
    """One case as it stands."""
    record = read_record(site.service.ledger, case_id)
    diagnosis = None if case_id in withheld(site, holder, [case_id]) else record.latest.diagnosis
    return json_reply(StoredCase(record.latest.case, diagnosis, record.outcome))


@router.get("/assets", responses=returns(Items[str]))
def list_assets(site: Here, prefix: str = "", limit: PageSize = 100) -> Response:
    """The assets whose name starts with `prefix`."""
    return json_reply(Items(site.browse.assets(prefix, limit)))


@router.get("/assets/{asset:text}", responses=returns(AssetHistory))
def read_asset(
    site: Here,
    holder: Caller,
    asset: str,
    cursor: str | None = None,
    limit: PageSize = 100,
    until: Until = None,
    days: Length = None,
) -> Response:
    """An asset's cases, the latest first, and the timeline of its readings, codes and orders."""
    return json_reply(asset_history(site, browse_for(site, holder), asset, (cursor, limit), until, days))


@router.get("/codes", responses=returns(dict[str, str]))
def list_codes(site: Here) -> Response:
    """The descriptions of fault codes that `serve` was given."""
    return json_reply(dict(site.code_descriptions))
