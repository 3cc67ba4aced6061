"""How time and memory grow with cases, codes and faults, on made-up fleets."""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from benchmarks.tables import Table
from benchmarks.timing import FLEETDX, command, per_case
from fleetdx.domain.batch import Batch, History
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import TrainSettings
from fleetdx.library.model import Model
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
        Batch(list(map(str, range(cases))), [f"P{n:04}" for n in range(codes)], shows.astype(float)), real
    )


def cases(options: argparse.Namespace) -> None:
    title = "`fleetdx train` on 100 readings and 20 faults"
    table = Table(title, "cases", "CPU s", "clock s", "MB", "times the first")
    for size in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            measured(size).to_csv(Path(folder, "history.csv"))
            took = command(*FLEETDX, "train", "history.csv", "-o", "model.fdx", cwd=folder)
        table.add(size, *took, took.cpu / (table.rows[0][1] if table.rows else took.cpu))


def _entrances(diagnoser: Diagnoser, batch: Batch, folder: Path) -> dict[str, Callable[[], object]]:
    """Ways to diagnose these cases with the why. The messages list only their active codes."""
    model, frame = Model(diagnoser), pd.DataFrame(batch.numbers > 0, columns=batch.names)
    active = ([batch.names[at] for at in row.nonzero()[0]] for row in batch.numbers)
    messages = [{"case_id": f"c{at}", "readings": {}, "codes": codes} for at, codes in enumerate(active)]
    (path := folder / "cases.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(messages))
    return {
        "a batch of flags": lambda: diagnoser.diagnose(batch),
        "a frame of flags": lambda: model.diagnose(frame),
        "dicts with codes": lambda: model.diagnose(messages),
        "JSON Lines in and out": lambda: model.diagnose(path).to_json_lines(),
    }


def width(options: argparse.Namespace) -> None:
    title = "Cases per CPU second with the why, by the codes and faults that the model knows"
    table = Table(title, "method", "from", "200 and 30", "2,000 and 300", "times slower")
    for method in options.methods:
        rates = defaultdict(list)
        for codes, faults in (200, 30), (2000, 300):
            everything = coded(options.history + TEST_CASES, codes, faults)
            history = everything.take(range(TEST_CASES, len(everything)))
            diagnoser = Diagnoser(train(history, settings=TrainSettings(method=method)).model)
            with tempfile.TemporaryDirectory() as folder:
                test = everything.batch.take(range(TEST_CASES))
                for name, work in _entrances(diagnoser, test, Path(folder)).items():
                    rates[name].append(1 / per_case(work, TEST_CASES).cpu)
        for name, (narrow, wide) in rates.items():
            table.add(method, name, narrow, wide, narrow / wide)
    table.close(worst=max)


FIGURES = {"cases": cases, "width": width}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--cases", nargs="+", type=int, default=[50_000, 500_000], help="for `cases`")
    parser.add_argument("--history", type=int, default=6000, help="confirmed cases for `width`")
    parser.add_argument("--methods", nargs="+", default=["sets", "exclusive"], help="for `width`")
    options = parser.parse_args()
    train(coded(300, 20, 3))  # compiles the kernels, which no figure should pay for
    for figure in options.figures:
        FIGURES[figure](options)


if __name__ == "__main__":
    main()
