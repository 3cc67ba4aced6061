"""Adding, renaming and merging fault names."""

from collections.abc import Callable

from sqlalchemy import Connection

from fleetdx.accounting.confirmations import confirm
from fleetdx.accounting.transaction import Transaction, Transactions
from fleetdx.domain.errors import ConflictError, InputError, NotFoundError
from fleetdx.domain.names import clean_faults, key
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.ledger import cases, faults, outcomes

_PAGE = 2000


class FaultRegister:
    """An old name stays valid in outcomes, and stands for the new one. Models take it up when rebuilt."""

    def __init__(self, transactions: Transactions, diagnoser: Callable[[], Diagnoser | None]) -> None:
        self._transactions = transactions
        self._diagnoser = diagnoser

    def names(self) -> list[str]:
        """Every fault that the ledger or the model in service knows."""
        with self._transactions.ledger.read() as db:
            return self._names(db)

    def add(self, name: str) -> str:
        """Returns the name in use, which differs if the fault was known under another spelling."""
        name = _one_fault(name)
        return self._transactions.run(lambda transaction: faults.register(transaction.db, [name])(name))

    def rename(self, old: str, new: str) -> str:
        """`ConflictError` if `new` is another fault: merging cannot be undone, so it must be asked for."""

        def rename(transaction: Transaction) -> str:
            db = transaction.db
            source, target = self._known(db, old), _one_fault(new)
            taken = faults.every(db)(target)
            if key(taken) != key(source) and key(taken) in map(key, self._names(db)):
                raise ConflictError(f"there is already a fault {taken!r}; merge {source!r} into it instead")
            return self._point(transaction, source, target)

        return self._transactions.run(rename)

    def merge(self, old: str, into: str) -> str:
        """Make two faults one. A verdict that named one where the other was found stops being a mistake."""

        def merge(transaction: Transaction) -> str:
            return self._point(
                transaction, self._known(transaction.db, old), self._known(transaction.db, into)
            )

        return self._transactions.run(merge)

    def _names(self, db: Connection) -> list[str]:
        known, diagnoser = faults.every(db), self._diagnoser()
        return list(known.of([*known.by_key.values(), *(diagnoser.model.faults if diagnoser else ())]))

    def _known(self, db: Connection, spelling: str) -> str:
        wanted = key(faults.every(db)(spelling))
        for name in self._names(db):
            if key(name) == wanted:
                return name
        raise NotFoundError(f"there is no fault {spelling!r}")

    def _point(self, transaction: Transaction, old: str, new: str) -> str:
        db = transaction.db
        faults.point(db, old, new)
        affected = sorted(outcomes.mentioning(db, old))
        for start in range(0, len(affected), _PAGE):
            latest = cases.lock(db, affected[start : start + _PAGE])
            confirm(transaction, latest, outcomes.of_cases(db, latest))
        return new


def _one_fault(name: str) -> str:
    cleaned = clean_faults([name])
    if len(cleaned) != 1:
        raise InputError("a fault's name cannot be `ok`, or hold a `+`")
    return cleaned[0]
