"""The commands on a small made-up fleet and a large one, start-up included.

`ledger_commands` has those that look after a ledger, and the start of `serve` and `worker`.
"""

import argparse
import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.ledgers import DATABASES
from benchmarks.processes import empty_ledger
from benchmarks.tables import Table
from benchmarks.timing import FLEETDX, Took, command
from fleetdx.demo.fleet import Fleet
from fleetdx.formats.export import write_history
from fleetdx.simulation.raw_fleet import RawFleet, when

FED_FROM = when(210)[:10]  # the last month


class Script(NamedTuple):
    """Command lines, run in order in one folder. The table leaves out what has capitals or `=`."""

    title: str
    unit: str
    sizes: Sequence[int]
    on_files: str
    on_a_ledger: str = ""
    write: Callable[[Path, int], None] = lambda folder, size: None


def write_cases(folder: Path, cases: int) -> None:
    write_history(Fleet(prefix="C").history(cases), folder / "CASES")


def write_feeds(folder: Path, assets: int) -> None:
    (folder / "EXPORTS").mkdir()
    RawFleet(assets, text_only=0.3).write(folder / "EXPORTS")
    (folder / "MAP").write_text("text,means\nregular service,routine\n")


HISTORY = Script(
    "a history",
    "cases",
    (1000, 20_000),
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
    tokens create NAME --role=read
    tokens list
    tokens revoke NAME
    tokens reset
    """,
    write_cases,
)
FEEDS = Script(
    "raw feeds",
    "assets",
    (40, 400),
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
    write_feeds,
)
DEMO = Script("the demo", "days", (3, 30), "demo --days={size}")
SCRIPTS = HISTORY, FEEDS, DEMO


def timed(folder: Path, line: str, url: str | None) -> Took:
    settings = {name: value for name, value in os.environ.items() if not name.startswith("FLEETDX_")}
    settings |= {"FLEETDX_DATABASE_URL": url} if url else {}
    return command(*FLEETDX, *line.split(), cwd=folder, env=settings, stderr=subprocess.DEVNULL)


def measure(script: Script, size: int, options: argparse.Namespace) -> dict[str | None, dict[str, Took]]:
    """By the ledger's kind, which is None for files, and then by the command's name."""

    def run(lines: str, url: str | None) -> dict[str, Took]:
        wanted = (line for line in lines.strip().splitlines() if line.split()[0] not in options.without)
        return {name_of(line): timed(Path(folder), line.format(size=size), url) for line in wanted}

    with TemporaryDirectory() as folder:
        script.write(Path(folder), size)
        found = {None: run(script.on_files, None)}
        for kind in options.databases if script.on_a_ledger else ():
            with empty_ledger(kind) as url:
                found[kind] = run(script.on_a_ledger, url)
    return found


def show(title: str, columns: dict[str, dict[str, Took]]) -> None:
    if names := next(iter(columns.values()), None):
        table = Table(title, "command".ljust(20), *columns, "most MB")
        for name in names:
            row = [column[name] for column in columns.values()]
            table.add(f"`{name}`", *(took.clock for took in row), max(took.megabytes for took in row))
        table.close(last=len(columns) + 1, worst=max)


def name_of(line: str) -> str:
    return " ".join(word for word in line.split() if word == word.lower() and "=" not in word)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for script in SCRIPTS:
        parser.add_argument(f"--{script.unit}", nargs="*", type=int, default=script.sizes)
    parser.add_argument("--databases", nargs="*", choices=DATABASES, default=list(DATABASES))
    parser.add_argument("--without", nargs="+", default=[], metavar="COMMAND", help="such as backtest")
    options = parser.parse_args()
    for script in SCRIPTS:
        found = {size: measure(script, size, options) for size in getattr(options, script.unit)}
        title = f"Seconds by the clock for {script.title}"
        show(title, {f"{size:,} {script.unit}": by_kind[None] for size, by_kind in found.items()})
        show(
            f"{title} in a ledger, by database and {script.unit}",
            {
                f"{DATABASES[kind]}, {size:,}": by_kind[kind]
                for kind in options.databases
                for size, by_kind in found.items()
                if kind in by_kind
            },
        )


if __name__ == "__main__":
    main()
