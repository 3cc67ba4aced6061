"""The pages that list cases: the queue, search, and misdiagnoses."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from fleetdx.domain.errors import NotFoundError
from fleetdx.ledger.feed import standings
from fleetdx.ledger.listings.search import Search
from fleetdx.pipeline.case_records import read_record
from fleetdx.web import explaining, timelines
from fleetdx.web.access import READS
from fleetdx.web.api.records import MistakeId
from fleetdx.web.pages import page
from fleetdx.web.site import Here

router = APIRouter(dependencies=[READS])

_ROWS = 50
_ASSETS = 24


@router.get("/")
def show_queue(
    request: Request, site: Here, cursor: str | None = None, deferred: bool = False, done: str = ""
) -> Response:
    """`done` is the case that was just dealt with."""
    queue, record = site.service.queue, None
    with suppress(NotFoundError):
        record = read_record(site.service.ledger, done) if done else None
    listing = queue.page(cursor, _ROWS, deferred=deferred)
    return page(
        request,
        "queue.html",
        listing=listing,
        leanings=site.browse.leanings([item.case_id for item in listing.items]),
        summary=queue.summary(),
        deferred=deferred,
        done=record,
        done_item=record and queue.item(done),
    )


@router.get("/cases")
def show_cases(
    request: Request,
    site: Here,
    q: str = "",
    cursor: str | None = None,
    assets_from: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    search = Search(site.service.ledger, q := q.strip())
    listing = search.cases(cursor, _ROWS) if q else site.browse.recent(cursor, _ROWS)
    assets = search.assets() if q else []
    shown = range(len(assets))[assets_from : assets_from + _ASSETS]
    return page(request, "cases.html", q=q, listing=listing, assets=assets, shown=shown)


@router.get("/misdiagnoses")
def show_mistakes(request: Request, site: Here) -> Response:
    with site.service.ledger.read() as db:
        unforeseen = standings.count_unforeseen(db)
    return page(request, "mistakes.html", mistakes=site.service.reports.mistakes(100), unforeseen=unforeseen)


@router.get("/misdiagnoses/{mistake}")
def show_misdiagnoses(
    request: Request, site: Here, mistake: MistakeId, cursor: str | None = None
) -> Response:
    listing = explaining.misdiagnoses(site, mistake, cursor, 10)
    if not listing.items:
        raise NotFoundError("there are no such misdiagnoses, or they have been corrected")
    unforeseen = timelines.stand_ins(site, [wrong.case_id for wrong in listing.items])
    return page(request, "misdiagnoses.html", listing=listing, unforeseen=unforeseen)
