"""CPU time and peak memory of `fleetdx rebuild` as the ledger grows: a first model, and then a challenger."""

import argparse
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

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
    sizes = parser.parse_args().cases
    table = Table(
        f"A rebuild on cases of {READINGS} readings",
        "confirmed cases",
        "model".ljust(10),
        "CPU s",
        "clock s",
        "MB",
    )
    for cases in sizes:
        with TemporaryDirectory() as folder:
            url = f"sqlite:///{Path(folder, 'ledger.db')}"
            for model, first, end in (("first", 0, cases), ("challenger", cases, cases + cases // 50)):
                fill(url, first, end)
                table.add(end, model, *command(*FLEETDX, "rebuild", "--database-url", url))


if __name__ == "__main__":
    main()
