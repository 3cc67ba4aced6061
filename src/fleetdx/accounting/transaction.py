"""The one way to change cases, outcomes or escalations: in a transaction that also keeps the totals."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Connection

from fleetdx.accounting.books import Books
from fleetdx.ledger import Ledger, faults

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Transaction:
    """Locks are taken in one order: fault names, cases, confirmations, escalations, repairs, totals."""

    db: Connection
    books: Books
    now: float
    model_faults: Sequence[str] = ()  # those of the model in service, which the ledger may not have met


@dataclass(frozen=True)
class Transactions:
    ledger: Ledger
    clock: Callable[[], float]
    model_faults: Callable[[], Sequence[str]] = tuple

    @contextmanager
    def open(self, now: float | None = None) -> Iterator[Transaction]:
        """Commits when the block ends. `RaceError` if another transaction got there first."""
        with self.ledger.write() as db:
            faults.hold(db)
            transaction = Transaction(
                db, Books(db), self.clock() if now is None else now, self.model_faults()
            )
            yield transaction
            transaction.books.write()

    def run(self, work: Callable[[Transaction], _Result]) -> _Result:
        """Do `work` in one transaction, and again if it loses a race."""

        def attempt() -> _Result:
            with self.open() as transaction:
                return work(transaction)

        return self.ledger.retrying(attempt)
