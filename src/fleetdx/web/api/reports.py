"""What the diagnoses cost."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from fleetdx.domain.costs import Bill
from fleetdx.domain.errors import InputError
from fleetdx.evaluation.figures import figures
from fleetdx.web.access import READS
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here

router = APIRouter(prefix="/v1/report", dependencies=[READS])

_MOST_DAYS = 3660
Count = Annotated[int, Query(ge=1)]


@router.get("", responses=returns(dict[str, Any]))
def read_report(site: Here) -> Response:
    """`cases`, `cost_perfect`, `cost_human`, `cost`, `cost_share`, `false_positives`, `false_negatives` and
    `escalations` are sums over the cases both diagnosed and confirmed. `estimated` is for the whole fleet,
    with 95% intervals; it is null, and `note` says why, while there are too few outcomes.
    """
    return json_reply(site.service.reports.overall().figures())


@router.get("/faults", responses=returns(dict[str, Any]))
def read_report_by_fault(site: Here) -> Response:
    """Each fault's part of the sums, the costliest first."""
    return json_reply(_by_fault(site.service.reports.by_fault()))


@router.get("/periods", responses=returns(dict[str, Any]))
def read_report_by_period(site: Here, days: Count = 1, count: Count = 30) -> Response:
    """The report, with `by_fault`, for each of the last `count` periods of `days` that has cases."""
    if days * count > _MOST_DAYS:
        raise InputError(f"the periods span {days * count:,} days; the limit is {_MOST_DAYS:,}")
    periods = [
        {"first_day": period.first_day, "last_day": period.last_day}
        | period.report.figures()
        | {"by_fault": _by_fault(period.by_fault)}
        for period in site.service.reports.periods(days, count)
    ]
    return json_reply({"items": periods})


def _by_fault(bills: dict[str, Bill]) -> dict[str, dict[str, float | None]]:
    return {fault: figures(bill) for fault, bill in bills.items()}
