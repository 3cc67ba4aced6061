"""Every call and page that is about a raw feed, with 1,000 assets and with ten times as many.

Thirty simulated trailers are played through a real service for 300 days, and their rows are then copied under
other names, so that every asset has looks, cases, orders and a place in the queue in the usual proportions.
"""

import json
import secrets
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from sqlalchemy import func, select, true

import fleetdx
from benchmarks import ledgers
from benchmarks.route_timing import RouteCall, Values, compare
from fleetdx.feeds.rebuilding import rebuild
from fleetdx.ledger import Ledger, schema
from fleetdx.rebuilds.releases import Releases
from fleetdx.simulation.raw_fleet import RawFleet, when
from tests.feeds.trailers import COSTS, PRICES

FLEET = RawFleet(trailers=30, days=300, days_between_failures=50, late_from=270)
USUAL_ASSETS = 1000
_COPIED = ("assets", "troubles", "orders", "cases", "outcomes", "confirmations", "escalations")
_NAMES = ("asset", "name", "case_id", "order_id", "leads", "joined", "trouble")
_SIGNALS = 1000

_READS = """
    / /fleet /fleet?view=open /misdiagnoses /misdiagnoses/unforeseen /orders /costs /cases?q=r-1
    /assets/{asset} /assets/{asset}?days=365 /cases/{case_id} /metrics
    /v1/fleet /v1/unforeseen /v1/assets/{asset} /v1/orders/texts /v1/report /v1/report/feed
""".split()  # noqa: SIM905
_ORDER = RouteCall(
    "POST /v1/orders", '{"order_id": "{order_id}", "asset": "R-2", "opened": "{opened}", "text": "{text}"}'
)
_MAP = RouteCall("POST /v1/orders/texts", {"texts": ["{text}"], "means": "routine"}, [_ORDER])
CALLS = [
    *(RouteCall(f"GET {path}") for path in _READS),
    RouteCall("POST /v1/signals", "{signal}", note="of one"),
    RouteCall("POST /v1/signals", "{signals}", note=f"of {_SIGNALS:,}"),
    _ORDER,
    RouteCall("GET /orders", before=[_ORDER], note="after an order"),
    _MAP,
    RouteCall("POST /orders", {"text": "{text}", "means": "routine"}, [_ORDER]),
    RouteCall("POST /orders/forget", {"text": "{text}"}, [_ORDER, _MAP]),
]


def fill(url: str) -> None:
    with TemporaryDirectory() as folder:
        file = FLEET.write(Path(folder))
        fleetdx.import_fleet(file, until=when(150), database_url=url)
        with Ledger.open(url) as ledger:
            rebuild(Releases(ledger, COSTS))
        with Path(folder, "orders.csv").open("a") as orders:  # repairs with no sign before them
            for unit in range(1, FLEET.trailers):
                opened, closed = when(260 + unit), when(260.2 + unit)
                orders.write(f"door/{unit},R-{unit},{opened},{closed},door,Hinge broke,repair\n")
        fleetdx.feed(file, costs=PRICES, database_url=url)


def copy(ledger: Ledger, times: int) -> None:
    """The copies keep only their last few pages of looks, which spares the disk."""
    looks = schema.feeds.looks
    recent = looks.c.page > select(func.max(looks.alias().c.page) - 3).scalar_subquery()
    tables = {schema.metadata.tables[name]: true() for name in _COPIED}
    ledgers.copy_rows(ledger, times, tables | {looks: recent}, _NAMES)


SEED = ledgers.Seed("assets", FLEET.trailers, fill, copy)


def values(client: httpx.Client) -> Values:
    """The signals are of assets that are new, so that a ledger that is kept takes them afresh."""
    run, minutes = secrets.token_hex(4), count()

    def signals(number: int) -> str:
        times = [when(FLEET.days + next(minutes) / 1440) for _ in range(0, number, 100)]
        sent = [
            {"asset": f"{run}-{n % 100}", "time": times[n // 100], "readings": {"suction_kpa": 200}}
            for n in range(number)
        ]
        return "\n".join(map(json.dumps, sent))

    return {
        "asset": lambda: "R-1",
        "case_id": lambda: client.get("/v1/assets/R-1").json()["items"][0]["case_id"],
        "signal": lambda: signals(1),
        "signals": lambda: signals(_SIGNALS),
        "order_id": lambda: secrets.token_hex(8),
        "opened": lambda: when(FLEET.days - 1),
        "text": lambda: f"odd noise {secrets.token_hex(4)}",
    }


if __name__ == "__main__":
    compare(__doc__, SEED, USUAL_ASSETS, CALLS, values)
