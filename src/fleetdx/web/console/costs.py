"""The cost page."""

from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from fleetdx.accounting.report import Period, Reports
from fleetdx.reports.axes import ticks
from fleetdx.web.access import READS
from fleetdx.web.pages import page
from fleetdx.web.site import Here

router = APIRouter(dependencies=[READS])

PeriodLength = Literal["days", "weeks", "months"]
_STEPS: dict[PeriodLength, tuple[int, int]] = {
    "days": (1, 30),
    "weeks": (7, 26),
    "months": (30, 13),
}  # days, how many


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
def show_costs(request: Request, site: Here, by: PeriodLength | None = None) -> Response:
    reports = site.service.reports
    step, periods = (by, reports.periods(*_STEPS[by])) if by else _finest(reports)
    return page(
        request,
        "costs.html",
        report=reports.overall(),
        by_fault=sorted(reports.by_fault().items(), key=lambda pair: -pair[1].excess),
        steps=list(_STEPS),
        step=step,
        periods=periods,
        chart=_chart(periods) if any(map(_share, periods)) else None,
    )


def _finest(reports: Reports) -> tuple[PeriodLength, list[Period]]:
    """The shortest periods of which most have enough outcomes for an estimate."""
    for step, span in _STEPS.items():  # noqa: B007
        periods = reports.periods(*span)
        if 3 * len(list(filter(_share, periods))) >= 2 * len(periods):
            break
    return step, periods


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
    column = a_day * ((periods[0].last_day - first).days + 1)

    def y(share: float) -> float:
        return round(100 * max(0.0, 1 - share / levels[-1]), 2)

    marks = [
        Mark(period, round(a_day * (period.first_day - first).days + column / 2, 2), *map(y, share or ()))
        for period, share in zip(periods, shares, strict=True)
    ]
    return Chart(marks, [(level, y(level)) for level in levels])
