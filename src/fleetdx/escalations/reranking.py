"""After a change of prices, the open escalations are ranked by the new ones."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from fleetdx.accounting.transaction import Transaction, Transactions
from fleetdx.escalations.desk import Priorities
from fleetdx.ledger import cases, escalations
from fleetdx.ledger.cases import Entry

_PAGE = 200


def rerank(transactions: Transactions, priorities: Priorities, prices_id: int) -> Iterator[None]:
    """A page at a time, those whose cases were diagnosed under other prices than `prices_id`."""
    with transactions.ledger.read() as db:
        case_ids = escalations.priced_otherwise(db, prices_id)
    for start in range(0, len(case_ids), _PAGE):
        yield transactions.run(partial(_rerank, priorities, case_ids[start : start + _PAGE]))


def _rerank(priorities: Priorities, case_ids: Sequence[str], transaction: Transaction) -> None:
    latest = cases.lock(transaction.db, case_ids)
    changed = [
        replace(row, rank=rank)
        for row in escalations.lock(transaction.db, case_ids)
        if row.open and (rank := -priorities.stake(Entry.of(latest[row.case_id]), row.reason)) != row.rank
    ]
    escalations.store(transaction.db, [], changed)
