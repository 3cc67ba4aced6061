"""Commands, start-up included: `diagnose` beside pandas with XGBoost, and the test bench."""

import argparse
import pickle
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks import peers, sets
from benchmarks.sets import DataSet
from benchmarks.tables import Table
from benchmarks.timing import FLEETDX, command

# XGBoost starts sooner where scikit-learn is not installed, so it is hidden.
SCRIPT = """
import sys
sys.modules["sklearn"] = None
from benchmarks.peer_diagnoses import diagnose_file
diagnose_file(*sys.argv[1:])
"""


def repeated(data: DataSet, cases: int, folder: Path) -> Path:
    """The test file over and over, with new ids, which must be in its first column."""
    header, *lines = data.test.read_text().splitlines()
    with (path := folder / "cases.csv").open("w") as file:
        print(header, file=file)
        for at, line in enumerate(islice(cycle(lines), cases)):
            print(f"c{at},{line.partition(',')[2]}", file=file)
    return path


def diagnose(data: DataSet, model: Path, sizes: list[int]) -> None:
    headings = "cases", "fleetdx s", "MB", "xgboost s", "MB", "times faster", "by the clock"
    table, peer = (
        Table(f"CPU seconds and memory to diagnose a file of {data.name}", *headings),
        model.with_name("peer"),
    )
    peer.write_bytes(pickle.dumps(peers.best("xgboost", data)))
    for size in sizes:
        cases, runs = repeated(data, size, model.parent), 3 if size < 1000 else 1
        ours = command(*FLEETDX, "diagnose", model, cases, runs=runs)
        theirs = command(sys.executable, "-c", SCRIPT, peer, cases, runs=runs)
        ratios = theirs.cpu / ours.cpu, theirs.clock / ours.clock
        table.add(size, ours.cpu, ours.megabytes, theirs.cpu, theirs.megabytes, *ratios)


def bench(data: DataSet, model: Path, sizes: list[int]) -> None:
    table = Table(f"The test bench on {data.name}", "command", "cases", "CPU s", "clock s", "MB")
    for line in ["--help", "export MODEL", "export MODEL --sentences", "export MODEL -o tables"]:
        words = [model if word == "MODEL" else word for word in line.split()]
        table.add(line.replace(" MODEL", ""), "", *command(*FLEETDX, *words, cwd=model.parent))
    for size in sizes:
        cases, last = repeated(data, size, model.parent), f"c{size - 1}"
        for line in [
            "evaluate",
            "evaluate --html r.html",
            "tune",
            "tune --method combined",
            f"explain --steps --case {last}",
        ]:
            took = command(*FLEETDX, *line.split(), model, cases, cwd=model.parent)
            table.add(line.partition(" --case")[0], size, *took)


FIGURES = {"diagnose": diagnose, "bench": bench}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--cases", nargs="+", type=int, default=[10, 50_000, 500_000])
    options = parser.parse_args()
    for data in sets.chosen(options):
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model.fdx")
            command(*FLEETDX, "train", data.train, "-o", model)
            for figure in options.figures:
                FIGURES[figure](data, model, options.cases)


if __name__ == "__main__":
    main()
