"""A body of signals may be a vendor's reply as it came."""

import asyncio
import re

import msgspec
from fastapi import HTTPException

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.feeds.vendor_replies import signals_of
from fleetdx.formats.vendors.replies import pages, replies_in, vendor_of
from fleetdx.ledger import Ledger
from fleetdx.web.bodies import DOCUMENT_BYTES, MalformedBodyError, messages_in, within

_OPENING_BYTES = 4096
_ASSET_KEY = re.compile(rb'"asset"\s*:')
_VENDORS_KEY = re.compile(rb'"(data|pagination|requestId|result|jsonrpc|device|deviceType|source)"\s*:')


async def signals_in(ledger: Ledger, body: bytes) -> list[bytes]:
    """As `messages_in`, which also gets whatever turns out to be no vendor's reply."""
    if _ASSET_KEY.search(body, 0, _OPENING_BYTES) or not _VENDORS_KEY.search(body, 0, _OPENING_BYTES):
        return messages_in(body)
    if len(body) - sum(map(body.count, b" \t\r\n")) > DOCUMENT_BYTES:
        raise HTTPException(413, f"the limit is {DOCUMENT_BYTES:,} bytes for a reply; ask for smaller pages")
    try:
        replies = pages(replies_in(body))
    except InputError:
        return messages_in(body)
    if not (vendor := next(filter(None, map(vendor_of, replies)), None)):
        return messages_in(body)
    try:
        signals = await asyncio.to_thread(signals_of, ledger, vendor, replies)
    except InputError as error:
        raise MalformedBodyError(f"{error}; nothing was stored", 1) from None
    within(len(signals), limits.LINES_PER_REQUEST, "signals")
    return list(map(msgspec.json.encode, signals))
