"""The demo's play of raw feeds: the fleet's past is imported, and its last days are sent to the server."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from math import inf
from typing import NamedTuple

import msgspec

from fleetdx.demo.client import Client, awaited
from fleetdx.demo.server import DemoServer
from fleetdx.demo.trailers import live_days, live_from
from fleetdx.domain.messages import Diagnosis
from fleetdx.domain.progress import Progress
from fleetdx.feeds.exports import ExportLoader, FleetReading
from fleetdx.formats.fleet.reading import open_fleet
from fleetdx.ledger import Ledger, diagnoses
from fleetdx.ledger.feed import assets
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.raw_fleet import RawFleet, RawMessage


class PlayedDay(NamedTuple):
    """`share`, `signals` and `orders` count all that has been sent. `diagnoses` are the new ones."""

    date: str
    share: float
    signals: int
    orders: int
    diagnoses: list[Diagnosis]


def import_past(fleet: RawFleet, server: DemoServer, progress: Progress) -> FleetReading:
    """As `fleetdx import --until` does, from the fleet's exports, and with none of the user's settings."""
    settings = ServiceSettings.model_construct(database_url=server.database_url)
    with open_fleet(fleet.write(server.folder), None) as export, Service.open(settings) as service:
        loader = ExportLoader(export, service.ledger, service.feed)
        loader.load(-inf, live_from(fleet), progress, verdicts=False)
        return loader.reading()


def play_days(fleet: RawFleet, client: Client, ledger: Ledger, rate: float | None) -> Iterator[PlayedDay]:
    """`rate` is in signals a second. The last day is yielded once the server has made its last looks."""
    days, times = live_days(fleet), [signal["time"] for signal in fleet.signals]
    signal_count, order_ids, seen, due = 0, set[str](), 0, time.monotonic()
    for number, day in enumerate(days, start=1):
        start, end = fleet.when(day), fleet.when(day + 1)
        signals = fleet.signals[bisect_left(times, start) : bisect_left(times, end)]
        orders = list(orders_within(fleet, start, end))
        client.feed(signals, orders)
        signal_count += len(signals)
        order_ids.update(order["order_id"] for order in orders)
        if day == days[-1]:
            awaited(lambda: _has_no_look_pending(ledger) or None)
        with ledger.read() as db:
            new = [
                msgspec.json.decode(one, type=Diagnosis) for one in islice(diagnoses.every(db), seen, None)
            ]
        seen += len(new)
        yield PlayedDay(start[:10], number / len(days), signal_count, len(order_ids), new)
        due += len(signals) / rate if rate else 0
        time.sleep(max(0, due - time.monotonic()))


def orders_within(fleet: RawFleet, start: str, end: str) -> Iterator[RawMessage]:
    """The orders that opened or closed in this time. One that is still open does not say what was wrong."""
    for order in fleet.orders:
        if start <= order["closed"] < end:
            yield order
        elif start <= order["opened"] < end:
            yield order | {"closed": None, "faults": None, "text": None}


def _has_no_look_pending(ledger: Ledger) -> bool:
    with ledger.read() as db:
        return not assets.to_wake(db, inf, "", 1)
