"""How every asset stands, read for the whole fleet at once."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, case, exists, func, select, text

from fleetdx.domain.signals import Order
from fleetdx.ledger.cases import is_published
from fleetdx.ledger.schema.cases import QUEUED, cases, escalations
from fleetdx.ledger.schema.feeds import UNFORESEEN, assets, orders, troubles
from fleetdx.ledger.schema.money import confirmations
from fleetdx.ledger.sql.bulk import among

LEAST_CHANCE = 0.01  # of a fault, for it to count toward an asset's risk

load_chances = msgspec.msgpack.Decoder(dict[str, float]).decode
_pack = msgspec.msgpack.Encoder().encode
_ORDERS = msgspec.json.Decoder(Order)
# As an expression, it makes SQLite probe an index once for each asset, rather than scan years of rows.
_EACH_ASSET = assets.c.asset + ""


class LastLook(NamedTuple):
    asset: str
    name: str
    last_look: float | None
    chances: bytes | None


def dump_chances(faults: Sequence[str], chances: Sequence[float]) -> bytes | None:
    """`chances` may go on past the faults, as a model's do with `ok`."""
    likely = {f: round(p, 4) for f, p in zip(faults, chances, strict=False) if p >= LEAST_CHANCE}
    return _pack(likely) if likely else None


def every(db: Connection) -> dict[str, LastLook]:
    rows = db.execute(select(*assets.c[LastLook._fields])).all()
    return {row[0]: LastLook._make(row) for row in rows}


def count_heard(db: Connection, cutoff: float) -> tuple[int, int]:
    """How many assets were last looked at from `cutoff` on, and how many before it."""
    last = assets.c.last_look
    counts = select(func.count().filter(last >= cutoff), func.count().filter(last < cutoff))
    since, before = db.execute(counts).one()
    return since, before


def open_troubles(db: Connection, horizon: float) -> list[tuple[str, str, bool]]:
    """The asset, the case, and whether it is an audit, of each unconfirmed verdict that still shows.

    An `ok` is left out unless it is audited.
    """
    audit = func.coalesce(cases.c.audit_rate, 0) > 0
    query = (
        select(assets.c.asset, troubles.c.case_id, audit)
        .join(troubles, troubles.c.asset == _EACH_ASSET)
        .join(cases, cases.c.case_id == troubles.c.case_id)
        .where(
            troubles.c.last_sign >= assets.c.last_look - horizon,
            (troubles.c.named != b"{}") | audit,
            ~exists().where(confirmations.c.case_id == troubles.c.case_id),
        )
    )
    return sorted((asset, case_id, bool(audited)) for asset, case_id, audited in db.execute(query))


def queued(db: Connection) -> list[tuple[str, float, bool]]:
    """For each asset's name in the queue: its highest stake, and whether an audit is among its cases."""
    name, audit = escalations.c.asset, func.max(case((escalations.c.reason == "audit", 1), else_=0))
    query = select(name, func.min(escalations.c.rank), audit).where(text(QUEUED), name.is_not(None))
    return [(asset, -rank, bool(audited)) for asset, rank, audited in db.execute(query.group_by(name))]


def queued_cases(db: Connection, names: Collection[str]) -> list[tuple[str, str]]:
    """The name and the case of these assets' escalations, the oldest first."""
    query = select(*escalations.c["asset", "case_id"]).where(text(QUEUED), among(escalations.c.asset, names))
    return [(name, case_id) for name, case_id in db.execute(query.order_by(escalations.c.opened_at))]


def in_workshop(db: Connection, horizon: float) -> set[str]:
    """The assets that have had an unplanned order open since their last verdict."""
    lately = orders.c.opened.between(assets.c.judged_at - horizon, assets.c.last_look + horizon)
    query = select(*assets.c["asset", "judged_at"], *orders.c["joining", "content"]).join(
        orders, (orders.c.asset == _EACH_ASSET) & lately
    )
    found = set()
    for asset, judged_at, joining, content in db.execute(query):
        order = _ORDERS.decode(content)
        repairing = order.closed is None or (order.closed >= judged_at and joining != "no_outcome")
        if repairing and not (order.planned or order.withdrawn):
            found.add(asset)
    return found


def count_unforeseen(db: Connection) -> int:
    return db.scalar(select(func.count()).select_from(orders).where(text(UNFORESEEN))) or 0


def unforeseen(db: Connection, start: int, limit: int) -> list[str]:
    """The ids of the orders for repairs that nothing foresaw, the latest first."""
    query = select(orders.c.order_id).where(text(UNFORESEEN))
    latest_first = query.order_by(orders.c.opened.desc(), orders.c.order_id.desc())
    return list(db.scalars(latest_first.offset(start).limit(limit)))


def stand_ins(db: Connection, case_ids: Collection[str]) -> set[str]:
    """Those of these cases that only stand for a repair that nothing foresaw."""
    unsaid = cases.c.diagnosis.is_not(None) & ~is_published(cases)
    return set(db.scalars(select(cases.c.case_id).where(among(cases.c.case_id, case_ids), unsaid)))


def joinings_since(db: Connection, start: float) -> dict[str, int]:
    """How many of the orders opened from `start` on are joined in each way."""
    query = select(orders.c.joining, func.count()).where(orders.c.opened >= start)
    return dict(db.execute(query.group_by(orders.c.joining)).all())


def count_unmapped(db: Connection) -> int:
    """Closed, unplanned orders that have a text, and of which nobody can tell what was found."""
    unsaid = orders.c.faults.is_(None) & orders.c.joining.not_in(["new", "no_outcome"])
    return sum(bool(_ORDERS.decode(one).text) for one in db.scalars(select(orders.c.content).where(unsaid)))
