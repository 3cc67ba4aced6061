"""A small simulated fleet, backtested once, and the ledger that its past makes."""

import json
import shutil
from typing import NamedTuple

import fleetdx
from fleetdx.feeds.rebuilding import rebuild
from fleetdx.formats.costs_file import costs_from
from fleetdx.ledger import Ledger
from fleetdx.rebuilds.releases import Releases
from fleetdx.simulation.raw_fleet import RawFleet, when

PRICES = {"diagnose": 100, "repair": 500, "miss": 2000, "currency": "EUR"}
COSTS = costs_from(PRICES, "costs")
FLEET = RawFleet(trailers=12, days=150, samples_a_day=2, days_between_failures=35)
START = when(110)


class Played(NamedTuple):
    file: object
    result: object
    past: object  # a SQLite ledger with the past imported, and its model in service

    @classmethod
    def make(cls, folder):
        file, url = FLEET.write(folder), f"sqlite:///{folder / 'past.db'}"
        fleetdx.import_fleet(file, until=START, database_url=url)
        with Ledger.open(url) as ledger:
            assert rebuild(Releases(ledger, COSTS)).decision == "promoted"
        return cls(file, fleetdx.backtest(file, start=START, periods=1, costs=PRICES), folder / "past.db")

    @property
    def diagnoses(self):
        return list(map(json.loads, self.result.lines))

    def copy_of_past(self, path):
        shutil.copy(self.past, path)
        return f"sqlite:///{path}"


def live_messages():
    """The rest of the feed as its systems would send it: each order when it opens, and when it closes."""
    sent = [(signal["time"], "signals", signal) for signal in FLEET.signals]
    for order in FLEET.orders:
        sent.append((order["opened"], "orders", order | {"closed": None, "faults": None, "text": None}))
        sent.append((order["closed"], "orders", order))
    return sorted((one for one in sent if one[0] >= START), key=lambda one: one[:2])
