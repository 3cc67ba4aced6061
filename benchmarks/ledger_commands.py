"""The ledger's commands on a small ledger and a large one, and how long a new case waits while each runs.

The ledgers are those of `ledger_size`. All but the backup run on a restored copy. Each file that is imported
has half as many rows as the ledger has cases.
"""

import argparse
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import psycopg

from benchmarks import ledgers
from benchmarks.ledger_size import SEED
from benchmarks.processes import cpu_seconds, quiet_commands
from benchmarks.tables import Table
from benchmarks.timing import FLEETDX, Took, command
from fleetdx.demo.fleet import Fleet
from fleetdx.domain.messages import Case, Outcome, encode
from fleetdx.formats.export import write_history
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from tests.kafka import Kafka
from tests.servers import Broker, running

BACKUP, RESTORE, SERVERS = "ledger backup", "ledger restore", ("serve", "worker")
ON_THE_COPY = {  # by the row's name: the command, and its settings
    "`migrate`": ("migrate", {}),
    "`ledger report`": ("ledger report", {}),
    "`ledger export`": ("ledger export export.csv", {}),
    "`import`": ("import history.csv", {}),
    "`import` of the same file again": ("import history.csv", {}),
    "`import --outcomes`": ("import outcomes.jsonl --outcomes", {}),
    "a change of time zone": ("ledger report", {"FLEETDX_TIME_ZONE": "Asia/Tokyo"}),
    "`ledger stop-delivering`": ("ledger stop-delivering webhook", {}),
    "`ledger prune` of every unconfirmed case": ("ledger prune", {"FLEETDX_RETENTION_DAYS": "0.00001"}),
}
_CASE_EVERY = 0.05  # seconds
_DISTINCT_ROWS = 2000
Figures = dict[str, tuple[Took, float | None]]


def measure(url: str, folder: Path) -> Figures:
    def run(url: str, line: str, settings: dict[str, str]) -> Took:
        others = {name: value for name, value in os.environ.items() if not name.startswith("FLEETDX_")}
        return command(*FLEETDX, *line.split(), "--database-url", url, cwd=folder, env=others | settings)

    figures: Figures = {f"`{BACKUP}`": (run(url, f"{BACKUP} backup.db", {}), None)}
    with _empty_beside(url, folder) as copy:
        figures[f"`{RESTORE}`"] = run(copy, f"{RESTORE} backup.db", {}), None
        figures |= {f"`{name}`, until it answers": (_start_up(name, copy), None) for name in SERVERS}
        run(copy, "ledger stop-delivering kafka", {})  # as before the worker came
        with Service.open(ServiceSettings(database_url=copy)) as service:
            _write_files(folder, service.reports.overall().diagnosed // 2)
            for name, words in ON_THE_COPY.items():
                figures[name] = _beside_cases(service, partial(run, copy, *words))
    return figures


def _start_up(name: str, url: str) -> Took:
    """Until `/healthz` answers."""
    with running(Broker) as broker, quiet_commands(database_url=url, rebuild_interval=0) as commands:
        Kafka(broker.url, "fleetdx").create(partitions=1)
        started = time.perf_counter()
        process = commands.serve() if name == "serve" else commands.worker(kafka_url=broker.url)
        return Took(cpu_seconds(process.popen.pid), time.perf_counter() - started)


def _beside_cases(service: Service, work: Callable[[], Took]) -> tuple[Took, float]:
    """What the work took, and the longest that a case took meanwhile, in milliseconds."""
    longest = 0.0
    with ThreadPoolExecutor(1) as thread:
        working = thread.submit(work)
        while not working.done():
            started = time.perf_counter()
            service.pipeline.cases([encode(Case(secrets.token_hex(8)))])
            longest = max(longest, time.perf_counter() - started)
            time.sleep(_CASE_EVERY)
    return working.result(), 1000 * longest


def _write_files(folder: Path, rows: int) -> None:
    history = Fleet(seed=4).history(_DISTINCT_ROWS).take([n % _DISTINCT_ROWS for n in range(rows)])
    ids = [f"imported-{n}" for n in range(rows)]
    write_history(replace(history, batch=replace(history.batch, ids=ids)), folder / "history.csv")
    lines = (encode(Outcome(case_id, (), by="north")) + b"\n" for case_id in ids)
    (folder / "outcomes.jsonl").write_bytes(b"".join(lines))


@contextmanager
def _empty_beside(url: str, folder: Path) -> Iterator[str]:
    if url.startswith("sqlite"):
        yield f"sqlite:///{folder / 'copy.db'}"
        return
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {(name := f'copy_{secrets.token_hex(4)}')}")
        try:
            yield f"{url.rpartition('/')[0]}/{name}"
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    ledgers.add_options(parser, SEED, SEED.size)
    options, columns = parser.parse_args(), {}
    with ledgers.small_and_large(options, SEED) as urls:
        for heading, url in urls.items():
            with tempfile.TemporaryDirectory() as folder:
                columns[heading] = measure(url, Path(folder))
    for title, figure in (
        ("Seconds by the clock", lambda took, _: took.clock),
        ("Milliseconds that the slowest new case took meanwhile", lambda _, wait: wait),
    ):
        table = Table(f"{title}, by database and cases", "command".ljust(42), *columns)
        for name in next(iter(columns.values())):
            if None not in (row := [figure(*column[name]) for column in columns.values()]):
                table.add(name, *row)
        table.close(last=len(columns), worst=max)


if __name__ == "__main__":
    main()
