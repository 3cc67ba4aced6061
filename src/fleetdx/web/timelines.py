"""An asset's timeline with its cases, as the console and the API ask for it."""

from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, time
from typing import Annotated

from fastapi import Query
from msgspec import Struct
from msgspec.structs import replace

from fleetdx.domain.names import checked
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.feeds.looks.pace import DAY, REMEMBERED_HORIZONS
from fleetdx.feeds.overview.timeline import ShownOrder, Timeline, clock_of, text_reader, timeline_of
from fleetdx.feeds.watched import pace_of
from fleetdx.ledger import faults
from fleetdx.ledger.feed import assets, orders, standings
from fleetdx.ledger.listings.browse import Browse, Listed
from fleetdx.ledger.sql.cursors import cursor_of
from fleetdx.web.site import Site

Until = Annotated[date | None, Query(ge=date(1900, 1, 1), description="The timeline's last day, in UTC.")]
Length = Annotated[float | None, Query(gt=0, le=1100, description="Its days; six horizons by default.")]
Start = Annotated[int, Query(ge=0, le=10**9, description="The `next` of the page before.")]

_MOST_CASES = 200
_BEFORE, _AFTER = 3, 1  # the horizons that are shown around a case


class AssetHistory(Struct):
    """`items` are its cases, the latest first. `timeline` is null for an asset of case messages alone."""

    items: list[Listed]
    next: str | None
    timeline: Timeline | None


class Unforeseen(Struct):
    """A repair that no case preceded. `before` ends as its order opened."""

    asset: str
    order: ShownOrder
    before: Timeline | None


class UnforeseenPage(Struct):
    items: list[Unforeseen]
    next: int | None
    total: int


def asset_history(
    site: Site,
    browse: Browse,
    asset: str,
    page: tuple[str | None, int],
    until: date | None,
    days: float | None,
) -> AssetHistory:
    """`asset` may be an alias. `page` is the cursor and the limit of its cases."""
    end = datetime.combine(until, time.max, UTC).timestamp() if until else None
    with site.service.ledger.read() as db:
        span = days * DAY if days else REMEMBERED_HORIZONS * pace_of(db).horizon
        clock = clock_of(db, checked(asset, "the asset"))
        timeline = timeline_of(db, clock, _recipe(site), span=span, until=end) if clock else None
    listing = browse.of_asset(asset, *page)
    if clock and not listing.items:
        listing = browse.of_asset(clock.name, *page)
    return AssetHistory(listing.items, listing.next, timeline)


def around(site: Site, asset: str, moment: datetime, *, afterwards: bool = True) -> Timeline | None:
    """What led up to a moment, in the conditions of that moment, and what came of it."""
    with site.service.ledger.read() as db:
        clock, at, horizon = clock_of(db, asset), moment.timestamp(), pace_of(db).horizon
        if not clock or clock.last_look is None or clock.last_look < at - horizon:
            return None
        after = _AFTER * horizon * afterwards
        span = _BEFORE * horizon + after
        return timeline_of(db, clock, _recipe(site), span=span, until=at + after, focus=at)


def is_in_feed(site: Site, asset: str) -> bool:
    with site.service.ledger.read() as db:
        return clock_of(db, asset) is not None


def unforeseen(site: Site, start: int, limit: int) -> UnforeseenPage:
    """The latest first."""
    with site.service.ledger.snapshot() as db:
        total, ids = standings.count_unforeseen(db), standings.unforeseen(db, start, limit)
        stored, names = orders.with_ids(db, ids), faults.every(db)
        clocks = assets.clocks(db, {one.asset for one in stored.values()})
        texts = text_reader(db, _recipe(site))
    items = []
    for one in map(stored.__getitem__, ids):
        asset, order = clocks[one.asset].name, ShownOrder.of(one, texts, names)
        items.append(Unforeseen(asset, order, around(site, asset, order.opened, afterwards=False)))
    return UnforeseenPage(items, start + limit if start + limit < total else None, total)


def narrowed(timeline: Timeline, named: Sequence[str], most: int) -> Timeline:
    """To the readings that are `named`, or that their summaries are; failing those, to the most telling."""
    traces = {trace.reading: trace for trace in timeline.readings}
    sensors = (name if name in traces else name.rpartition(": ")[0] for name in named)
    chosen = [traces[sensor] for sensor in dict.fromkeys(sensors) if sensor in traces]
    return replace(timeline, readings=(chosen or timeline.readings)[:most])


def verdicts_on(site: Site, timeline: Timeline) -> list[Listed]:
    """What was said within it. One that an audit hides has no verdict."""
    cursor = cursor_of((timeline.end.timestamp() + 1e-3, ""))
    listed = site.browse.of_asset(timeline.asset, cursor, _MOST_CASES).items
    within = [case for case in listed if case.time >= timeline.start and (case.verdict or case.waiting)]
    unsaid = stand_ins(site, [case.case_id for case in within])
    return [case for case in reversed(within) if case.case_id not in unsaid]


def stand_ins(site: Site, case_ids: Collection[str]) -> set[str]:
    """Those of these cases that only stand for a repair that nothing foresaw."""
    with site.service.ledger.read() as db:
        return standings.stand_ins(db, case_ids)


def _recipe(site: Site) -> LookRecipe | None:
    diagnoser = site.service.models.current
    return diagnoser.model.looks if diagnoser else None
