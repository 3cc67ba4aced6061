"""Troubles: the run of looks that each of a feed's cases stands for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace
from sqlalchemy import Connection, bindparam, delete, select

from fleetdx.domain.names import Faults
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.outcomes import split
from fleetdx.ledger.schema.feeds import assets, orders, troubles
from fleetdx.ledger.schema.money import confirmations
from fleetdx.ledger.sql import arrays, bulk
from fleetdx.ledger.sql.bulk import among

_RECENT = select(troubles).where(
    among(troubles.c.asset, bulk.texts("assets")), troubles.c.last_sign >= bindparam("since")
)
_NAMED = msgspec.json.Decoder(dict[str, float])


class Trouble(Struct):
    """A row of `troubles`. `named` says when the repair of each fault was ordered."""

    case_id: str
    asset: str
    started: float
    last_sign: float
    escalated_at: float | None = None
    critical: bool = False
    named: dict[str, float] = {}

    @property
    def acted_on(self) -> bool:
        return self.escalated_at is not None or bool(self.named)

    def renamed(self, names: FaultNames) -> "Trouble":
        """With its faults' names of today. Two that have been merged were ordered when the first was."""
        latest_first = sorted(self.named.items(), key=lambda item: -item[1])
        return replace(self, named={new: time for old, time in latest_first for new in names.of([old])})


def recent(db: Connection, wanted: Collection[str], since: float) -> dict[str, list[Trouble]]:
    """Each asset's troubles, in order, that have shown since then."""
    found = defaultdict(list)
    rows = arrays.fetch(db, _RECENT, wanted, since=since)
    for trouble in sorted(map(_trouble, rows), key=lambda trouble: trouble.started):
        found[trouble.asset].append(trouble)
    return found


def answers(db: Connection) -> list[tuple[str, float, Faults]]:
    """What people found in the cases that no order is joined to: the asset, the verdict's time, and the
    faults.
    """
    joined = select(orders.c.case_id).where(orders.c.case_id.is_not(None), orders.c.faults.is_not(None))
    query = select(troubles.c.asset, *confirmations.c["time", "faults"]).join(
        confirmations, confirmations.c.case_id == troubles.c.case_id
    )
    rows = db.execute(query.where(troubles.c.case_id.not_in(joined)).order_by(troubles.c.case_id))
    return [(asset, time, split(found)) for asset, time, found in rows]


def store(db: Connection, changed: Iterable[Trouble]) -> None:
    rows = [
        (*astuple(trouble)[:-1], msgspec.json.encode(trouble.named, order="sorted")) for trouble in changed
    ]
    bulk.upsert(db, troubles, rows)


def prune(db: Connection, wanted: Collection[str], span: float) -> None:
    """Delete those that came to nothing, and ended more than `span` before their asset's last look."""
    last_look = select(assets.c.last_look).where(assets.c.asset == troubles.c.asset).scalar_subquery()
    idle = troubles.c.escalated_at.is_(None) & (troubles.c.named == b"{}")
    db.execute(
        delete(troubles).where(among(troubles.c.asset, wanted), idle, troubles.c.last_sign < last_look - span)
    )


def _trouble(row: Sequence[Any]) -> Trouble:
    *plain, named = row
    return Trouble(*plain, named=_NAMED.decode(named))  # type: ignore[misc]
