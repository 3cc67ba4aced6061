"""What fleetdx's verdicts cost beside LightGBM, XGBoost and a random forest, and whether its why is faithful.

A ratio is (fleetdx's cost share + 0.01) / (the peer's + 0.01).
"""

import argparse
import json
from collections import Counter
from functools import cache, partial
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks import peers, sets, whys
from benchmarks.learners import LEARNERS
from benchmarks.sets import DataSet
from benchmarks.tables import Table
from fleetdx.domain.batch import History
from fleetdx.domain.costs import DEFAULT_COSTS, Costs
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import TrainSettings
from fleetdx.evaluation.evaluate import Evaluation, evaluate
from fleetdx.formats.history import read_history
from fleetdx.training.train import train

FEWEST_LEFT_OUT = 5
read = cache(read_history)


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.sets = sets.chosen(options)
        self.fleet = options.fleet and DataSet(options.fleet, options.cache)
        self.settings = TrainSettings(**options.settings)
        self.default = cache(lambda data: Diagnoser(self.train(read(data.train))))

    def train(self, history: History, costs: Costs = DEFAULT_COSTS) -> Model:
        return train(history, costs, self.settings).model

    def cost(self) -> None:
        self._shares("Cost share on the test file", [(data.name, data, data.test) for data in self.sets])

    def blanked(self) -> None:
        tests = [(data.name, data, data.blanked()) for data in self.sets]
        self._shares("Cost share with a fifth of the test readings blanked", tests, gaps=True)

    def several(self) -> None:
        if self.fleet:
            files = [self.fleet.folder / f"{name}.csv" for name in ("test", "pairs", "triples")]
            self._shares("Cost share on faults never seen together", [(f.stem, self.fleet, f) for f in files])

    def priced(self) -> None:
        name, *prices = self.options.prices
        costs = Costs(*map(float, prices))
        for data in (data for data in self.sets if data.name == name):
            title = "Cost above perfect at diagnose {}, repair {}, miss {}".format(*prices)
            table = Table(title, "set", *self.options.peers, "fleetdx")
            ours = _evaluate(Diagnoser(self.train(read(data.train), costs), costs), data.test)
            theirs = (peers.best(p, data, costs=costs).bill(data.test, costs) for p in self.options.peers)
            table.add(name, *(bill.excess for bill in theirs), ours.cost - ours.cost_perfect)

    def left_out(self) -> None:
        title = "Share of a fault's test cases escalated when it is left out of training"
        table = Table(title, "set", "faults tried", "worst fault", "mean")
        named = [data for data in self.sets if data.name in self.options.left_out_sets]
        for data in named + [self.fleet] * bool(self.fleet):
            alone = Counter(faults for faults in read(data.test).faults if faults and len(faults) == 1)
            faults = sorted(fault for (fault,), cases in alone.items() if cases >= FEWEST_LEFT_OUT)
            tried = faults[:: -(-len(faults) // self.options.faults)]
            shares = [self._unseen(data, (fault,))["escalate"] for fault in tried]
            table.add(data.name, len(tried), min(shares), fmean(shares))
        table.close("mean", mean=fmean)

    def healthy(self) -> None:
        if self.fleet:
            shares = self._unseen(self.fleet, ())
            table = Table("Verdicts on healthy machines, with none in training", "set", *shares)
            table.add(self.fleet.name, *shares.values())

    def faithful(self) -> None:
        title = "Share of repairs whose top supporting reading matters more than another that the model uses"
        table = Table(title, "set", "repairs", "faithful")
        for data in self.sets:
            if wins := whys.faithful(self.default(data), read(data.test).batch):
                table.add(data.name, len(wins), fmean(wins))
        table.close("mean", mean=fmean)

    def exported(self) -> None:
        title = "Largest difference between a table's own probabilities and the plain formula on its export"
        table = Table(title, "set", "difference")
        for data in self.sets:
            table.add(data.name, f"{whys.export_error(self.default(data), read(data.test).batch):.1e}")

    def _shares(self, title: str, tests: list[tuple[str, DataSet, Path]], gaps: bool = False) -> None:
        """A table for each peer. The ratio is to that peer."""
        ours = [_evaluate(self.default(data), test).cost_share for _, data, test in tests]
        for peer in self.options.peers:
            table = Table(f"{title}, beside {peer}", "set", "method", peer, "fleetdx", "ratio")
            for (label, data, test), share in zip(tests, ours, strict=True):
                theirs = peers.best(peer, data, test, gaps=gaps).bill(test).cost_share
                table.add(
                    label,
                    self.default(data).model.options.method,
                    theirs,
                    share,
                    (share + 0.01) / (theirs + 0.01),
                )
            table.close(mean=geometric_mean, worst=max)

    def _unseen(self, data: DataSet, outcome: tuple[str, ...]) -> dict[str, float]:
        """Each verdict's share of the test cases with this outcome, when no training case has any of it."""
        history, test = read(data.train), read(data.test)
        kept = [
            row for row, f in enumerate(history.faults) if f != outcome and not set(f or ()) & set(outcome)
        ]
        cases = test.batch.take([row for row, faults in enumerate(test.faults) if faults == outcome])
        verdicts = Diagnoser(self.train(history.take(kept))).diagnose(cases).verdicts
        return {verdict: verdicts.count(verdict) / len(cases) for verdict in ("repair", "ok", "escalate")}


def _evaluate(diagnoser: Diagnoser, test: Path) -> Evaluation:
    return evaluate(diagnoser, read(test), misdiagnoses=0)


FIGURES = ("cost", "blanked", "priced", "several", "left_out", "healthy", "faithful", "exported")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    many = partial(parser.add_argument, nargs="*")
    many("--figures", choices=FIGURES, default=FIGURES)
    many("--peers", choices=LEARNERS, default=list(LEARNERS))
    many("--left-out-sets", default=["steel", "soybean"], metavar="NAME", help="where to leave faults out")
    parser.add_argument("--faults", type=int, default=100, help="leave out at most this many faults a set")
    parser.add_argument("--fleet", type=Path, help="a data set that also has pairs.csv and triples.csv")
    parser.add_argument(
        "--prices",
        nargs=4,
        default=["aps", "10", "10", "490"],
        metavar=("SET", "DIAGNOSE", "REPAIR", "MISS"),
        help="for `priced` (default: those of Scania's challenge)",
    )
    parser.add_argument("--settings", type=json.loads, default={}, help='training settings: {"tables": 16}')
    bench = Bench(parser.parse_args())
    for figure in bench.options.figures:
        getattr(bench, figure)()


if __name__ == "__main__":
    main()
