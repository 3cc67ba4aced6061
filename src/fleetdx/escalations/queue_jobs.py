"""Jobs that go through the whole queue: telling a new deliverer of it, and following a fault's new name."""

from collections.abc import Callable
from functools import partial

import msgspec
from msgspec.structs import replace

from fleetdx.accounting.job_runner import StepHandler, StepWork, for_cases
from fleetdx.accounting.transaction import Transaction
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.escalations.briefs import Briefer
from fleetdx.escalations.dispatch import Dispatcher
from fleetdx.escalations.troubles import trouble_of
from fleetdx.ledger import Ledger, cases, escalations, faults
from fleetdx.ledger.cases import Entry
from fleetdx.ledger.outbox import Announcement


def announcement_handler(
    ledger: Ledger, dispatcher: Dispatcher, diagnoser: Callable[[], Diagnoser | None]
) -> StepHandler:
    """Leaves a message for each escalation that was in the queue before a channel had a deliverer."""

    def prepare(task: bytes) -> StepWork:
        channel, case_ids = msgspec.json.decode(task, type=Announcement)
        with ledger.read() as db:
            rows = [row for row in escalations.of_cases(db, case_ids) if row.open and not row.joined]
            latest = cases.latest(db, [row.case_id for row in rows])
        briefs = Briefer(diagnoser()).messages(
            [(row, Entry.of(latest[row.case_id])) for row in rows if latest[row.case_id].diagnosis]
        )

        def post(transaction: Transaction) -> None:
            db = transaction.db
            still_open = {row.case_id for row in escalations.lock(db, latest) if row.open}
            if channel in dispatcher.outbox.channels(db):
                dispatcher.post_briefs(db, channel, [brief for brief in briefs if brief[0] in still_open])

        return post

    return prepare


def rejoining_handler(ledger: Ledger) -> StepHandler:
    """Gives escalations the troubles that new cases will have, after a fault was renamed or merged."""
    return for_cases(partial(_joinable, ledger), _rename_troubles)


def _joinable(ledger: Ledger, _: list[str]) -> list[str]:
    with ledger.read() as db:
        return escalations.open_or_set_aside(db)


def _rename_troubles(transaction: Transaction, case_ids: list[str]) -> None:
    db = transaction.db
    latest, names = cases.lock(db, case_ids), faults.every(db)
    rows = [
        replace(row, trouble=trouble)
        for row in escalations.lock(db, case_ids)
        if (trouble := trouble_of(Entry.of(latest[row.case_id]), names)) != row.trouble
    ]
    leads = escalations.hold_leads(db, [row.trouble or "" for row in rows if row.leads])
    for at, row in enumerate(rows):
        # Of two leads that now have one trouble, each keeps its followers, and new cases join the first.
        if row.leads and leads.setdefault(row.trouble or "", row.case_id) == row.case_id:
            rows[at] = replace(row, leads=row.trouble)
    escalations.store(db, [], rows)
