"""The pages of the fleet: its assets by money at risk, one asset's timeline, and what nothing foresaw."""

from datetime import timedelta

from fastapi import APIRouter, Request, Response

from fleetdx.domain.errors import NotFoundError
from fleetdx.feeds.overview.fleet import FleetView, fleet_overview
from fleetdx.web import timelines
from fleetdx.web.access import READS
from fleetdx.web.console.charts import TimelineChart
from fleetdx.web.pages import page
from fleetdx.web.site import Here
from fleetdx.web.timelines import Length, Start, Until

router = APIRouter(dependencies=[READS])

_ROWS = 50
_READINGS = 6
_REPAIRS, _READINGS_OF_A_REPAIR = 6, 2


@router.get("/fleet")
def show_fleet(request: Request, site: Here, view: FleetView = "at_risk", start: Start = 0) -> Response:
    fleet = fleet_overview(site.service.ledger, site.service.costs, view, start, _ROWS)
    return page(request, "fleet.html", fleet=fleet, view=view)


@router.get("/assets/{asset:text}")
def show_asset(
    request: Request,
    site: Here,
    asset: str,
    cursor: str | None = None,
    until: Until = None,
    days: Length = None,
    reading: str | None = None,
) -> Response:
    """`reading` is drawn first, however little it tells."""
    history = timelines.asset_history(site, site.browse, asset, (cursor, _ROWS), until, days)
    if not history.items and not cursor and not timelines.is_in_feed(site, asset):
        raise NotFoundError(f"there is no asset {asset!r}")
    chart, others, steps = None, [], {}
    if whole := history.timeline:
        names = [trace.reading for trace in whole.readings]
        shown = timelines.narrowed(whole, [reading or "", *names], _READINGS)
        chart = TimelineChart(shown, timelines.verdicts_on(site, shown))
        others = sorted(set(names).difference(trace.reading for trace in shown.readings))
        step = max(whole.end - whole.start, timedelta(days=1))
        steps = {"earlier": (whole.end - step).date(), "later": (whole.end + step).date()}
    asked = {"until": until, "days": days and f"{days:g}", "reading": reading}
    return page(
        request,
        "asset.html",
        asset=whole.asset if whole else asset,
        listing=history,
        chart=chart,
        others=others,
        steps=steps,
        asked={name: value for name, value in asked.items() if value},
    )


@router.get("/misdiagnoses/unforeseen")
def show_unforeseen(request: Request, site: Here, start: Start = 0) -> Response:
    listing = timelines.unforeseen(site, start, _REPAIRS)
    charts = [
        one.before and TimelineChart(timelines.narrowed(one.before, [], _READINGS_OF_A_REPAIR), [])
        for one in listing.items
    ]
    return page(request, "unforeseen.html", listing=listing, charts=charts)
