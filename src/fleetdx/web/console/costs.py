"""The cost page."""

from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from fleetdx.accounting.report import Period, Report
from fleetdx.domain.periods import CalendarStep, Days
from fleetdx.reports.axes import ticks
from fleetdx.runtime.cost_report import CostReport
from fleetdx.web.access import READS
from fleetdx.web.api.reports import ChosenDays, Unit
from fleetdx.web.pages import page
from fleetdx.web.site import Here

router = APIRouter(dependencies=[READS])

PeriodLength = Literal["days", "weeks", "months", "years"]
_STEPS: dict[PeriodLength, tuple[CalendarStep, int]] = {  # and how many of the last are shown
    "days": ("day", 31),
    "weeks": ("week", 26),
    "months": ("month", 24),
    "years": ("year", 10),
}
_ASKED = "period", "from", "to", "unit"


class Mark(NamedTuple):
    """A period on the chart, in per cent of the plot from its top left. Without an estimate, only `x`."""

    period: Period
    x: float
    y: float | None = None
    top: float | None = None
    bottom: float | None = None


class Chart(NamedTuple):
    marks: list[Mark]
    levels: list[tuple[float, float]]  # a cost share, and its y


@router.get("/costs")
def show_costs(
    request: Request, site: Here, days: ChosenDays, by: PeriodLength | None = None, unit: Unit = None
) -> Response:
    reports = site.service.reports
    costs = CostReport.of(site.service.ledger, reports, days, unit)
    step = by or _fitting(costs.report)
    periods = [] if costs.feed else reports.periods(*_STEPS[step], days, costs.report.unit)
    return page(
        request,
        "costs.html",
        report=costs.report,
        by_fault=costs.by_fault,
        feed=costs.feed,
        asked={name: value for name in _ASKED if (value := request.query_params.get(name))},
        steps=list(_STEPS),
        step=step,
        periods=periods,
        chart=_chart(periods) if any(map(_share, periods)) else None,
    )


def _fitting(report: Report) -> PeriodLength:
    """Days for two weeks or less, months for a quarter or more."""
    first, last = report.first_day, report.last_day
    length = Days(first, last).length if first and last else 0
    return "days" if length <= 14 else "weeks" if length < 90 else "months"


def _share(period: Period) -> tuple[float, float, float] | None:
    """The period's cost share, and the top and bottom of its interval."""
    if (found := period.report.estimated) is None or found.cost_share is None:
        return None
    return found.cost_share, found.cost_share_high or 0.0, found.cost_share_low or 0.0


def _chart(periods: list[Period]) -> Chart:
    shares = list(map(_share, periods))
    highest = max(1.0, *(share[0] for share in shares if share))
    levels = sorted({*ticks(0, highest, about=6), 1.0})
    first, last = periods[0].first_day, periods[-1].last_day
    a_day = 100 / ((last - first).days + 1)

    def y(share: float) -> float:
        return round(100 * max(0.0, 1 - share / levels[-1]), 2)

    def x(period: Period) -> float:
        return round(a_day * ((period.first_day - first).days + (period.last_day - first).days + 1) / 2, 2)

    marks = [Mark(one, x(one), *map(y, share or ())) for one, share in zip(periods, shares, strict=True)]
    return Chart(marks, [(level, y(level)) for level in levels])
