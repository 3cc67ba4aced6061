"""The orders page: the lines that wait to be mapped, and those that people have mapped."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from fleetdx.domain.errors import InputError
from fleetdx.formats.text_map import spell_meaning
from fleetdx.ledger.feed import order_texts as stored
from fleetdx.web.access import DIAGNOSES, READS
from fleetdx.web.api.order_texts import map_texts, order_texts
from fleetdx.web.pages import page, see
from fleetdx.web.site import Here

router = APIRouter(prefix="/orders", dependencies=[READS])

_GROUPS, _LINES = 20, 30  # that the page shows; the rest of a group comes back once those are mapped
TickedTexts = Annotated[list[str] | None, Form(alias="text")]


@router.get("")
def show_orders(request: Request, site: Here) -> Response:
    found = order_texts(site)
    with site.service.ledger.read() as db:
        mapped = sorted((spell_meaning(meaning), text) for text, meaning in stored.every(db).items())
    groups = [group[:_LINES] for group in found.groups[:_GROUPS]]
    return page(
        request, "orders.html", found=found, groups=groups, mapped=mapped, faults=site.service.faults.names()
    )


@router.post("", dependencies=[DIAGNOSES])
def map_lines(
    site: Here,
    texts: TickedTexts = None,
    means: Annotated[str, Form()] = "",
    fault: Annotated[str, Form()] = "",
) -> Response:
    if not texts:
        raise InputError("no line is ticked")
    map_texts(site, texts, means or fault)
    return see("/orders")


@router.post("/forget", dependencies=[DIAGNOSES])
def forget_lines(site: Here, texts: TickedTexts = None) -> Response:
    map_texts(site, texts or [], None)
    return see("/orders")
