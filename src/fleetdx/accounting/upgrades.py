"""The part of an upgrade that needs today's rules for names and prices, and so today's tables.

The migration leaves it as a job, which is one transaction. No stored message, price or model is changed.
"""

import time
from collections import Counter
from functools import partial

from sqlalchemy import Connection, select

from fleetdx.accounting.books import Books
from fleetdx.accounting.confirmations import confirm_again
from fleetdx.accounting.job_runner import JobRunner
from fleetdx.accounting.recount import recount
from fleetdx.accounting.transaction import Transaction, Transactions
from fleetdx.accounting.wrong_times import mend_wrong_times
from fleetdx.domain.names import key
from fleetdx.ledger import Ledger, faults, outcomes
from fleetdx.ledger.faults import FaultNames, stored_faults
from fleetdx.ledger.outcomes import split
from fleetdx.ledger.schema.money import confirmations

_NAMES_TOGETHER = "0006"  # before this schema, only letter case and spacing made two spellings one name
_CLOCKS_DOUBTED = "0010"  # before this schema, any time in a message was believed


def finish_upgrade(ledger: Ledger) -> None:
    """Call this before reading or writing any name of a fault, or any total."""
    JobRunner(
        Transactions(ledger, time.time), {"upgrade": lambda task: partial(_upgrade, task.decode())}
    ).finish()


def _upgrade(since: str, within: Transaction) -> None:
    """`since` is the schema that the ledger had."""
    db, moved = within.db, False
    if since < _CLOCKS_DOUBTED:
        transaction = Transaction(db, Books(db), within.now)
        moved = mend_wrong_times(transaction)
        transaction.books.write()
    if since < _NAMES_TOGETHER:
        transaction, names = Transaction(db, Books(db), within.now), _brought_together(db)
        faults.store(db, names)
        confirm_again(transaction, _outdated(transaction, names))
        transaction.books.write()
    if moved or since < _NAMES_TOGETHER:
        recount(db)


def _brought_together(db: Connection) -> FaultNames:
    """Of names that are now one, a name that someone chose is kept, or else the one found most often."""
    stored, found = faults.every(db).by_key, Counter[str]()
    for outcome, cases in outcomes.found_counts(db).items():
        found.update(dict.fromkeys(outcome, cases))
    spellings = Counter(stored.values())
    names = FaultNames({}).including(sorted(spellings, key=lambda n: (spellings[n] == 1, -found[n], n)))
    for former, name in sorted(stored.items()):
        if key(names(former)) != key(names(name)):
            names = names.joined(names(former), names(name))
    return names


def _outdated(transaction: Transaction, names: FaultNames) -> list[str]:
    """The cases whose confirmation would now have other faults or another cost."""
    db, columns = transaction.db, confirmations.c["faults", "named", "verdict", "prices", "excess"]
    outdated = set()
    for kind in db.execute(select(*columns).distinct()).all():
        real, named = split(kind.faults), split(kind.named)
        stands = stored_faults(real) is not None and (names.of(real), names.of(named)) == (real, named)
        if stands and kind.verdict:
            costs = transaction.books.costs(kind.prices)
            stands = (
                names.priced(costs) is costs and costs.bill(kind.verdict, named, real).excess == kind.excess
            )
        if not stands:
            outdated.add(tuple(kind))
    rows = db.execute(select(confirmations.c.case_id, *columns)) if outdated else ()
    return [row.case_id for row in rows if row[1:] in outdated]
