"""Milliseconds for the pages of a feed to be served, with 10,000 assets on SQLite.

Thirty simulated trailers are played through a real service, and their rows are then copied under other names,
so that every asset has looks, cases, orders and a place in the queue in the usual proportions.
"""

import argparse
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import fleetdx
from benchmarks.tables import Table
from fleetdx.feeds.rebuilding import rebuild
from fleetdx.ledger import Ledger
from fleetdx.rebuilds.releases import Releases
from fleetdx.simulation.raw_fleet import RawFleet, when
from tests.feeds.trailers import COSTS, PRICES
from tests.servers import eventually
from tests.web.serving import encoded, serving

FLEET = RawFleet(trailers=30, days=300, days_between_failures=50, late_from=270)
_TABLES = ("assets", "looks", "troubles", "orders", "cases", "confirmations", "escalations")
_NAMES = ("asset", "name", "case_id", "order_id", "leads", "joined")
_RUNS = 9


def play(folder: Path) -> Path:
    file, url = FLEET.write(folder), f"sqlite:///{folder / 'fleet.db'}"
    fleetdx.import_fleet(file, until=when(150), database_url=url)
    with Ledger.open(url) as ledger:
        rebuild(Releases(ledger, COSTS))
    with (folder / "orders.csv").open("a") as orders:  # repairs with no sign before them
        for unit in range(1, FLEET.trailers):
            orders.write(
                f"door/{unit},R-{unit},{when(260 + unit)},{when(260.2 + unit)},door,Hinge broke,repair\n"
            )
    fleetdx.feed(file, costs=PRICES, database_url=url)
    return folder / "fleet.db"


def multiply(ledger: Path, assets: int) -> None:
    """The copies keep only their last few pages of looks, which spares the disk."""
    with closing(sqlite3.connect(ledger)) as db, db:
        db.execute("CREATE TEMP TABLE copies (prefix)")
        db.executemany("INSERT INTO copies VALUES (?)", [(f"{n}-",) for n in range(assets // FLEET.trailers)])
        for table in _TABLES:
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})") if row[1] != "id"]
            values = ", ".join(f"prefix || {name}" if name in _NAMES else name for name in columns)
            recent = "WHERE page > (SELECT max(page) - 3 FROM looks)" * (table == "looks")
            db.execute(
                f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM copies, {table} {recent}"
            )


def measure(ledger: Path) -> None:
    table = Table("Milliseconds, as medians", "page", "wall", "CPU")
    with serving(f"sqlite:///{ledger}") as garage:
        eventually(garage.site.service.feed_figures.collect, seconds=300)  # measured once at the start
        case = encoded(garage.json("/v1/assets/R-1")["items"][0]["case_id"])
        of_fleet = ["/fleet", "/fleet?view=open", "/misdiagnoses", "/misdiagnoses/unforeseen", "/cases?q=r-1"]
        for path in (*of_fleet, "/assets/R-1", "/assets/R-1?days=365", f"/cases/{case}", "/metrics"):
            walls, cpus = [], []
            for _ in range(_RUNS):
                wall, cpu = time.perf_counter(), time.process_time()
                garage.html(path)
                walls.append(time.perf_counter() - wall)
                cpus.append(time.process_time() - cpu)
            table.add(path, 1000 * median(walls), 1000 * median(cpus))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, default=10_000)
    with TemporaryDirectory() as folder:
        multiply(ledger := play(Path(folder)), parser.parse_args().assets)
        measure(ledger)


if __name__ == "__main__":
    main()
