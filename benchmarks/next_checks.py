"""The cost left by three suggested checks, against three random ones, with half of the readings hidden."""

import argparse
import time
from statistics import geometric_mean, mean

import numpy as np

from benchmarks import sets
from benchmarks.tables import Table
from fleetdx.advice.next_check import next_checks
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.readings.evidence import Evidence
from fleetdx.formats.history import read_history
from fleetdx.training.train import train

CHECKS = 3


class Trial:
    """A model and its test cases. A check reveals what the test file holds, which may be a blank."""

    def __init__(self, data: sets.DataSet) -> None:
        self.diagnoser = Diagnoser(train(read_history(data.train)).model)
        test = read_history(data.test).confirmed()
        self.real, self.whole = test.faults, self.diagnoser.evidence(test.batch).values
        self.cases = np.arange(len(test))

    def hidden(self, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.random(self.whole.shape) < 0.5, np.nan, self.whole)

    def cost_share(self, values: np.ndarray) -> float:
        judged = self.diagnoser.judge(Evidence.of_values(values))
        return self.diagnoser.costs.total(
            zip(judged.verdicts, judged.faults, self.real, strict=True)
        ).cost_share

    def after_suggested(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        column = {reading.name: at for at, reading in enumerate(self.diagnoser.model.readings)}
        for _ in range(CHECKS):
            for case, check in enumerate(next_checks(self.diagnoser, Evidence.of_values(values))):
                if check:
                    values[case, column[check.reading]] = self.whole[case, column[check.reading]]
        return values

    def after_random(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random check is never wasted on a blank, as a suggested one can be."""
        values = values.copy()
        for _ in range(CHECKS):
            asked = (rng.random(values.shape) * (np.isnan(values) & ~np.isnan(self.whole))).argmax(axis=1)
            values[self.cases, asked] = self.whole[self.cases, asked]
        return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument(
        "--repeats", type=int, default=5, help="how many times the readings are hidden afresh"
    )
    options = parser.parse_args()
    table = Table(
        f"Cost share after {CHECKS} checks",
        *("set", "half hidden", "nothing hidden", "random checks", "suggested checks"),
        *("CPU µs a suggestion", "suggested / random"),
    )
    for data in sets.chosen(options):
        trial, rng = Trial(data), np.random.default_rng(0)
        halves = [trial.hidden(rng) for _ in range(options.repeats)]
        trial.after_suggested(halves[0][:1])  # compiles
        start = time.process_time()
        answered = [trial.after_suggested(half) for half in halves]
        spent = (time.process_time() - start) / (CHECKS * len(halves) * len(trial.cases))
        hidden, suggested = (mean(map(trial.cost_share, runs)) for runs in (halves, answered))
        random = mean(trial.cost_share(trial.after_random(half, rng)) for half in halves)
        whole = trial.cost_share(trial.whole)
        table.add(data.name, hidden, whole, random, suggested, spent * 1e6, suggested / random)
    table.close(last=2, mean=geometric_mean, worst=max)


if __name__ == "__main__":
    main()
