"""The time and memory to read a file in each format, at several sizes."""

import argparse
import gzip
import sys
import tempfile
from pathlib import Path

import msgspec
import pandas as pd

from benchmarks import sets
from benchmarks.commands import repeated
from benchmarks.tables import Table
from benchmarks.timing import Took, command
from fleetdx.formats.history import read_cases

CASES = "import sys; from fleetdx.formats.history import read_cases; sum(map(len, read_cases(sys.argv[1])))"
HISTORY = "import sys; from fleetdx.formats.history import read_history; read_history(sys.argv[1])"
PANDAS = "import sys, pandas; sum(map(len, pandas.read_csv(sys.argv[1], chunksize=10_000)))"


def zipped(csv: Path, path: Path) -> None:
    path.write_bytes(gzip.compress(csv.read_bytes(), compresslevel=1))


def decimal_commas(csv: Path, path: Path) -> None:
    path.write_bytes(csv.read_bytes().translate(bytes.maketrans(b",.", b";,")))


def parquet(csv: Path, path: Path) -> None:
    pd.read_csv(csv).to_parquet(path)


def messages(csv: Path, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(msgspec.json.Encoder().encode_lines(list(b.cases())) for b in read_cases(csv))


RUNS = {
    "cases, CSV": (CASES, None),
    "pandas, the same CSV": (PANDAS, None),
    "cases, gzip": (CASES, zipped),
    "cases, decimal commas": (CASES, decimal_commas),
    "cases, Parquet": (CASES, parquet),
    "cases, messages": (CASES, messages),
    "history, CSV": (HISTORY, None),
}


def measure(file: Path, size: int) -> list[Took]:
    found = []
    with tempfile.TemporaryDirectory() as folder:
        csv, other = repeated(file, size, Path(folder)), Path(folder, "other")
        for script, convert in RUNS.values():
            if convert:
                convert(csv, other)
            found.append(command(sys.executable, "-c", script, other if convert else csv))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    for data in sets.chosen(options):
        columns = [measure(data.test, size) for size in options.sizes]
        title = f"CPU seconds to read {data.name}, start-up included"
        table = Table(title, "what is read".ljust(21), *(f"{n:,} cases" for n in options.sizes), "most MB")
        for name, *row in zip(RUNS, *columns, strict=True):
            table.add(name, *(took.cpu for took in row), max(took.megabytes for took in row))


if __name__ == "__main__":
    main()
