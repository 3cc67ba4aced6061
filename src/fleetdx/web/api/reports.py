"""What the diagnoses cost."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response

from fleetdx.domain.errors import InputError
from fleetdx.domain.periods import CalendarStep, Days
from fleetdx.runtime.cost_report import CostReport, FeedCosts, fault_figures
from fleetdx.web.access import READS
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here

router = APIRouter(prefix="/v1/report", dependencies=[READS])

_MOST_DAYS = 3660


def _chosen_days(
    site: Here,
    period: Annotated[
        str | None, Query(description="2027, 2027-01, 2027-01-31, this-month, last-month, this-year, ...")
    ] = None,
    first: Annotated[str | None, Query(alias="from", description="The first day of a range.")] = None,
    last: Annotated[str | None, Query(alias="to", description="Its last day, which is included.")] = None,
) -> Days:
    return site.service.reports.days(period, first, last)


ChosenDays = Annotated[Days, Depends(_chosen_days)]
Unit = Annotated[str | None, Query(description="One of the report's `other_units`.")]


@router.get("", responses=returns(dict[str, Any]))
def read_report(site: Here, days: ChosenDays, unit: Unit = None) -> Response:
    """`cases`, `cost_perfect`, `cost_human`, `cost`, `cost_share`, `false_positives`, `false_negatives` and
    `escalations` are sums over the cases both diagnosed and confirmed. `estimated` is for the whole fleet,
    with 95% intervals; when it is null, `note` says why. Days are those of the fleet's time zone.
    """
    return json_reply(CostReport.of(site.service.ledger, site.service.reports, days, unit).figures())


@router.get("/faults", responses=returns(dict[str, Any]))
def read_report_by_fault(site: Here, days: ChosenDays, unit: Unit = None) -> Response:
    """Each fault's part of the sums, the largest `excess` first, and then `ok`, that of healthy cases."""
    return json_reply(fault_figures(site.service.reports.by_fault(days, unit)))


@router.get("/periods", responses=returns(dict[str, Any]))
def read_report_by_period(
    site: Here,
    within: ChosenDays,
    by: CalendarStep | None = None,
    days: Annotated[int | None, Query(ge=1, description="In place of `by`, runs of so many days.")] = None,
    count: Annotated[int, Query(ge=1, le=_MOST_DAYS)] = 30,
    unit: Unit = None,
) -> Response:
    """The report, with `by_fault`, for each of the last `count` days, weeks, months or years with cases."""
    if by and days:
        raise InputError("give either `by` or `days`")
    if days and days * count > _MOST_DAYS:
        raise InputError(f"the periods span {days * count:,} days; the limit is {_MOST_DAYS:,}")
    periods = [
        period.report.figures() | {"by_fault": fault_figures(period.by_fault)}
        for period in site.service.reports.periods(by or days or 1, count, within, unit)
    ]
    return json_reply({"items": periods})


@router.get("/feed", responses=returns(dict[str, Any]))
def read_feed_report(site: Here, days: ChosenDays) -> Response:
    """The feed's cost against letting things fail and checking every new code, and the failures caught."""
    return json_reply(FeedCosts.of(site.service.ledger, days).figures())
