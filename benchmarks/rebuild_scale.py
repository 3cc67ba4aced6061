"""CPU time and peak memory of `fleetdx rebuild` as the ledger grows: a first model, and then a challenger."""

import argparse
from datetime import UTC, datetime, timedelta

import numpy as np

from benchmarks.ledgers import DATABASES
from benchmarks.processes import empty_ledger
from benchmarks.tables import Table
from benchmarks.timing import FLEETDX, command
from fleetdx.domain.batch import Batch, History
from fleetdx.pipeline.imports import import_history
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings

READINGS, FAULTS, SYMPTOMS = 100, 10, 4
PAGE = 20_000
START = datetime(2026, 1, 1, tzinfo=UTC)


def history(first: int, count: int) -> History:
    """A case a minute. Each fault shifts a few readings; the rest are noise."""
    random = np.random.default_rng(first)
    outcomes = random.integers(FAULTS + 1, size=count)
    numbers = random.normal(size=(count, READINGS))
    numbers += 2 * (np.arange(READINGS) // SYMPTOMS == outcomes[:, None] - 1)
    rows = range(first, first + count)
    batch = Batch(
        [f"case-{row}" for row in rows],
        [f"reading_{at}" for at in range(READINGS)],
        numbers.round(3),
        times=[START + timedelta(minutes=row) for row in rows],
    )
    return History(batch, [(f"fault_{outcome}",) if outcome else () for outcome in outcomes])


def fill(url: str, first: int, end: int) -> None:
    with Service.open(ServiceSettings(database_url=url, redis_url=None)) as service:
        for start in range(first, end, PAGE):
            import_history(service.recorder, history(start, min(PAGE, end - start)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=list(DATABASES))
    options = parser.parse_args()
    for kind in options.databases:
        title = f"A rebuild on cases of {READINGS} readings, on {DATABASES[kind]}"
        table = Table(title, "confirmed cases", "model".ljust(10), "CPU s", "clock s", "MB")
        for cases in options.cases:
            with empty_ledger(kind) as url:
                for model, first, end in (("first", 0, cases), ("challenger", cases, cases + cases // 50)):
                    fill(url, first, end)
                    table.add(end, model, *command(*FLEETDX, "rebuild", "--database-url", url))


if __name__ == "__main__":
    main()
