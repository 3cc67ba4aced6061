"""Adding, renaming and merging faults."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.accounting.confirmations import confirm_again
from fleetdx.accounting.job_runner import JobRunner, StepHandler, finding, for_cases
from fleetdx.accounting.transaction import Transaction, Transactions
from fleetdx.domain.costs import Costs, Prices
from fleetdx.domain.errors import ConflictError, InputError, NotFoundError
from fleetdx.domain.names import found_faults, key, means_not_known
from fleetdx.ledger import Ledger, faults, jobs, outcomes
from fleetdx.ledger.faults import FaultNames


class KnownFault(Struct):
    """`found` counts the confirmed cases that had it, imported ones included."""

    name: str
    found: int
    prices: Prices


class FaultMerger(Struct):
    """Two faults, and the one that merging them would make."""

    old: KnownFault
    into: KnownFault
    merged: KnownFault


class FaultRegister:
    """A fault keeps its cases, its prices and its place in the models under every name that it has had."""

    def __init__(self, transactions: Transactions, runner: JobRunner) -> None:
        """`runner` does the jobs that follow a change of name."""
        self._transactions, self._runner = transactions, runner

    def every(self) -> FaultNames:
        """Today's name for each spelling that the ledger or the model in service knows."""
        with self._transactions.ledger.read() as db:
            return self._every(db)

    def names(self) -> list[str]:
        return _in_use(self.every())

    def listed(self, costs: Costs) -> list[KnownFault]:
        with self._transactions.ledger.read() as db:
            return list(_described(db, self._every(db), costs).values())

    def add(self, name: str) -> str:
        """Returns the name in use, which differs if the fault was known under another spelling."""

        def add(transaction: Transaction) -> str:
            names = self._every(transaction.db)
            in_use = names(_one_fault(names, name))
            return faults.register(transaction.db, [in_use])(in_use)

        return self._transactions.run(add)

    def rename(self, old: str, new: str) -> str:
        """`ConflictError` if `new` is another fault: merging cannot be undone, so it must be asked for."""

        def pair(names: FaultNames) -> tuple[str, str]:
            source, target = _known(names, old), _one_fault(names, new)
            if key(target) in names.by_key and (taken := names(target)) != source:
                raise ConflictError(f"there is already a fault {taken!r}; merge {source!r} into it instead")
            return source, target

        return self._join(pair)

    def merger(self, old: str, into: str, costs: Costs) -> FaultMerger:
        """What `merge` would do."""
        with self._transactions.ledger.read() as db:
            names = self._every(db)
            old, into = _known(names, old), _known(names, into)
            if old == into:
                raise InputError(f"{old!r} cannot be merged into itself; choose two faults")
            before, after = _described(db, names, costs), _described(db, names.joined(old, into), costs)
        return FaultMerger(before[old], before[into], after[into])

    def merge(self, old: str, into: str) -> str:
        """Make two faults one. A verdict that named one where the other was found stops being a mistake."""
        return self._join(lambda names: (_known(names, old), _known(names, into)))

    def _every(self, db: Connection) -> FaultNames:
        return faults.every(db).including(self._transactions.model_faults())

    def _join(self, pair: Callable[[FaultNames], tuple[str, str]]) -> str:
        def join(transaction: Transaction) -> str:
            db = transaction.db
            faults.take(db)
            old, new = pair(self._every(db))
            faults.store(db, faults.every(db).joined(old, new))
            jobs.submit(db, "repricing", [finding(old, new)])  # either may have a new price
            jobs.submit(db, "rejoining", [finding()])
            transaction.books.history_changed()
            return new

        name = self._transactions.run(join)
        self._runner.finish()
        return name


def repricing_handler(ledger: Ledger) -> StepHandler:
    """Brings the confirmed cases of renamed or merged faults to their new name and prices."""

    def mentioning(names: list[str]) -> list[str]:
        with ledger.read() as db:
            return outcomes.mentioning(db, names)

    return for_cases(mentioning, confirm_again)


def _in_use(names: FaultNames) -> list[str]:
    return [name for name in names.of(names.by_key.values()) if not means_not_known(name)]


def _described(db: Connection, names: FaultNames, costs: Costs) -> dict[str, KnownFault]:
    found, priced = Counter[str](), names.priced(costs)
    for outcome, cases in outcomes.found_counts(db).items():
        found.update(dict.fromkeys(names.of(outcome), cases))
    return {name: KnownFault(name, found[name], priced.prices(name)) for name in _in_use(names)}


def _known(names: FaultNames, spelling: str) -> str:
    if (name := names(spelling)) not in _in_use(names):
        raise NotFoundError(f"there is no fault {spelling!r}")
    return name


def _one_fault(names: FaultNames, name: str) -> str:
    found = found_faults([name]) or ()
    if len(found) != 1 or len(names.of(found)) != 1:
        raise InputError(
            f"{name!r} cannot be a fault's name, as it means `ok`, not known yet, or several faults"
        )
    return found[0]
