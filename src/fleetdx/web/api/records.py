"""The whole story of a case, the misdiagnoses, and the confirmed cases as a file."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import StreamingResponse
from msgspec import Struct
from msgspec.structs import replace

from fleetdx.accounting.report import Mistake
from fleetdx.domain.messages import Outcome
from fleetdx.escalations.queue import Item
from fleetdx.evaluation.misdiagnoses import Misdiagnosis
from fleetdx.ledger.notes import Note
from fleetdx.pipeline.case_records import Stage, read_record, read_stages
from fleetdx.rebuilds.history_export import Export
from fleetdx.web import explaining
from fleetdx.web.access import READS
from fleetdx.web.blinding import Caller, masked, withheld
from fleetdx.web.replies import Items, json_reply, returns
from fleetdx.web.site import Here, PageSize

router = APIRouter(prefix="/v1", dependencies=[READS])

MistakeId = Annotated[int, Path(gt=-(2**63), lt=2**63)]


class Story(Struct):
    """`judged` is the revision that the outcome judges. `followers` have joined this case's escalation."""

    revisions: list[Stage]
    outcomes: list[Outcome]
    judged: int | None
    escalation: Item | None
    followers: list[str]
    misdiagnosis: Misdiagnosis | None
    notes: list[Note]


@router.get("/records/{case_id:text}", responses=returns(Story))
def read_story(site: Here, holder: Caller, case_id: str) -> Response:
    """Every revision, outcome and note of a case, its escalation, and why the truth lost if it did."""
    ledger, queue = site.service.ledger, site.service.queue
    record, stages, item = read_record(ledger, case_id), read_stages(ledger, case_id), queue.item(case_id)
    if hidden := case_id in withheld(site, holder, [case_id]):
        stages, item = [replace(stage, diagnosis=None) for stage in stages], item and masked(site, item)
    return json_reply(
        Story(
            stages,
            [outcome for _, outcome in record.outcomes],
            record.judged.revision if record.judged else None,
            item,
            queue.followers(case_id),
            None if hidden else explaining.misdiagnosis(site, record),
            record.notes,
        )
    )


@router.get("/misdiagnoses", responses=returns(Items[Mistake]))
def list_mistakes(site: Here, limit: PageSize = 100) -> Response:
    """Misdiagnoses grouped by what was said and what was found, the costliest first."""
    return json_reply(Items(site.service.reports.mistakes(limit)))


@router.get("/misdiagnoses/{mistake}", responses=returns(explaining.Misdiagnoses))
def list_misdiagnoses(
    site: Here, mistake: MistakeId, cursor: str | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 20
) -> Response:
    """The cases of one group, each with why the truth lost on the model of that day."""
    return json_reply(explaining.misdiagnoses(site, mistake, cursor, limit))


@router.get("/history.csv", responses=returns(str, "text/csv"), response_class=Response)
def export_history(site: Here) -> Response:
    """The confirmed cases, as a history file for `train` or `import`."""
    saved_as = {"content-disposition": 'attachment; filename="history.csv"'}
    return StreamingResponse(Export(site.service.ledger).csv(), headers=saved_as, media_type="text/csv")
