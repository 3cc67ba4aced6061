"""The name in use for each fault, however it is spelled and whatever it was called before."""

from collections.abc import Iterable

from msgspec.structs import replace
from sqlalchemy import Connection, select, update

from fleetdx.domain.costs import Costs
from fleetdx.domain.names import Faults, key
from fleetdx.ledger.schema.fault_names import faults
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.bulk import among


class FaultNames:
    """
    >>> names = FaultNames({"turbo": "Turbocharger", "turbocharger": "Turbocharger"})
    >>> names.of(["TURBO", "turbocharger", "injector"])
    ('injector', 'Turbocharger')
    """

    def __init__(self, by_key: dict[str, str]) -> None:
        self.by_key = by_key

    def __call__(self, spelling: str) -> str:
        return self.by_key.get(key(spelling), spelling)

    def of(self, spellings: Iterable[str]) -> Faults:
        return tuple(sorted(set(map(self, spellings)), key=key))

    def priced(self, costs: Costs) -> Costs:
        """`costs` in which a renamed fault keeps its prices, unless its new name has its own."""
        priced = set(map(key, costs.faults))
        moved = {
            self(fault): prices for fault, prices in costs.faults.items() if key(self(fault)) not in priced
        }
        return replace(costs, faults=costs.faults | moved) if moved else costs


def every(db: Connection) -> FaultNames:
    return FaultNames({row.key: row.name for row in db.execute(select(faults))})


def register(db: Connection, spellings: Iterable[str]) -> FaultNames:
    """The names for these spellings. The first spelling of a new fault becomes its name."""
    first = {key(spelling): spelling for spelling in reversed(list(dict.fromkeys(spellings)))}
    if not first:
        return FaultNames({})
    known = {row.key: row.name for row in db.execute(select(faults).where(among(faults.c.key, first)))}
    bulk.insert(db, faults, sorted(item for item in first.items() if item[0] not in known))
    return FaultNames(first | known)


def point(db: Connection, old: str, new: str) -> None:
    """Make every spelling that stood for the name `old` stand for `new`."""
    db.execute(update(faults).where(faults.c.name == old).values(name=new))
    bulk.upsert(db, faults, sorted({(key(old), new), (key(new), new)}))
