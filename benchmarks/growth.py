"""How time and memory grow with cases, codes, faults and unknown readings, on made-up fleets."""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import Table
from benchmarks.timing import FLEETDX, command, once, per_case
from fleetdx.domain.batch import Batch, History
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.evaluation.evaluate import evaluate
from fleetdx.training.train import train

SYMPTOMS = 5
TEST_CASES = 2000


def fleet(cases: int, readings: int, faults: int) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """The readings that show in each case, and its faults. A third of the cases are healthy."""
    rng = np.random.default_rng(0)
    symptoms = np.array([rng.choice(readings, SYMPTOMS, replace=False) for _ in range(faults)])
    fault, broken = rng.integers(faults, size=cases), rng.random(cases) < 2 / 3
    shows = np.zeros((cases, readings), bool)
    shows[np.arange(cases)[:, None], symptoms[fault]] = broken[:, None] & (
        rng.random((cases, SYMPTOMS)) < 0.8
    )
    return shows, [(f"f{f}",) if b else () for f, b in zip(fault, broken, strict=True)]


def measured(cases: int, readings: int = 100, faults: int = 20) -> pd.DataFrame:
    shows, real = fleet(cases, readings, faults)
    values = np.random.default_rng(1).normal(100 + 30 * shows, 10).round(1)
    frame = pd.DataFrame(values).add_prefix("sensor_").rename_axis("case_id")
    return frame.assign(faults=["+".join(names) or "ok" for names in real])


def coded(cases: int, codes: int, faults: int) -> History:
    """Codes as flags, with two false alarms a case."""
    shows, real = fleet(cases, codes, faults)
    shows |= np.random.default_rng(1).random(shows.shape, np.float32) < 2 / codes
    return History(
        Batch(list(map(str, range(cases))), [f"c{n}" for n in range(codes)], shows.astype(float)), real
    )


def cases(options: argparse.Namespace) -> None:
    title = "`fleetdx train` on 100 readings and 20 faults"
    table = Table(title, "cases", "CPU s", "clock s", "MB", "times the first")
    for size in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            measured(size).to_csv(Path(folder, "history.csv"))
            took = command(*FLEETDX, "train", "history.csv", "-o", "model.fdx", cwd=folder)
        table.add(size, *took, took.cpu / (table.rows[0][1] if table.rows else took.cpu))


def width(options: argparse.Namespace) -> None:
    headings = "codes", "faults", "train CPU s", "cost share", "cases per CPU s", "half unknown"
    table = Table(f"Codes and faults, with {options.history:,} confirmed cases", *headings)
    for codes, faults in (200, 30), (2000, 30), (200, 300), (2000, 300):
        everything, trained = coded(options.history + TEST_CASES, codes, faults), []
        test, history = (
            everything.take(range(TEST_CASES)),
            everything.take(range(TEST_CASES, len(everything))),
        )
        took = once(lambda history=history, trained=trained: trained.append(train(history).model))
        diagnoser, numbers = Diagnoser(*trained), test.batch.numbers
        hidden = np.where(np.random.default_rng(2).random(numbers.shape) < 0.5, np.nan, numbers)
        batches = test.batch, replace(test.batch, numbers=hidden)
        rates = (1 / per_case(partial(diagnoser.diagnose, batch), TEST_CASES).cpu for batch in batches)
        table.add(codes, faults, took.cpu, evaluate(diagnoser, test, misdiagnoses=0).cost_share, *rates)


FIGURES = {"cases": cases, "width": width}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--cases", nargs="+", type=int, default=[50_000, 500_000], help="for `cases`")
    parser.add_argument("--history", type=int, default=6000, help="confirmed cases for `width`")
    options = parser.parse_args()
    train(coded(300, 20, 3))  # compiles the kernels, which no figure should pay for
    for figure in options.figures:
        FIGURES[figure](options)


if __name__ == "__main__":
    main()
