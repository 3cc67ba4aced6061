"""Which of an asset's looks share a row of the ledger.

Its latest few have a page of their own, so that most looks rewrite only a small row. When that is full, they
are settled: they join the page before it, if that has room.
"""

from fleetdx.feeds.looks.log import LookLog, PackedLog, dump_page
from fleetdx.ledger.feed.looks import LookPage

PAGE_LOOKS, LATEST_LOOKS = 64, 16


def settled(looks: int) -> int:
    """Of so many.

    >>> settled(1), settled(16), settled(17), settled(70)
    (0, 0, 16, 64)
    """
    return (looks - 1) // LATEST_LOOKS * LATEST_LOOKS


def latest_page(asset: str, total: int, time: float, looks: PackedLog) -> LookPage:
    """Of an asset that has had `total` looks, the last of them at `time`."""
    return asset, -(-settled(total) // PAGE_LOOKS), time, dump_page(looks)


def changed_pages(asset: str, log: LookLog, total: int, intact: int) -> list[LookPage]:
    """All that hold any look but the first `intact`. `log` has the last of the asset's `total` looks."""
    unread, last, pages = total - len(log), settled(total), []
    for page in range(intact // PAGE_LOOKS, -(-last // PAGE_LOOKS)) if last > intact else ():
        part = log.part(max(page * PAGE_LOOKS - unread, 0), min((page + 1) * PAGE_LOOKS, last) - unread)
        pages.append((asset, page, part.times.item(-1), dump_page(part.packed())))
    latest = log.part(last - unread, len(log))
    return [*pages, latest_page(asset, total, latest.times.item(-1), latest.packed())]
