"""The pages of each asset's looks, and its abridged past."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import itemgetter

from sqlalchemy import Connection, bindparam, delete, exists, select

from fleetdx.ledger.schema.feeds import abridged_pasts, assets, looks
from fleetdx.ledger.sql import arrays, bulk
from fleetdx.ledger.sql.bulk import among

_RECENT = (
    select(*looks.c["asset", "page", "log"])
    .join(assets, assets.c.asset == looks.c.asset)
    .where(
        among(assets.c.asset, bulk.texts("assets")),
        looks.c.last_time >= assets.c.last_look - bindparam("span"),
    )
)
_ABRIDGED = (
    select(*abridged_pasts.c["asset", "past"], looks.c.log)
    .join(looks, (looks.c.asset == abridged_pasts.c.asset) & (looks.c.page == abridged_pasts.c.page))
    .where(among(abridged_pasts.c.asset, bulk.texts("assets")))
)


LookPage = tuple[str, int, float, bytes]
"""A row of `looks`: the asset, the page's number, the time of its last look, and its log."""


def recent(db: Connection, wanted: Collection[str], span: float) -> dict[str, list[bytes]]:
    """The logs of each asset's pages, in order, that reach within `span` of its last look."""
    found = defaultdict(list)
    for asset, _, log in sorted(arrays.fetch(db, _RECENT, wanted, span=span), key=itemgetter(1)):
        found[asset].append(log)
    return found


def between(db: Connection, asset: str, start: float, end: float) -> list[bytes]:
    """The logs of the asset's pages, in order, that hold its looks from `start` to `end`."""
    query = select(looks.c.log).where(looks.c.asset == asset).order_by(looks.c.last_time)
    within = db.scalars(query.where(looks.c.last_time >= start, looks.c.last_time < end)).all()
    return [*within, *db.scalars(query.where(looks.c.last_time >= end).limit(1))]


def any_before(db: Connection, asset: str, time: float) -> bool:
    """Whether a whole page of the asset's looks is from before `time`."""
    return bool(db.scalar(select(exists().where(looks.c.asset == asset, looks.c.last_time < time))))


def store(db: Connection, pages: Sequence[LookPage]) -> None:
    arrays.upsert(db, looks, pages)


def abridged(db: Connection, wanted: Collection[str]) -> Sequence[tuple[str, bytes, bytes]]:
    """For each of these assets that has an abridged past: that, and the log of the page that follows it."""
    return arrays.fetch(db, _ABRIDGED, wanted)


def store_abridged(db: Connection, rows: Sequence[tuple[str, int, bytes]]) -> None:
    arrays.upsert(db, abridged_pasts, rows)


def forget_abridged(db: Connection, wanted: Collection[str]) -> None:
    """For the locked assets whose orders or earlier looks change."""
    if wanted:
        db.execute(delete(abridged_pasts).where(among(abridged_pasts.c.asset, wanted)))


def prune(db: Connection, wanted: Collection[str], span: float) -> int:
    """Delete the pages that end more than `span` before their asset's last look."""
    last_look = select(assets.c.last_look).where(assets.c.asset == looks.c.asset).scalar_subquery()
    old = delete(looks).where(among(looks.c.asset, wanted), looks.c.last_time < last_look - span)
    return db.execute(old).rowcount
