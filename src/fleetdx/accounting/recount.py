"""Counting the money totals afresh from the cases, after an upgrade or a change of time zone."""

from fleetdx.ledger import Ledger, totals


def keep_time_zone(ledger: Ledger, name: str | None) -> None:
    """Make this the fleet's time zone. None leaves the ledger's."""
    with ledger.read() as db:
        if name is None or name == totals.time_zone(db):
            return
    ledger.transact(lambda db: totals.set_time_zone(db, name))
