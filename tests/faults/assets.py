"""All that a ledger knows of a feed's assets, in a form that two runs must agree on."""

from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from tests.faults.verifier import rows

_FEED_CASES = "case_id LIKE 'feed-%' AND case_id NOT LIKE '%-missed'"
_QUERIES = {
    "clocks": "SELECT asset, last_look, judged_at FROM assets",
    "states": "SELECT * FROM asset_states",
    "looks": "SELECT * FROM looks",
    "troubles": "SELECT * FROM troubles",
    "orders": "SELECT * FROM orders",
    "diagnoses": " UNION ALL ".join(
        f"SELECT case_id, revision, diagnosis FROM {table} WHERE {_FEED_CASES}"
        for table in ("cases", "revisions")
    ),
    "findings": "SELECT case_id, revision, faults, excess FROM confirmations WHERE case_id LIKE 'feed-%'",
}


def state_of(database_url):
    return {name: set(rows(database_url, query)) for name, query in _QUERIES.items()}


def differences(state, undisturbed):
    """By table: how many rows are in one and not in the other, and the first of each side."""
    return {
        name: (
            len(found ^ due),
            min(found - due, key=repr, default=None),
            min(due - found, key=repr, default=None),
        )
        for name in _QUERIES
        if (found := state[name]) != (due := undisturbed[name])
    }


def fed_directly(database_url, sent):
    """The state of a ledger that has its model, once one process has been handed the whole feed."""
    now = [2e9]
    settings = ServiceSettings(database_url=database_url, audit_rate=0, repeat_days=0)
    with Service.open(settings, lambda: now[0]) as service:
        service.feed.orders(sent.feed["orders"])
        service.feed.signals(sent.feed["signals"])
        now[0] += 3600
        list(service.feed.wake())
    return state_of(database_url)
