"""A fault is all the names that it has had, in any spelling.

Messages, prices and models keep the names of their day. Whatever compares or prices faults reads them
through `FaultNames`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace
from sqlalchemy import Connection, delete, func, select

from fleetdx.domain.costs import Costs, FaultCosts
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import Faults, found_faults, key, split_known
from fleetdx.ledger.schema.fault_names import faults
from fleetdx.ledger.sql import bulk

_LOCK = int.from_bytes(b"faults")
_EVERY = select(faults)
_HOLD = select(func.pg_advisory_xact_lock_shared(_LOCK))


@dataclass(frozen=True)
class FaultNames:
    """The name in use for each key, and the `precedence` of the keys that a rename or a merge has touched.

    >>> names = FaultNames({"turbo": "turbo"}).joined("turbo", "Turbocharger")
    >>> names.of(["TURBO", "turbocharger", "injector"])
    ('injector', 'Turbocharger')
    """

    by_key: dict[str, str]
    precedence: dict[str, int] = field(default_factory=dict)
    _found: dict[Faults, Faults] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __call__(self, spelling: str) -> str:
        return self.by_key.get(key(spelling), spelling)

    def of(self, spellings: Iterable[str]) -> Faults:
        """The faults that these names stand for, each once. A name may list several, or mean `ok`."""
        if (found := self._found.get(spellings := tuple(spellings))) is None:
            listed = (fault for spelling in spellings for fault in self._listed(self(spelling)))
            meant = {key(name): name for name in map(self, listed)}
            found = self._found[spellings] = tuple(meant[each] for each in sorted(meant))
        return found

    def including(self, spellings: Sequence[str]) -> "FaultNames":
        """With the first spelling of each fault that is new as its name."""
        return FaultNames({key(name): name for name in reversed(spellings)} | self.by_key, self.precedence)

    def priced(self, costs: Costs) -> Costs:
        """`costs` in which all the names of a fault have the prices of the latest that has any."""
        given = {key(fault): prices for fault, prices in costs.faults.items()}
        shared: dict[str, FaultCosts] = {}
        for keys in self._renamed.values():
            if priced := [each for each in keys if each in given]:
                shared |= dict.fromkeys(keys, given[priced[0]])
        if shared.items() <= given.items():
            return costs
        kept = {fault: prices for fault, prices in costs.faults.items() if key(fault) not in shared}
        return replace(costs, faults=kept | shared)

    def joined(self, old: str, new: str) -> "FaultNames":
        """With `new` as the name of the fault `old` too. The names that `new` has had come before those."""
        by_key = self.including([old, new]).by_key
        earlier = [each for each, name in by_key.items() if key(name) == key(old)]
        later = [each for each, name in by_key.items() if key(name) == key(new) and each not in earlier]
        precedence = self.precedence | {each: self.precedence.get(each, 1) for each in earlier}
        top = max(precedence[each] for each in earlier)
        precedence |= {each: top + self.precedence.get(each, 1) for each in later or [key(new)]}
        return FaultNames(by_key | dict.fromkeys([*earlier, *later], new), precedence)

    def _listed(self, name: str) -> Faults:
        found = stored_faults([name])
        return (name,) if found is None else split_known(found, self.by_key)

    @cached_property
    def _renamed(self) -> dict[str, list[str]]:
        """The keys of each fault that was renamed or merged, the latest first."""
        keys: dict[str, list[str]] = {}
        for each in sorted(self.precedence, key=lambda each: (-self.precedence[each], each)):
            keys.setdefault(self.by_key[each], []).append(each)
        return keys


def stored_faults(spellings: Sequence[str]) -> Faults | None:
    """As `found_faults`, but what the ledger has once accepted is never refused.

    >>> stored_faults(["No fault found"]), stored_faults(["TBD"]), stored_faults(["valve;+cooler"])
    ((), None, ('valve;+cooler',))
    """
    try:
        return found_faults(spellings)
    except InputError:
        return tuple(spellings)


def every(db: Connection) -> FaultNames:
    rows = db.execute(_EVERY).all()
    return FaultNames({k: name for k, name, _ in rows}, {k: order for k, _, order in rows if order})


def register(db: Connection, spellings: Sequence[str], of_the_model: Iterable[str] = ()) -> FaultNames:
    """Every name, these included. A new fault is spelled as the model has it, or else as it first came."""
    stored = every(db)
    names = stored.including([*of_the_model, *spellings])
    bulk.insert(db, faults, [(key(n), n, 0) for n in names.of(spellings) if key(n) not in stored.by_key])
    return names


def store(db: Connection, names: FaultNames) -> None:
    """Replace every name. Call `take` before reading those that `names` were made from."""
    db.execute(delete(faults))
    bulk.insert(db, faults, [(k, name, names.precedence.get(k, 0)) for k, name in names.by_key.items()])


def hold(db: Connection) -> None:
    """No fault is renamed or merged until this transaction ends. Call it before any other lock is taken."""
    if db.dialect.name == "postgresql":  # SQLite has one writer at a time
        db.execute(_HOLD)


def take(db: Connection) -> None:
    """Wait for the transactions that `hold` the names, and keep out new ones until this one ends."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SET LOCAL lock_timeout = '10s'")  # workers queue behind it, so it must give up
        db.execute(select(func.pg_advisory_xact_lock(_LOCK)))
