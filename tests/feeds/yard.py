"""A service that is sent signals and orders as plain dicts."""

import json

from fleetdx.feeds.report import feed_report
from fleetdx.ledger import diagnoses
from fleetdx.ledger.schema import feeds
from fleetdx.simulation.raw_fleet import when
from tests.workshop import messages

# Either code alone could be one of two faults.
TABLE = """!,,P0087,P0300,oil_kpa <= 140
fuel_pump,1,1,1,0
filter,1,1,0,0
regulator,1,1,0,0
plugs,1,0,1,0
coil,1,0,1,0
oil_pump,1,0,0,1
ok,4,0,0,0
"""


def signal(day, asset="T-7", **fields):
    return {"asset": asset, "time": when(day), **fields}


def oil(day, kpa, asset="T-7"):
    return signal(day, asset, readings={"oil_kpa": kpa})


def order(order_id, opened, closed, faults, asset="T-7", **fields):
    times = {"opened": when(opened), "closed": closed and when(closed)}
    return {"order_id": order_id, "asset": asset, **times, "faults": faults, **fields}


class Yard:
    def __init__(self, workshops, workshop):
        self.workshops, self.workshop = workshops, workshop
        self.service, self.feed = workshop.service, workshop.service.feed

    def signals(self, *sent):
        return _answers(self.feed.signals(messages(*sent)))

    def orders(self, *sent):
        return _answers(self.feed.orders(messages(*sent)))

    def wait(self, seconds=16):
        self.workshops.now += seconds
        list(self.feed.wake())
        return self

    def diagnoses(self):
        with self.service.ledger.read() as db:
            return list(map(json.loads, diagnoses.every(db)))

    def verdicts(self):
        return [(d["revision"], d["verdict"], *d["faults"]) for d in self.diagnoses()]

    def report(self):
        with self.service.ledger.read() as db:
            return feed_report(db, self.service.costs).figures()

    def rows(self, table):
        with self.service.ledger.read() as db:
            return sorted(map(tuple, db.execute(table.select())))

    def assets_state(self):
        return [self.rows(table) for table in (feeds.asset_states, feeds.looks, feeds.troubles)]


def in_any_order(diagnosed):
    """Without what a ledger's own salt decides."""
    return sorted(({**d, "audit": None} for d in diagnosed), key=lambda d: (d["case_id"], d["revision"]))


def _answers(results):
    return [json.loads(result.json) if result.json else {"error": result.error} for result in results]
