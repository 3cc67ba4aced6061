"""Every command but `serve`, `worker` and `demo`, on a small history and a large one, start-up included."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import sets
from benchmarks.commands import repeated
from benchmarks.sets import DataSet
from benchmarks.tables import Table
from benchmarks.timing import FLEETDX, Took, command

# In this order, in an empty folder. What is in capitals is left out of the table.
LINES = """
--help
train CASES --output=MODEL
diagnose MODEL CASES
evaluate MODEL CASES
evaluate --html=report.html MODEL CASES
tune MODEL CASES
tune --method=combined MODEL CASES
explain --steps --case=LAST MODEL CASES
export MODEL
export --sentences MODEL
export --output=tables MODEL
backtest CASES
migrate
import CASES
rebuild
models install MODEL
models list
models compare 1 2
models export --output=COPY
models rollback
ledger report
ledger export EXPORT
ledger backup BACKUP
ledger restore BACKUP --database-url=sqlite:///RESTORED
ledger prune
tokens list
""".strip().splitlines()


def timed(data: DataSet, size: int, lines: list[str]) -> Iterator[Took]:
    settings = {name: value for name, value in os.environ.items() if not name.startswith("FLEETDX_")}
    with tempfile.TemporaryDirectory() as folder:
        repeated(data.test, size, Path(folder)).rename(Path(folder, "CASES"))
        for line in lines:
            yield command(*FLEETDX, *line.replace("LAST", f"c{size - 1}").split(), cwd=folder, env=settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--cases", nargs="+", type=int, default=[1000, 100_000])
    parser.add_argument("--without", nargs="+", default=[], metavar="COMMAND", help="such as backtest")
    options = parser.parse_args()
    lines = [line for line in LINES if line.split()[0] not in options.without]
    headings = [f"{size:,} cases, {unit}" for size in options.cases for unit in ("CPU s", "clock s", "MB")]
    for data in sets.chosen(options):
        table = Table(f"Commands on {data.name}", "command".ljust(28), *headings)
        for line, *runs in zip(lines, *(timed(data, size, lines) for size in options.cases), strict=True):
            name = " ".join(word for word in line.split() if word == word.lower())
            table.add(name, *(figure for took in runs for figure in took))


if __name__ == "__main__":
    main()
