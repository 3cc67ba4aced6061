"""What comes of signals and orders: every diagnosis in order."""

from fastapi import APIRouter, Response
from msgspec import Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from fleetdx.domain.messages import Diagnosis
from fleetdx.ledger import diagnoses
from fleetdx.web.access import READS
from fleetdx.web.blinding import Caller, Withheld, withheld
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here, PageSize

router = APIRouter(prefix="/v1", dependencies=[READS])

_STUBS = Decoder(Withheld)


class DiagnosisPage(Struct):
    items: list[Diagnosis]
    next: str | None


@router.get("/diagnoses", responses=returns(DiagnosisPage))
def list_diagnoses(site: Here, holder: Caller, cursor: str | None = None, limit: PageSize = 100) -> Response:
    """Every revision's diagnosis, oldest first. `next` is null at the end.

    For the role `diagnose`, one that an audit hides has only `case_id`, `revision` and `audit`.
    """
    with site.service.ledger.read() as db:
        stored, more = diagnoses.page(db, cursor, limit)
    stubs = [replace(_STUBS.decode(diagnosis), audit=True) for diagnosis in stored]
    hidden = withheld(site, holder, {stub.case_id for stub in stubs})
    items = [
        stub if stub.case_id in hidden else Raw(whole) for stub, whole in zip(stubs, stored, strict=True)
    ]
    return json_reply({"items": items, "next": more})
