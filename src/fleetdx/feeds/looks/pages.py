"""Which of an asset's looks share a row of the ledger.

Its latest few have a page of their own, so that most looks rewrite only a small row. When that is full, they
are settled: they join the page before it, if that has room.
"""

from fleetdx.feeds.looks.log import LookLog
from fleetdx.ledger.feed.looks import LookPage

PAGE_LOOKS, LATEST_LOOKS = 64, 16


def settled(looks: int) -> int:
    """Of so many.

    >>> settled(1), settled(16), settled(17), settled(70)
    (0, 0, 16, 64)
    """
    return (looks - 1) // LATEST_LOOKS * LATEST_LOOKS


def latest_page(asset: str, log: LookLog, total: int) -> LookPage:
    """`log` has the last of the asset's `total` looks."""
    first = settled(total)
    return LookPage(asset, -(-first // PAGE_LOOKS), log.times.item(-1), log.dump(first - total))


def changed_pages(asset: str, log: LookLog, total: int, intact: int) -> list[LookPage]:
    """All that hold any look but the first `intact`."""
    unread, last, pages = total - len(log), settled(total), []
    for page in range(intact // PAGE_LOOKS, -(-last // PAGE_LOOKS)) if last > intact else ():
        start, end = max(page * PAGE_LOOKS - unread, 0), min((page + 1) * PAGE_LOOKS, last) - unread
        pages.append(LookPage(asset, page, log.times.item(end - 1), log.dump(start, end)))
    return [*pages, latest_page(asset, log, total)]
