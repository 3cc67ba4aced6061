"""Cases, outcomes, signals and orders, in as JSON, with a line out for each."""

import time
from collections.abc import AsyncIterator
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import Struct

from fleetdx.domain.messages import Case, Diagnosis, Outcome, encode
from fleetdx.domain.signals import SentOrder, SentSignal
from fleetdx.pipeline.results import Result
from fleetdx.web.access import authorised
from fleetdx.web.bodies import MalformedBodyError, messages_in
from fleetdx.web.gatherer import BATCH_MESSAGES, Gatherer
from fleetdx.web.intake import Splitter
from fleetdx.web.replies import JSON_LINES, content, returns
from fleetdx.web.site import Site, site_of
from fleetdx.web.vendor_bodies import signals_in

router = APIRouter()


class Stored(Struct, omit_defaults=True):
    """An `unmatched` outcome is stored too, and waits for a case with its id."""

    case_id: str
    unmatched: bool = False


class StoredSignal(Struct, omit_defaults=True):
    """`asset` is its main name. A `late` signal is dated before the asset's last look."""

    asset: str
    late: bool = False


class StoredOrderId(Struct):
    order_id: str


class Reject(Struct):
    """A message that was not stored. `line` counts from 1: lines, or the items of an array."""

    line: int
    error: str


@router.post(
    "/v1/cases",
    openapi_extra={"requestBody": content(Case, JSON_LINES)},
    responses=returns(Diagnosis, JSON_LINES),
)
async def send_cases(request: Request) -> Response:
    """Diagnose and store each case. A bad line gets `{"line": n, "error": "..."}`. Role: `send`."""
    authorised(request, "send")
    site = await site_of(request)
    return await _answer(request, site, site.intake.cases)


@router.post(
    "/v1/outcomes",
    openapi_extra={"requestBody": content(Outcome, JSON_LINES)},
    responses=returns(Stored, JSON_LINES),
)
async def send_outcomes(request: Request) -> Response:
    """Store each outcome. It needs `case_id`, or `asset` and `time`; and `faults` or `fixed`.

    A bad line gets its `error`. Role: `send` or `diagnose`.
    """
    authorised(request, "send", "diagnose")
    site = await site_of(request)
    return await _answer(request, site, site.intake.outcomes)


@router.post(
    "/v1/signals",
    openapi_extra={"requestBody": content(SentSignal, JSON_LINES)},
    responses=returns(StoredSignal, JSON_LINES),
)
async def send_signals(request: Request) -> Response:
    """Store a signal from each line, or those in a reply from Samsara or Geotab.

    Their verdicts are at `/v1/diagnoses`. Role: `send`.
    """
    authorised(request, "send")
    site = await site_of(request)
    return await _answer(request, site, site.intake.signals, partial(signals_in, site.service.ledger))


@router.post(
    "/v1/orders",
    openapi_extra={"requestBody": content(SentOrder, JSON_LINES)},
    responses=returns(StoredOrderId, JSON_LINES),
)
async def send_orders(request: Request) -> Response:
    """Store a work order from each line. The same `order_id` corrects it. Role: `send` or `diagnose`."""
    authorised(request, "send", "diagnose")
    site = await site_of(request)
    return await _answer(request, site, site.intake.orders)


async def _answer(
    request: Request, site: Site, gatherer: Gatherer[Result], split: Splitter = messages_in
) -> Response:
    """A batch at a time, so that other requests get their turn. Nothing is sent until all are stored."""
    started = time.perf_counter()
    parts = []
    try:
        async with site.intake.lines(request, split) as lines:
            for start in range(0, len(lines), BATCH_MESSAGES):
                results = enumerate(await gatherer.submit(lines[start : start + BATCH_MESSAGES]), start + 1)
                answers = [r.json or encode(Reject(n, r.error or "")) for n, r in results]
                parts.append(b"\n".join([*answers, b""]))
    except MalformedBodyError as error:
        parts.append(encode(Reject(error.line, str(error))) + b"\n")
    site.service.metrics.answered(time.perf_counter() - started)
    if len(parts) <= 1:
        return Response(b"".join(parts), media_type=JSON_LINES)
    length = {"content-length": str(sum(map(len, parts)))}
    return StreamingResponse(_handed_over(parts), headers=length, media_type=JSON_LINES)


async def _handed_over(parts: list[bytes]) -> AsyncIterator[bytes]:
    """Without a second copy of a large reply."""
    while parts:
        yield parts.pop(0)
