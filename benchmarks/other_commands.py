"""Every command but `serve`, `worker` and `demo`, on a small made-up fleet and a large one, with start-up."""

import argparse
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.contests import empty_ledger
from benchmarks.tables import Table
from benchmarks.timing import FLEETDX, Took, command
from fleetdx.demo.fleet import Fleet
from fleetdx.domain.messages import Outcome, encode
from fleetdx.formats.export import write_history
from fleetdx.simulation.raw_fleet import RawFleet, when

LEDGERS = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
FED_FROM = when(210)[:10]  # the last month


class Script(NamedTuple):
    """Command lines, run in order in one folder. What is in capitals is left out of the table."""

    title: str
    unit: str
    write: Callable[[Path, int], None]
    on_files: str
    on_a_ledger: str


def write_cases(folder: Path, cases: int) -> None:
    history = Fleet(prefix="C").history(cases)
    write_history(history, folder / "CASES")
    corrections = (Outcome(case_id, fixed=True) for case_id in history.batch.ids[::10])
    (folder / "OUTCOMES").write_bytes(b"\n".join(map(encode, corrections)))


def write_feeds(folder: Path, assets: int) -> None:
    (folder / "EXPORTS").mkdir()
    RawFleet(assets, text_only=0.3).write(folder / "EXPORTS")
    (folder / "MAP").write_text("text,means\nregular service,routine\n")


HISTORY = Script(
    "a history",
    "cases",
    write_cases,
    """
    --help
    train CASES --output=MODEL
    diagnose MODEL CASES
    evaluate MODEL CASES
    evaluate --html REPORT MODEL CASES
    tune MODEL CASES
    explain --steps --case=C-1000 MODEL CASES
    export MODEL
    export --sentences MODEL
    export --output TABLES MODEL
    backtest CASES
    """,
    """
    migrate
    import CASES
    import --outcomes OUTCOMES
    rebuild
    models install MODEL
    models list
    models history
    models rebuilds
    models compare 1 2
    models export --output=COPY
    models rollback
    models unpin
    models pin
    ledger report
    ledger export EXPORT-{ledger}
    ledger backup BACKUP-{ledger}
    ledger restore BACKUP-{ledger} --database-url=sqlite:///RESTORED-{ledger}
    ledger prune
    tokens create NAME --role=read
    tokens list
    tokens revoke NAME
    """,
)
FEEDS = Script(
    "raw feeds",
    "assets",
    write_feeds,
    """
    init EXPORTS/units.csv EXPORTS/telemetry.csv EXPORTS/alarms.csv EXPORTS/orders.csv --output=DRAFT.toml
    cases EXPORTS/fleet.toml --output=CASES
    orders list EXPORTS/fleet.toml --output=LINES
    backtest EXPORTS/fleet.toml
    """,
    f"""
    import EXPORTS/fleet.toml --until={FED_FROM}T00:00Z
    rebuild
    feed EXPORTS/fleet.toml
    orders list --output=LINES
    orders map MAP
    """,
)


def timed(folder: Path, line: str, url: str | None) -> Took:
    settings = {name: value for name, value in os.environ.items() if not name.startswith("FLEETDX_")}
    settings |= {"FLEETDX_DATABASE_URL": url} if url else {}
    return command(*FLEETDX, *line.split(), cwd=folder, env=settings, stderr=subprocess.DEVNULL)


def runs(script: Script, size: int, options: argparse.Namespace) -> Iterator[tuple[str, str, Took]]:
    """Each command's name, its ledger, and what it took."""
    with TemporaryDirectory() as name:
        script.write(folder := Path(name), size)
        for line in wanted(script.on_files, options):
            yield name_of(line), "", timed(folder, line, None)
        for kind in options.ledgers:
            with empty_ledger(kind) as url:
                for line in wanted(script.on_a_ledger.format(ledger=kind), options):
                    yield name_of(line), LEDGERS[kind], timed(folder, line, url)


def wanted(lines: str, options: argparse.Namespace) -> list[str]:
    return [line for line in lines.strip().splitlines() if line.split()[0] not in options.without]


def name_of(line: str) -> str:
    return " ".join(word for word in line.split() if word == word.lower())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", type=int, default=[1000, 20_000])
    parser.add_argument("--assets", nargs="*", type=int, default=[40, 400])
    parser.add_argument("--ledgers", nargs="*", choices=LEDGERS, default=list(LEDGERS))
    parser.add_argument("--without", nargs="+", default=[], metavar="COMMAND", help="such as backtest")
    options = parser.parse_args()
    for script in (HISTORY, FEEDS):
        if sizes := getattr(options, script.unit):
            units = [
                f"{size:,} {script.unit}, {unit}" for size in sizes for unit in ("CPU s", "clock s", "MB")
            ]
            table = Table(f"Commands on {script.title}", "command".ljust(24), "ledger".ljust(10), *units)
            for same in zip(*(runs(script, size, options) for size in sizes), strict=True):
                table.add(*same[0][:2], *(figure for *_, took in same for figure in took))


if __name__ == "__main__":
    main()
