"""The texts of work orders that wait to be mapped, and mapping them."""

from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Response
from msgspec import Struct
from pydantic import BaseModel, Field

from fleetdx.domain.limits import NOTE_CHARACTERS
from fleetdx.domain.names import checked
from fleetdx.feeds.texts.learning import ClassifierKeeper
from fleetdx.feeds.texts.lines import OrderLine, count_orders, fresh_reader, lines_of, unsure_groups
from fleetdx.formats.text_map import parse_meaning
from fleetdx.ledger import Ledger
from fleetdx.rebuilds import confirmed
from fleetdx.web.access import DIAGNOSES, READS
from fleetdx.web.replies import json_reply, returns
from fleetdx.web.site import Here, PageSize, Site

router = APIRouter(prefix="/v1/orders/texts", dependencies=[READS])


class OrderTexts(Struct):
    """`mapped` and `unsure` count orders. Each group is of lines that are alike."""

    mapped: int
    unsure: int
    groups: list[list[OrderLine]]


class TextMapping(BaseModel):
    texts: Annotated[
        list[str], Field(min_length=1, max_length=2000, examples=[["EGR valve repair", "Repair EGR"]])
    ]
    means: Annotated[
        str | None,
        Field(description="A fault, `routine` or `ok`; null forgets the texts.", examples=["egr_valve"]),
    ]


@router.get("", responses=returns(OrderTexts))
def list_order_texts(site: Here, limit: PageSize = 100) -> Response:
    """The unsure lines of the orders that have only a text, in groups, the group of most orders first."""
    found = order_texts(site)
    return json_reply(OrderTexts(found.mapped, found.unsure, found.groups[:limit]))


@router.post("", dependencies=[DIAGNOSES], responses=returns(int))
def map_order_texts(site: Here, mapping: TextMapping) -> Response:
    """Say what these texts mean, and get the number of orders that it changes. Role: `diagnose`."""
    return json_reply(map_texts(site, mapping.texts, mapping.means))


def map_texts(site: Site, texts: list[str], means: str | None) -> int:
    texts = [checked(text, "a text", NOTE_CHARACTERS) for text in texts]
    if means is None:
        return site.service.feed.map_texts({}, forgotten=texts)
    return site.service.feed.map_texts(dict.fromkeys(texts, parse_meaning(means)))


def order_texts(site: Site) -> OrderTexts:
    return _order_texts(site.service.ledger, confirmed.mark(site.service.ledger))


@lru_cache(maxsize=1)  # only an order or a mapping changes what it gives
def _order_texts(ledger: Ledger, mark: str) -> OrderTexts:
    with ledger.read() as db:
        reader, orders = fresh_reader(db, _keeper(ledger))
    lines = lines_of(orders, reader)
    return OrderTexts(*count_orders(lines), unsure_groups(lines))


@lru_cache(maxsize=1)
def _keeper(_: Ledger) -> ClassifierKeeper:
    return ClassifierKeeper()
